#include "ops/slicing.hpp"

#include <bit>

#include "schema/fail.hpp"

namespace actorflow {
namespace {

int64_t element(const Tensor& list, int64_t index) {
  return list.dtype() == DType::int32 ? list.values<int32_t>()[index]
                                      : list.values<int64_t>()[index];
}

bool has(uint64_t mask, int entry) { return ((mask >> entry) & 1) != 0; }

uint64_t first_bits(int count) { return (uint64_t{1} << count) - 1; }

void take(Slicing& slicing, int64_t begin, int64_t step, int64_t count) {
  // Where they make no difference, the two must not make an offset overflow.
  slicing.begin[slicing.block.rank()] = count > 0 ? begin : 0;
  slicing.step[slicing.block.rank()] = count > 1 ? step : 1;
  slicing.block.push_back(count);
}

void take_whole_axes(Slicing& slicing, const Shape& input, int count) {
  for (int i = 0; i < count; ++i) {
    take(slicing, 0, 1, input[slicing.block.rank()]);
    slicing.result.push_back(slicing.block[-1]);
  }
}

}  // namespace

Slicing plain_slicing(const Shape& input, const Tensor* begin, const Shape& size) {
  Slicing slicing;
  for (int axis = 0; axis < size.rank(); ++axis) {
    const int64_t first = begin != nullptr ? element(*begin, axis) : 0;
    require(first >= 0 &&
                (input[axis] == any || (first <= input[axis] && size[axis] <= input[axis] - first)),
            "cannot take {} from {}, starting axis {} at {}", size, input, axis, first);
    const bool to_known_end = size[axis] == any && input[axis] != any && begin != nullptr;
    take(slicing, first, 1, to_known_end ? input[axis] - first : size[axis]);
  }
  slicing.result = slicing.block;
  return slicing;
}

SliceMasks::SliceMasks(const Attrs& attrs, int64_t count) : count_{static_cast<int>(count)} {
  require(count < 32, "a slice can have at most 31 subscripts, not {}", count);
  const auto mask = [&](std::string_view name) {
    return static_cast<uint64_t>(attrs.get_or<int64_t>(name, 0)) & first_bits(count_);
  };
  open_begin_ = mask("begin_mask");
  open_end_ = mask("end_mask");
  ellipsis_ = mask("ellipsis_mask");
  new_axis_ = mask("new_axis_mask") & ~ellipsis_;
  shrink_ = mask("shrink_axis_mask") & ~ellipsis_ & ~new_axis_;
  require(std::popcount(ellipsis_) <= 1, "a slice can have only one ellipsis");
}

bool SliceMasks::has_bounded_interval() const {
  return (ellipsis_ | new_axis_ | shrink_ | (open_begin_ & open_end_)) != first_bits(count_);
}

Slicing SliceMasks::apply(const Shape& input, const Lists& lists) const {
  const int named = count_ - std::popcount(ellipsis_ | new_axis_);
  require(named <= input.rank(), "{} subscripts are too many for the shape {}", named, input);
  Slicing slicing;
  for (int entry = 0; entry < count_; ++entry) {
    if (has(ellipsis_, entry)) {
      take_whole_axes(slicing, input, input.rank() - named);
    } else if (has(new_axis_, entry)) {
      slicing.result.push_back(1);
    } else if (has(shrink_, entry)) {
      take_position(slicing, input[slicing.block.rank()], entry, lists);
    } else {
      take_interval(slicing, input[slicing.block.rank()], entry, lists);
      slicing.result.push_back(slicing.block[-1]);
    }
  }
  take_whole_axes(slicing, input, input.rank() - slicing.block.rank());
  return slicing;
}

void SliceMasks::take_position(Slicing& slicing, int64_t size, int entry,
                               const Lists& lists) const {
  require(lists.strides == nullptr || element(*lists.strides, entry) > 0,
          "the stride of a single position must be positive");
  if (lists.begin == nullptr || size == any) return take(slicing, 0, 1, 1);
  const int64_t index = element(*lists.begin, entry);
  require(index >= -size && index < size, "the index {} is out of range: axis {} has size {}",
          index, slicing.block.rank(), size);
  take(slicing, index < 0 ? index + size : index, 1, 1);
}

void SliceMasks::take_interval(Slicing& slicing, int64_t size, int entry,
                               const Lists& lists) const {
  if (lists.strides == nullptr) return take(slicing, 0, 1, any);
  const int64_t step = element(*lists.strides, entry);
  require(step != 0, "a stride cannot be zero");
  const bool open_begin = has(open_begin_, entry);
  const bool open_end = has(open_end_, entry);
  if (size == any || (!open_begin && lists.begin == nullptr) ||
      (!open_end && lists.end == nullptr)) {
    return take(slicing, 0, 1, any);
  }
  const int64_t start = step > 0 ? 0 : size - 1;
  const int64_t stop = step > 0 ? size : -1;
  const auto bound = [&](const Tensor& list) {
    const int64_t index = element(list, entry);
    return std::clamp(index < 0 ? index + size : index, std::min(start, stop),
                      std::max(start, stop));
  };
  const int64_t begin = open_begin ? start : bound(*lists.begin);
  const int64_t distance = (open_end ? stop : bound(*lists.end)) - begin;
  const int64_t direction = step > 0 ? 1 : -1;
  take(slicing, begin, step, distance * direction > 0 ? 1 + (distance - direction) / step : 0);
}

}  // namespace actorflow
