// Making, hashing and parsing strings.
#include "ops/families/family.hpp"

namespace actorflow {
namespace {

constexpr Domain text{"string", [](DType d) { return d == DType::string; }};
constexpr Domain printable{"numeric, bool or string",
                           [](DType d) { return d == DType::string || domain::plain.contains(d); }};
constexpr Domain parsable{"float32, float64, or 32- or 64-bit integer", [](DType d) {
                            return (is_floating(d) || is_integer(d)) && size_of(d) >= 4;
                          }};

void as_string_shape(ShapeContext& c) {
  const DType dtype = require_dtype(c.dtype(0), printable);
  const bool scientific = c.attrs().get_or("scientific", false);
  const bool shortest = c.attrs().get_or("shortest", false);
  const auto precision = c.attrs().get_or<int64_t>("precision", -1);
  const auto fill = c.attrs().get_or<std::string>("fill", "");
  require(!scientific || !shortest, "it cannot be both scientific and shortest");
  require(domain::inexact.contains(dtype) ||
              (!scientific && !shortest && (precision < 0 || dtype == DType::string)),
          "precision, scientific and shortest are for floating-point numbers, not {}", dtype);
  require(fill.size() <= 1 && fill.find_first_not_of(" +-0#") == std::string::npos,
          "fill must be a space or one of + - 0 #, not {:?}", fill);
  constexpr int64_t most = 1 << 29;
  require(std::max(precision, c.attrs().get_or<int64_t>("width", -1)) <= most,
          "width and precision can be at most {}", most);
  c.output(DType::string, c.shape(0));
}

void join_shape(ShapeContext& c) {
  c.attrs().get_or<std::string>("separator", "");
  Shape joined = Shape::unknown();
  bool all_scalars = true;
  for (size_t i = 0; i < c.input_count(); ++i) {
    require_dtype(c.dtype(i), text);
    if (c.shape(i).rank() == 0) continue;
    all_scalars = false;
    joined = merge_shapes(joined, c.shape(i));
  }
  c.output(DType::string, all_scalars ? Shape{} : joined);
}

void hash_shape(ShapeContext& c) {
  require_dtype(c.dtype(0), text);
  const auto buckets = c.attrs().get<int64_t>("num_buckets");
  require(buckets > 0, "it needs at least one bucket, not {}", buckets);
  c.output(DType::int64, c.shape(0));
}

void to_number_shape(ShapeContext& c) {
  require_dtype(c.dtype(0), text);
  c.output(require_dtype(c.attrs().get_or("out_type", DType::float32), parsable), c.shape(0));
}

void decode_raw_shape(ShapeContext& c) {
  require_dtype(c.dtype(0), text);
  c.output(require_dtype(c.attrs().get<DType>("out_type"), domain::plain),
           c.shape(0).followed_by({any}));
}

void decode_csv_shape(ShapeContext& c) {
  require_dtype(c.dtype(0), text);
  const auto delimiter = c.attrs().get_or<std::string>("field_delim", ",");
  require(delimiter.size() == 1, "the delimiter must be one character, not {:?}", delimiter);
  const auto columns = c.attrs().get_or<std::vector<int64_t>>("select_cols", {});
  require(columns.empty() || columns.size() == c.input_count() - 1,
          "it selects {} columns, but has {} defaults", columns.size(), c.input_count() - 1);
  for (size_t i = 0; i < columns.size(); ++i) {
    require(columns[i] > (i == 0 ? -1 : columns[i - 1]),
            "the columns [{}] must rise, from 0 or more", fmt::join(columns, ", "));
  }
  for (size_t i = 1; i < c.input_count(); ++i) {
    require(c.shape(i).rank() <= 1 && c.shape(i).element_count() <= 1,
            "the default of field {} must be one value or none, but has shape {}", i - 1,
            c.shape(i));
    if (c.dtype(i) != DType::string) require_dtype(c.dtype(i), parsable);
    c.output(c.dtype(i), c.shape(0));
  }
}

}  // namespace

std::vector<OpDef> string_ops() {
  return {
      {"AsString", 1, as_string_shape, no_gradient},
      {"DecodeCSV", Arity::at_least(2), decode_csv_shape, no_gradient},
      {"DecodeRaw", 1, decode_raw_shape, no_gradient},
      {"StringJoin", Arity::at_least(0), join_shape, no_gradient},
      {"StringToHashBucketFast", 1, hash_shape, no_gradient},
      {"StringToNumber", 1, to_number_shape, no_gradient},
  };
}

Output as_string(const Output& x, const NumberFormat& format) {
  return add_op("AsString", {x},
                {{"precision", format.precision},
                 {"scientific", format.scientific},
                 {"shortest", format.shortest},
                 {"width", format.width},
                 {"fill", format.fill}});
}

Output string_join(const Outputs& parts, std::string_view separator) {
  require(!parts.empty(), "string_join() needs at least one part");
  return add_op("StringJoin", parts, {{"separator", std::string{separator}}});
}

Output string_to_hash_bucket(const Output& strings, int64_t buckets) {
  return add_op("StringToHashBucketFast", {strings}, {{"num_buckets", buckets}});
}

Output string_to_number(const Output& strings, DType dtype) {
  return add_op("StringToNumber", {strings}, {{"out_type", dtype}});
}

Output decode_raw(const Output& strings, DType dtype, bool little_endian) {
  return add_op("DecodeRaw", {strings}, {{"out_type", dtype}, {"little_endian", little_endian}});
}

Outputs decode_csv(const Output& records, const Outputs& defaults, const CsvOptions& options) {
  Outputs inputs{records};
  inputs.insert(inputs.end(), defaults.begin(), defaults.end());
  const Attrs attrs{{"field_delim", std::string(1, options.delimiter)},
                    {"use_quote_delim", options.quotes},
                    {"na_value", options.missing},
                    {"select_cols", options.columns}};
  return records.graph().add("DecodeCSV", inputs, attrs).outputs();
}

}  // namespace actorflow
