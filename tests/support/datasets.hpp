// For tests of datasets whose records are numbers.
#pragma once

#include <actorflow/distribute.hpp>

#include "tests/support/support.hpp"

namespace actorflow::test {

using Numbers = std::vector<int64_t>;

/// The values of an element's first component: integers, or strings that begin with one.
Numbers numbers_in(const Tensors& element);
/// Those of all the elements that are left, joined.
Numbers drain(DatasetIterator& iterator);
Numbers drain(const Dataset& dataset, const IteratorOptions& options = {});

/// From 0 up to `count`.
Numbers numbers_below(int64_t count);
Numbers sorted(Numbers numbers);

}  // namespace actorflow::test
