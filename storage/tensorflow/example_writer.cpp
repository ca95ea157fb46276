#include "storage/tensorflow/example_writer.hpp"

#include <protozero/pbf_writer.hpp>

#include <climits>

#include "schema/fail.hpp"
#include "storage/tensorflow/example_wire.hpp"

namespace actorflow::tensorflow {
namespace {

namespace field = example_field;

void append_field(std::string& message, uint32_t number, std::string_view bytes) {
  require(message.size() + bytes.size() < INT_MAX, "a tf.Example must be smaller than 2 GiB");
  protozero::pbf_writer{message}.add_bytes(number, bytes.data(), bytes.size());
}

}  // namespace

void ExampleWriter::add(std::string_view key, std::span<const float> values) {
  if (!values.empty())
    append_field(list_, field::values,
                 {reinterpret_cast<const char*>(values.data()), values.size_bytes()});
  add_list(key, field::float_list);
}

void ExampleWriter::add(std::string_view key, std::span<const int64_t> values) {
  protozero::pbf_writer{list_}.add_packed_int64(field::values, values.begin(), values.end());
  add_list(key, field::int64_list);
}

void ExampleWriter::add(std::string_view key, std::span<const std::string> values) {
  for (const std::string& value : values) append_field(list_, field::values, value);
  add_list(key, field::bytes_list);
}

void ExampleWriter::add_missing(std::string_view key) { add_feature(key); }

void ExampleWriter::add_list(std::string_view key, uint32_t kind) {
  append_field(feature_, kind, list_);
  list_.clear();
  add_feature(key);
}

void ExampleWriter::add_feature(std::string_view key) {
  append_field(entry_, field::key, key);
  append_field(entry_, field::feature, feature_);
  append_field(entries_, field::entry, entry_);
  feature_.clear();
  entry_.clear();
}

std::string_view ExampleWriter::finish() {
  example_.clear();
  append_field(example_, field::features, entries_);
  entries_.clear();
  return example_;
}

}  // namespace actorflow::tensorflow
