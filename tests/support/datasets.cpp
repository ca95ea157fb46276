#include "tests/support/datasets.hpp"

#include <numeric>

namespace actorflow::test {

Numbers numbers_in(const Tensors& element) {
  const Tensor& first = element.at(0);
  if (first.dtype() != DType::string) return first.cast(DType::int64).to_vector<int64_t>();
  Numbers numbers;
  for (const std::string& text : first.values<std::string>()) numbers.push_back(std::stoll(text));
  return numbers;
}

Numbers drain(DatasetIterator& iterator) {
  Numbers all;
  while (const std::optional<Tensors> element = iterator.next()) {
    for (const int64_t number : numbers_in(*element)) all.push_back(number);
  }
  return all;
}

Numbers drain(const Dataset& dataset, const IteratorOptions& options) {
  DatasetIterator iterator = dataset.iterator(options);
  return drain(iterator);
}

Numbers numbers_below(int64_t count) {
  Numbers numbers(count);
  std::iota(numbers.begin(), numbers.end(), 0);
  return numbers;
}

Numbers sorted(Numbers numbers) {
  std::sort(numbers.begin(), numbers.end());
  return numbers;
}

}  // namespace actorflow::test
