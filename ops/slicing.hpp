// Which elements a slice takes, for shape rules and kernels alike.
#pragma once

#include <actorflow/graph_def.hpp>

namespace actorflow {

struct Slicing {
  /// For each axis of the input: the first position, the distance to the next, and how many.
  std::array<int64_t, Shape::max_rank> begin{};
  std::array<int64_t, Shape::max_rank> step{};
  Shape block;
  /// `block`, with axes of size 1 added and dropped.
  Shape result;
};

/// For `Slice`. `begin` is null if it is unknown, and `size` has `any` for "to the end". Throws if
/// the slice leaves the input.
Slicing plain_slicing(const Shape& input, const Tensor* begin, const Shape& size);

/// The attributes of a `StridedSlice` whose lists have `count` entries.
class SliceMasks {
 public:
  SliceMasks(const Attrs& attrs, int64_t count);

  /// Null where unknown.
  struct Lists {
    const Tensor* begin;
    const Tensor* end;
    const Tensor* strides;
  };
  /// The rank of `input` must be known. Throws if the lists do not fit it.
  Slicing apply(const Shape& input, const Lists& lists) const;
  /// Whether the result's shape depends on `begin` and `end`. That of `x[:, i]` does not.
  bool has_bounded_interval() const;

 private:
  void take_position(Slicing& slicing, int64_t size, int entry, const Lists& lists) const;
  void take_interval(Slicing& slicing, int64_t size, int entry, const Lists& lists) const;

  int count_;
  // A bit for each entry. An entry is in one at most of the last three.
  uint64_t open_begin_, open_end_, ellipsis_, new_axis_, shrink_;
};

}  // namespace actorflow
