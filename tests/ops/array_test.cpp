// What the table of ops cannot show about arrays: errors, static shapes, sharing and edge values.
#include "tests/ops/op_table.hpp"

namespace actorflow::test {
namespace {

struct BadUse {
  std::string op;
  Tensors inputs;
  std::string complaint;
  Attrs attrs{};
};

Tensor one(int32_t value) { return Tensor::scalar(value); }
Tensor longs(const std::vector<int64_t>& values) { return Tensor::of(values); }
Tensor table(const std::vector<int32_t>& values, int64_t width) {
  return ints(values).reshaped({std::ssize(values) / width, width});
}

std::vector<BadUse> bad_indices() {
  const Tensor list = reals({1, 2, 3});
  const Attrs shrink{{"shrink_axis_mask", int64_t{1}}};
  return {
      {"GatherV2", {list, ints({0, 3}), one(0)}, "the index 3, at position 1, is not in [0, 3)"},
      {"GatherV2", {list, ints({-1}), one(0)}, "the index -1"},
      {"GatherV2", {matrix(), ints({0, 0, 0}), one(1)}, "must agree", {{"batch_dims", int64_t{1}}}},
      {"GatherNd",
       {matrix(), table({1, 3}, 2)},
       "the index [1, 3], at position 0, is outside [2, 3]"},
      {"GatherNd", {list, table({0, 0}, 2)}, "too many"},
      {"ScatterNd", {table({-1}, 1), reals({1}), ints({2})}, "outside"},
      {"ScatterNd", {table({0}, 1), list, ints({2})}, "the updates must have shape [1]"},
      {"TensorScatterUpdate", {list, table({3}, 1), reals({1})}, "outside"},
      {"SparseToDense", {ints({1, 0}), ints({3}), real(1), real(0)}, "out of order"},
      {"SparseToDense", {ints({1, 1}), ints({3}), real(1), real(0)}, "repeated"},
      {"SparseToDense", {ints({3}), ints({3}), real(1), real(0)}, "outside"},
      {"DynamicPartition",
       {list, ints({0, 2, 1})},
       "the partition 2",
       {{"num_partitions", int64_t{2}}}},
      {"DynamicStitch", {ints({0, -1, 1}), list}, "the index -1"},
      {"DynamicStitch", {ints({0, 1}), list}, "must begin with"},
      {"SegmentSum", {list, ints({1, 0, 1})}, "sorted"},
      {"SegmentMean", {list, ints({-1, 0, 1})}, "the segment id -1"},
      {"UnsortedSegmentSum", {list, ints({0, 2, 1}), one(2)}, "the segment id 2"},
      {"UnsortedSegmentSum", {list, ints({0, 0, 0}), one(-1)}, "negative"},
      {"SparseSegmentSum", {list, ints({3}), ints({0})}, "the index 3"},
      {"SparseSegmentMeanGrad", {list, ints({0}), ints({3}), one(1)}, "the segment id 3"},
      {"ReverseSequence", {matrix(), ints({4, 0})}, "the length 4", {{"seq_dim", int64_t{1}}}},
      {"StridedSlice", {list, ints({3}), ints({4}), ints({1})}, "the index 3", shrink},
      {"StridedSlice", {list, ints({0}), ints({1}), ints({0})}, "cannot be zero"},
      {"StridedSlice", {list, ints({0, 0}), ints({1, 1}), ints({1, 1})}, "too many"},
      {"StridedSliceGrad", {ints({5}), ints({0}), ints({2}), ints({1}), list}, "must agree"},
      {"Slice", {list, ints({2}), ints({2})}, "cannot take"},
  };
}

std::vector<BadUse> bad_sizes() {
  const Tensor list = reals({1, 2, 3});
  const Attrs in_two{{"num_split", int64_t{2}}};
  const Attrs reflect{{"mode", std::string{"REFLECT"}}};
  return {
      {"Split", {one(0), list}, "equal parts", in_two},
      {"SplitV", {list, ints({1, 1}), one(0)}, "cannot split 3", in_two},
      {"SplitV", {list, ints({-1, -1}), one(0)}, "one size may be -1", in_two},
      {"Tile", {list, ints({-1})}, "-1"},
      {"Tile", {list, ints({1, 1})}, "a multiple for each axis"},
      {"Tile", {list, longs({INT64_MAX / 2})}, "too many elements"},
      {"Tile", {list, longs({int64_t{1} << 44})}, "memory"},
      {"SegmentSum", {reals({1}), longs({int64_t{1} << 44})}, "memory"},
      {"DynamicStitch", {longs({int64_t{1} << 44}), reals({1})}, "memory"},
      {"Pad", {list, longs({INT64_MAX, 1}).reshaped({1, 2})}, "overflows"},
      {"MirrorPad", {list, table({3, 0}, 2)}, "cannot mirror", reflect},
      {"MirrorPadGrad", {list, table({2, 2}, 2)}, "cannot mirror", reflect},
      {"ReverseV2", {matrix(), ints({1, -1})}, "twice"},
      {"Sum", {matrix(), ints({0, -2})}, "twice"},
      {"Cumsum", {list, one(1)}, "no axis 1"},
      {"TopKV2", {list, one(4)}, "the top 4"},
      {"Range", {one(0), one(0), one(0)}, "cannot count"},
      {"Select", {bools({true, false, true}), matrix(), matrix()}, "does not fit"},
      {"Bitcast", {ints({1, 2, 3})}, "must have size 2", {{"type", DType::int64}}},
      {"EnsureShape", {list}, "must agree", {{"shape", Shape{any, any}}}},
      {"RandomUniformInt", {ints({1}), one(3), one(3)}, "no integer"},
      {"Div", {ints({1}), ints({0})}, "by zero"},
      {"TruncateMod", {ints({1}), ints({0})}, "by zero"},
      {"CheckNumerics",
       {reals({1, NAN})},
       "loss: the tensor holds NaN",
       {{"message", std::string{"loss"}}}},
      {"CheckNumerics", {reals({INFINITY}).cast(DType::float16)}, "holds Inf values"},
  };
}

/// On placeholders of unknown shape, so that every check falls to the step.
Tensor run_raw(const std::string& op, const Tensors& inputs, const Attrs& attrs = {},
               size_t port = 0) {
  Graph graph;
  Feeds feeds;
  Outputs placeholders;
  for (const Tensor& value : inputs) {
    placeholders.push_back(graph.placeholder("x", value.dtype()));
    feeds.push_back({placeholders.back(), value});
  }
  return evaluate(graph.add(op, placeholders, attrs, "tested").output(port), feeds);
}

TEST_CASE("array ops name their node and the fault, for bad indices and sizes") {
  for (const auto& uses : {bad_indices(), bad_sizes()}) {
    for (const BadUse& use : uses) {
      CHECK_THROWS_WITH(run_raw(use.op, use.inputs, use.attrs),
                        Contains(use.op + " \"tested\"") && Contains(use.complaint));
    }
  }
}

TEST_CASE("array ops finish at once on empty tensors with huge axes") {
  constexpr int64_t huge = int64_t{1} << 40;
  const Tensor hollow{DType::float32, {huge, 0}};
  const Attrs symmetric{{"mode", std::string{"SYMMETRIC"}}};
  CHECK(run_raw("Sum", {hollow, one(0)}).shape() == Shape{0});
  CHECK(run_raw("Cumsum", {hollow, one(1)}).shape() == hollow.shape());
  CHECK(run_raw("Tile", {matrix(), longs({0, huge})}).shape() == Shape{0, 3 * huge});
  CHECK(run_raw("GatherV2", {hollow, ints({}), one(1)}).shape() == hollow.shape());
  CHECK(run_raw("MirrorPad", {hollow, table({1, 1, 0, 0}, 2)}, symmetric).shape()[0] == huge + 2);
  CHECK(run_raw("TopKV2", {hollow, one(0)}).shape() == hollow.shape());
  CHECK(run_raw("SegmentMax", {Tensor{DType::float32, {1, 0}}, longs({huge - 1})}) == hollow);
  CHECK(run_raw("Reshape", {hollow, ints({0, -1})}).shape() == Shape{0, huge});
}

TEST_CASE("array ops give TensorFlow's answers at the edges") {
  const auto bytes = [](const std::vector<int8_t>& values) { return Tensor::of(values); };
  const Tensor words = Tensor::of<std::string>({"b", "a string too long to be inline", "b"});
  const Attrs lenient{{"incompatible_shape_error", false}};
  CHECK(run_raw("Equal", {ints({1, 2}), ints({1, 2, 3})}, lenient) == Tensor::scalar(false));
  CHECK(run_raw("NotEqual", {ints({1, 2}), ints({1, 2, 3})}, lenient) == Tensor::scalar(true));
  CHECK(run_raw("Equal", {ints({1, 2}), ints({2})}, lenient) == bools({false, true}));
  CHECK(run_raw("Div", {bytes({7, -7, -128}), bytes({2, 2, -1})}) == bytes({3, -3, -128}));
  CHECK(run_raw("LeftShift", {bytes({1, 1}), bytes({-1, 40})}) == bytes({1, -128}));
  CHECK(run_raw("MulNoNan", {real(NAN), real(0)}) == real(0));
  CHECK(run_raw("SqrtGrad", {real(0), real(0)}) == real(0));
  const Tensor z = Tensor::scalar(std::complex<double>{1, 1});
  CHECK(run_raw("TanhGrad", {z, z}) == Tensor::scalar(std::complex<double>{3, -1}));
  CHECK(run_raw("ReciprocalGrad", {z, z}) == Tensor::scalar(std::complex<double>{-2, 2}));
  CHECK(run_raw("ArgMax", {reals({NAN, 1, 3, 3}), one(0)}) == Tensor::scalar<int64_t>(2));
  CHECK(run_raw("TopKV2", {reals({-0.0, 5, 0, 5, -1}), one(4)}, {}, 1) == ints({1, 3, 0, 2}));
  CHECK(run_raw("Unique", {reals({NAN, NAN, 0, -0.0})}, {}, 1) == ints({0, 1, 2, 2}));
  CHECK(run_raw("Unique", {words}) == words.rows(0, 2));
  CHECK(run_raw("GatherV2", {words, ints({2, 1}), one(0)}) == words.rows(0, 2));
  CHECK(run_raw("Add", {words.rows(0, 1), words.rows(2, 3)}).item<std::string>() == "bb");
  CHECK(run_raw("UnsortedSegmentMax", {bytes({5}), ints({1}), one(2)}) == bytes({-128, 5}));
  CHECK(run_raw("SegmentMean", {ints({-3, 0}), ints({1, 1})}) == ints({0, -1}));
  CHECK(run_raw("DynamicStitch", {ints({0, 3}), ints({3}), ints({1, 2}), ints({5})}) ==
        ints({1, 0, 0, 5}));
  CHECK(run_raw("StridedSlice", {ints({1, 2, 3}), longs({INT64_MAX}), longs({INT64_MIN}),
                                 longs({INT64_MIN})}) == ints({3}));
  CHECK(run_raw("Cast", {reals({1.0009})}, {{"DstT", DType::float16}, {"Truncate", true}}) ==
        reals({1}).cast(DType::float16));
}

TEST_CASE("erfc keeps its precision far into its tail") {
  const Tensor x = random_tensor({1000}, 1, -4, 9).cast(DType::float32);
  const std::vector<double> got = as_doubles(run_raw("Erfc", {x}));
  double worst = 0;
  for (int64_t i = 0; i < x.size(); ++i) {
    worst = std::max(worst, std::abs(got[i] / std::erfc(double{x.values<float>()[i]}) - 1));
  }
  CHECK(worst < 1e-5);
  const Tensor special = reals({NAN, INFINITY, -INFINITY}).cast(DType::float32);
  CHECK(distance(run_raw("Erfc", {special}), reals({NAN, 0, 2})) == 0);
}

TEST_CASE("a failed assertion quotes its data") {
  Graph graph;
  const Operation check =
      assert_that(graph.constant(false),
                  {graph.constant<std::string>("x is"), graph.constant(ints({1, 2, 3, 4})),
                   graph.constant(reals({1.5, 2, 3, 4}, {2, 2}))});
  CHECK_THROWS_WITH(Session{graph}.run({}, {}, {check}),
                    Contains("assertion failed: [x is] [1 2 3...] [[1.5 2][3...]...]"));
}

TEST_CASE("array ops carry known sizes through lists of them") {
  Graph graph;
  const Output x = graph.placeholder<float>("x", {any, 6, 4});
  const Output list = shape_of(x);
  const Output batch = strided_slice(list, {0});
  CHECK(reshape(x, stack({batch, graph.constant(24)})).shape() == Shape{any, 24});
  CHECK(reshape(x, gather(list, graph.constant(ints({2, 0, 1})))).shape() == Shape{4, any, 6});
  const Output joined = concat({strided_slice(list, {Interval{-1}}), slice(list, {0}, {2})}, 0);
  CHECK(fill(cast(joined, DType::int64), graph.constant(1)).shape() == Shape{4, any, 6});
  CHECK(fill(expand_dims(unstack(list)[1], 0), graph.constant(1)).shape() == Shape{6});
  CHECK(strided_slice(x, {Interval{}, batch}).shape() == Shape{any, 4});
}

TEST_CASE("array ops follow a position that changes from step to step") {
  Graph graph;
  const Output x = graph.constant(matrix());
  const Output at = graph.placeholder<int32_t>("at", {});
  const Output column = strided_slice(x, {Interval{}, at});
  const Output block =
      add("Slice", {x, stack({graph.constant(1), at}), sizes(graph, {1, 1})}).output();
  Session session{graph};
  for (const int32_t i : {0, 2, 1}) {
    const auto got = session.run({{at, one(i)}}, {column, block});
    CHECK(got[0] == reals({i + 1.0, i + 4.0}));
    CHECK(got[1].item<double>() == i + 4);
  }
  CHECK_THROWS_WITH(session.run({{at, one(3)}}, {column}), Contains("out of range"));
  CHECK_THROWS_WITH(session.run({{at, one(3)}}, {block}), Contains("cannot take"));
}

TEST_CASE("array ops share memory where no element moves, and never write to what is shared") {
  Graph graph;
  const Tensor value = random_tensor({4, 1, 500});
  const Output x = graph.placeholder<double>("x", value.shape());
  const auto run = [&](const Output& y) { return evaluate(y, {{x, value}}); };
  for (const Output& same :
       {sum(x, {1}), tile(x, {1, 1, 1}), broadcast_to(x, shape_of(x)), transpose(x, {1, 0, 2}),
        strided_slice(x, {Ellipsis{}}), pad(x, {{0, 0}, {0, 0}, {0, 0}})}) {
    CHECK(run(same).data() == value.data());
  }
  CHECK(run(strided_slice(x, {2})).data() == value.rows(2, 3).data());
  CHECK(run(split(x, 2)[1]).data() == value.rows(2, 4).data());

  const Outputs halves = split(-x, 2);
  CHECK(run(concat({-halves[0], -halves[1]}, 0)) == value);
  run(with_updates(x, graph.constant(ints({0, 0, 0})), graph.constant(9.0)));
  CHECK(value == random_tensor(value.shape()));
}

TEST_CASE("array ops give the same bits on any number of threads") {
  Graph graph;
  const Output x = graph.constant(random_tensor({3000, 70}).cast(DType::float32));
  const Output ids = graph.constant(random_tensor({3000}, 2, 0, 70).cast(DType::int32));
  const Fetches fetches{unsorted_segment_sum(x, ids, 70),
                        gather(x, ids),
                        gather(x, ids, 1, 1),
                        top_k(x, 5).indices,
                        cumsum(x, 1),
                        select(x > 0, x, 2),
                        erfc(x),
                        mirror_pad(x, {{2, 3}, {4, 5}}),
                        band_part(x, 9, 1),
                        multinomial(x, 3)};
  const auto run = [&](int threads) {
    return Session{graph, {.runtime = Runtime{threads}}}.run({}, fetches);
  };
  const Tensors alone = run(1);
  const Tensors shared = run(3);
  for (size_t i = 0; i < fetches.size(); ++i) {
    INFO(fetches[i].name() << " differs by " << distance(alone[i], shared[i]));
    CHECK((alone[i] == shared[i]));
  }
}

TEST_CASE("the gradient of a gather of rows is sparse") {
  Graph graph;
  const Output table = graph.placeholder<double>("table", {1'000'000, 2});
  const Output ids = graph.constant(ints({7, 3, 7, 1}).reshaped({2, 2}));
  const auto rows = sparse_rows_of(gradients(gather(table, ids), {table})[0]);
  REQUIRE(rows.has_value());
  CHECK(evaluate(rows->indices) == ints({7, 3, 7, 1}));
  CHECK(rows->values.shape() == Shape{4, 2});
}

TEST_CASE("a shuffle reaches every order about equally often") {
  Graph graph;
  const Output shuffled = random_shuffle(graph.constant(ints({0, 1, 2})));
  Session session{graph};
  std::map<std::vector<int32_t>, int> seen;
  for (int i = 0; i < 1200; ++i) ++seen[session.run({}, {shuffled})[0].to_vector<int32_t>()];
  CHECK(seen.size() == 6);
  for (const auto& entry : seen) CHECK(std::abs(entry.second - 200) < 60);
}

}  // namespace
}  // namespace actorflow::test
