// Making, hashing and parsing strings.
#pragma once

#include <actorflow/graph.hpp>

namespace actorflow {

/// As for printf's "%f", "%e" or "%g". A negative precision or width is the default.
struct NumberFormat {
  int64_t precision = -1;
  bool scientific = false;
  bool shortest = false;
  int64_t width = -1;
  /// One of printf's flags: "0", " ", "+", "-" or "#".
  std::string fill{};
};
Output as_string(const Output& x, const NumberFormat& format = {});

/// Element by element. The parts have one shape, but any may be a scalar.
Output string_join(const Outputs& parts, std::string_view separator = "");
/// FarmHash's 64-bit fingerprint modulo `buckets`, as int64. It is the same on every machine.
Output string_to_hash_bucket(const Output& strings, int64_t buckets);
/// To float32, float64, or an integer of 32 or 64 bits. A string that is no such number fails.
Output string_to_number(const Output& strings, DType dtype = DType::float32);
/// Takes the bytes of equally long strings as numbers, along a new last axis.
Output decode_raw(const Output& strings, DType dtype, bool little_endian = true);

struct CsvOptions {
  char delimiter = ',';
  /// Whether a field may be in double quotes.
  bool quotes = true;
  /// Counts as an empty field.
  std::string missing{};
  /// Positions from 0, rising; empty for every column.
  std::vector<int64_t> columns{};
};
/// One output for each column, in the shape of `records` and the dtype of its default. A default
/// holds the value of an empty field, or no element if the field is required.
Outputs decode_csv(const Output& records, const Outputs& defaults, const CsvOptions& options = {});

/// A feature of a tf.Example is a list of string, float32 or int64 values.
struct ExampleFeatures {
  /// It has `shape` in every example. If the first size is `any`, its length varies, and `fallback`
  /// is the scalar to pad with; otherwise, it stands in for a missing feature. With no `fallback`,
  /// padding is zeros or empty strings, and a fixed feature is required.
  struct Dense {
    std::string key;
    DType dtype = DType::float32;
    Shape shape{};
    Output fallback{};
  };
  struct List {
    std::string key;
    DType dtype = DType::float32;
  };

  std::vector<Dense> dense{};
  std::vector<List> sparse{};
  std::vector<List> ragged{};
};

/// In the order in which the features were asked for.
struct ParsedExamples {
  struct Sparse {
    Output indices;
    Output values;
    Output shape;
  };
  /// Example `i` has the values from `row_splits[i]` up to `row_splits[i + 1]`.
  struct Ragged {
    Output values;
    Output row_splits;
  };

  Outputs dense;
  std::vector<Sparse> sparse;
  std::vector<Ragged> ragged;
};
/// `serialized` is one tf.Example, or a vector of them, whose axis then leads the results.
ParsedExamples parse_example(const Output& serialized, const ExampleFeatures& features);

}  // namespace actorflow
