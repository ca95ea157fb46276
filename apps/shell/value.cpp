#include "apps/shell/value.hpp"

#include <array>
#include <cmath>

#include "schema/fail.hpp"

namespace actorflow::shell {
namespace {

template <class T>
const T& wanted(const Value& value, std::string_view what) {
  constexpr std::array kinds{"a number", "a text",  "a tensor", "an op",
                             "a queue",  "a mutex", "a list"};
  const T* found = value.as<T>();
  require(found != nullptr, "it needs {}, not {}", what, kinds.at(value.content.index()));
  return *found;
}

}  // namespace

Output Value::output(Graph graph, const Output& beside) const {
  if (const auto* typed = as<Literal>()) {
    const bool adapts =
        beside && (is_floating(beside.dtype()) || (is_integer(beside.dtype()) && typed->is_whole));
    return graph.constant(typed->numbers.cast(adapts ? beside.dtype() : DType::float32));
  }
  if (const auto* words = as<std::string>()) return graph.constant(*words);
  if (const auto* list = as<List>()) {
    Outputs parts;
    for (const Value& item : *list) parts.push_back(item.output(graph, beside));
    return stack(parts);
  }
  return wanted<Output>(*this, "a tensor");
}

Operation Value::operation() const {
  if (const auto* tensor = as<Output>()) return tensor->operation();
  return wanted<Operation>(*this, "an op");
}

Variable Value::variable() const { return Variable{wanted<Output>(*this, "a variable")}; }
const Queue& Value::queue() const { return wanted<Queue>(*this, "a queue"); }
const std::string& Value::text() const { return wanted<std::string>(*this, "a text in quotes"); }

double Value::number() const {
  const Tensor& numbers = wanted<Literal>(*this, "a plain number").numbers;
  require(numbers.shape().rank() == 0, "it needs one number, not a list");
  return numbers.item<double>();
}

int64_t Value::integer() const {
  number();
  return integers()[0];
}

std::vector<int64_t> Value::integers() const {
  const Tensor& numbers = wanted<Literal>(*this, "plain whole numbers").numbers;
  const Tensor whole = numbers.cast(DType::int64);
  require(
      std::ranges::equal(numbers.values<double>(), whole.cast(DType::float64).to_vector<double>()),
      "it needs whole numbers");
  return whole.to_vector<int64_t>();
}

Shape Value::shape() const {
  Shape sizes;
  for (const int64_t size : integers()) {
    require(size >= any, "a size cannot be {}", size);
    sizes = sizes.followed_by({size});
  }
  return sizes;
}

Value::List Value::items() const { return as<List>() != nullptr ? *as<List>() : List{*this}; }

Value literal(double number, bool is_whole) { return {Literal{Tensor::scalar(number), is_whole}}; }

Value list_of(Value::List items) {
  std::vector<double> numbers;
  Shape row;
  bool is_whole = true;
  for (const Value& item : items) {
    const auto* part = item.as<Literal>();
    if (part == nullptr) return {std::move(items)};
    require(&item == items.data() || part->numbers.shape() == row, "its rows differ in length");
    row = part->numbers.shape();
    is_whole = is_whole && part->is_whole;
    std::ranges::copy(part->numbers.values<double>(), std::back_inserter(numbers));
  }
  return {Literal{Tensor::of(numbers, Shape{std::ssize(items)}.followed_by(row)), is_whole}};
}

}  // namespace actorflow::shell
