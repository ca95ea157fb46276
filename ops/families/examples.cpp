// Parsing tf.Example messages.
#include "ops/example_spec.hpp"
#include "ops/families/family.hpp"

namespace actorflow {
namespace {

constexpr Domain text{"string", [](DType d) { return d == DType::string; }};
constexpr Domain feature{"string, float32 or int64", [](DType d) {
                           return d == DType::string || d == DType::float32 || d == DType::int64;
                         }};

std::vector<DType> dtype_list(const NodeView& node, std::string_view name, Domain domain) {
  auto dtypes = node.attrs().get_or<std::vector<DType>>(name, {});
  for (const DType dtype : dtypes) require_dtype(dtype, domain);
  return dtypes;
}

std::vector<std::string> listed_keys(const NodeView& node, std::string_view name) {
  return node.attrs().get_or<std::vector<std::string>>(name, {});
}

void check_dense(const Shape& shape, const Shape& fallback, size_t index) {
  require(shape.has_rank() && (shape.rank() == 0 || shape.slice(1, shape.rank()).is_known()),
          "dense feature {} has shape {}, but only its first size may be unknown", index, shape);
  if (!fallback.is_known()) return;
  if (shape.is_known()) {
    require(fallback.element_count() == 0 || fallback == shape,
            "dense feature {} has shape {}, but its default has {}", index, shape, fallback);
  } else {
    require(fallback.element_count() == 1,
            "dense feature {} varies in length, so its default must be one value, not {}", index,
            fallback);
  }
}

void check_keys(const NodeView& node, const ExampleSpec& spec) {
  const std::array counts{spec.sparse.size(), spec.dense.size(), spec.ragged.size()};
  if (node.def().op == "ParseSingleExample") {
    require(listed_keys(node, "sparse_keys").size() == counts[0] &&
                listed_keys(node, "dense_keys").size() == counts[1],
            "it needs one key for each feature");
    return;
  }
  const int64_t names = node.shape(1).element_count();
  require(names <= 0 || node.shape(1).is_compatible_with(spec.batch),
          "it has names of shape {} for examples of shape {}", node.shape(1), spec.batch);
  for (size_t i = 2; i < spec.first_default; ++i) {
    const size_t wanted = node.def().op == "ParseExample" ? 1 : counts[i - 2];
    const int64_t count = node.shape(i).element_count();
    require(count == any || count == static_cast<int64_t>(wanted),
            "input {} must hold {} keys, not {}", i, wanted, count);
  }
}

void parse_shape(ShapeContext& c) {
  const ExampleSpec spec = ExampleSpec::of(c);
  const int64_t rank = spec.batch.has_rank() ? spec.batch.rank() + 1 : any;
  for (size_t i = 0; i < spec.sparse.size(); ++i) c.output(DType::int64, {any, rank});
  for (const DType dtype : spec.sparse) c.output(dtype, {any});
  for (size_t i = 0; i < spec.sparse.size(); ++i) c.output(DType::int64, {rank});
  for (const TensorType& type : spec.dense)
    c.output(type.dtype, spec.batch.followed_by(type.shape));
  for (const DType dtype : spec.ragged) c.output(dtype, {any});
  for (const DType dtype : spec.ragged_splits)
    c.output(dtype, {spec.batch.rank() == 0 ? 0 : add_sizes(spec.batch.element_count(), 1)});
}

}  // namespace

ExampleSpec ExampleSpec::of(const NodeView& node) {
  const std::string& op = node.def().op;
  const auto shapes = node.attrs().get_or<std::vector<Shape>>("dense_shapes", {});
  ExampleSpec spec{.sparse = dtype_list(node, "sparse_types", feature), .batch = node.shape(0)};
  if (op == "ParseExampleV2") {
    spec.ragged = dtype_list(node, "ragged_value_types", feature);
    spec.ragged_splits = dtype_list(node, "ragged_split_types", domain::index);
    require(spec.ragged.size() == spec.ragged_splits.size(),
            "each ragged feature needs a dtype for its values and one for its splits");
    require(spec.batch.rank() <= 1, "the examples must be a scalar or a vector, not {}",
            spec.batch);
    spec.first_default = 5;
  } else if (op == "ParseExample") {
    spec.batch = with_rank(node, 0, 1);
    spec.first_default = 2 + spec.sparse.size() + shapes.size();
  } else {
    spec.batch = with_rank(node, 0, 0);
    spec.first_default = 1;
  }
  require(node.input_count() == spec.first_default + shapes.size(),
          "its features take {} inputs, not {}", spec.first_default + shapes.size(),
          node.input_count());
  for (size_t i = 0; i < spec.first_default; ++i) require_dtype(node.dtype(i), text);
  for (size_t i = 0; i < shapes.size(); ++i) {
    check_dense(shapes[i], node.shape(spec.first_default + i), i);
    spec.dense.push_back({require_dtype(node.dtype(spec.first_default + i), feature), shapes[i]});
  }
  check_keys(node, spec);
  return spec;
}

std::vector<std::string> ExampleSpec::keys(const NodeView& node) const {
  std::vector<std::string> all;
  const auto add = [&](const auto& more) { all.insert(all.end(), more.begin(), more.end()); };
  if (node.def().op == "ParseSingleExample") {
    add(listed_keys(node, "sparse_keys"));
    add(listed_keys(node, "dense_keys"));
  }
  for (size_t i = 2; i < first_default; ++i) add(node.value(i)->values<std::string>());
  return all;
}

std::vector<OpDef> example_ops() {
  return {
      {"ParseExample", Arity::at_least(2), parse_shape, no_gradient},
      {"ParseExampleV2", Arity::at_least(5), parse_shape, no_gradient},
      {"ParseSingleExample", Arity::at_least(1), parse_shape, no_gradient},
  };
}

ParsedExamples parse_example(const Output& serialized, const ExampleFeatures& features) {
  Graph graph = serialized.graph();
  const auto keys_of = [&](const auto& list) {
    std::vector<std::string> keys;
    keys.reserve(list.size());
    for (const auto& item : list) keys.push_back(item.key);
    return graph.constant(Tensor::of(keys));
  };
  const auto dtypes_of = [](const auto& list) {
    std::vector<DType> dtypes;
    dtypes.reserve(list.size());
    for (const auto& item : list) dtypes.push_back(item.dtype);
    return dtypes;
  };
  Outputs inputs{serialized, graph.constant(Tensor{DType::string, {0}}), keys_of(features.sparse),
                 keys_of(features.dense), keys_of(features.ragged)};
  std::vector<Shape> shapes;
  for (const ExampleFeatures::Dense& dense : features.dense) {
    require(!dense.fallback || dense.fallback.dtype() == dense.dtype,
            "the feature \"{}\" is {}, and its fallback must be too", dense.key, dense.dtype);
    const Shape none = dense.shape.is_known() ? Shape{0} : Shape{};
    inputs.push_back(dense.fallback ? dense.fallback : graph.constant(Tensor{dense.dtype, none}));
    shapes.push_back(dense.shape);
  }
  const Outputs outputs =
      graph
          .add("ParseExampleV2", inputs,
               {{"Tdense", dtypes_of(features.dense)},
                {"dense_shapes", shapes},
                {"num_sparse", std::ssize(features.sparse)},
                {"sparse_types", dtypes_of(features.sparse)},
                {"ragged_value_types", dtypes_of(features.ragged)},
                {"ragged_split_types", std::vector(features.ragged.size(), DType::int64)}})
          .outputs();

  ParsedExamples parsed;
  const size_t sparse = features.sparse.size();
  const size_t first_ragged = 3 * sparse + shapes.size();
  for (size_t i = 0; i < sparse; ++i)
    parsed.sparse.push_back({outputs[i], outputs[sparse + i], outputs[2 * sparse + i]});
  for (size_t i = 3 * sparse; i < first_ragged; ++i) parsed.dense.push_back(outputs[i]);
  for (size_t i = first_ragged; i < first_ragged + features.ragged.size(); ++i)
    parsed.ragged.push_back({outputs[i], outputs[i + features.ragged.size()]});
  return parsed;
}

}  // namespace actorflow
