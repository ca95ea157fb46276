#include "storage/tensorflow/example.hpp"

#include "schema/fail.hpp"
#include "schema/memory.hpp"
#include "storage/tensorflow/example.pb.h"
#include "storage/tensorflow/values.hpp"

namespace actorflow::tensorflow {
namespace {

ExampleReader::Feature view(const wire::Feature& feature) {
  const auto of = [](DType dtype, const auto& values) {
    return ExampleReader::Feature{true, dtype, values.size(), values.data()};
  };
  if (feature.has_strings()) return of(DType::string, feature.strings().values());
  if (feature.has_floats()) return of(DType::float32, feature.floats().values());
  if (feature.has_integers()) return of(DType::int64, feature.integers().values());
  return {};
}

}  // namespace

void ExampleReader::Feature::copy_to(void* target) const {
  if (dtype != DType::string) return copy_elements(dtype, values, target, count);
  for (int64_t i = 0; i < count; ++i)
    static_cast<std::string*>(target)[i] = *static_cast<const std::string* const*>(values)[i];
}

ExampleReader::ExampleReader(const std::vector<std::string>& keys)
    : example_{std::make_unique<wire::Example>()}, features_(keys.size()) {
  for (size_t i = 0; i < keys.size(); ++i) positions_.emplace(keys[i], i);
}

ExampleReader::~ExampleReader() = default;

const std::vector<ExampleReader::Feature>& ExampleReader::read(std::string_view serialized) {
  require(parse(serialized, *example_), "the bytes are not a serialized Example");
  std::fill(features_.begin(), features_.end(), Feature{});
  for (const auto& entry : example_->features().entries()) {
    const auto [first, last] = positions_.equal_range(entry.key());
    for (auto wanted = first; wanted != last; ++wanted)
      features_[wanted->second] = view(entry.value());
  }
  return features_;
}

}  // namespace actorflow::tensorflow
