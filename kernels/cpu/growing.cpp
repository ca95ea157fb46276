// Growing tables. Short of memory, a table stops growing, since a commit must not fail.
#include "kernels/cpu/family.hpp"
#include "kernels/cpu/key_index.hpp"
#include "kernels/cpu/updates.hpp"
#include "kernels/invocation.hpp"

namespace actorflow::cpu {
namespace {

Kernel gather(const KernelSetup& setup) {
  return [inputs = setup.input_count(),
          spread = setup.attrs().get_or("initial_spread", 0.0)](KernelContext& c) {
    const KeyIndex index{c, inputs};
    const Tensor& keys = c.input(1);
    const Tensor& rows = c.variable(0);
    const int64_t units = rows.shape()[1];
    auto* found = c.out<float>();
    for (int64_t i = 0; i < keys.size(); ++i, found += units) {
      const TableKey key = TableKey::at(keys, i);
      const int64_t row = index.find(key);
      if (row == 0 || row > rows.shape()[0]) {
        key.write_initial({found, found + units}, spread);
      } else {
        std::copy_n(&rows.values<float>()[(row - 1) * units], units, found);
      }
    }
  };
}

Kernel keys(const KernelSetup& setup) {
  return [inputs = setup.input_count(), dtype = setup.outputs()[0].dtype](KernelContext& c) {
    c.set_output(0, KeyIndex{c, inputs}.keys(dtype));
  };
}

class GrowingUpdate {
 public:
  explicit GrowingUpdate(const KernelSetup& setup)
      : update_{setup, setup.attrs().get<std::string>("rule")},
        inputs_{setup.input_count()},
        units_{setup.variable_type(0).shape[1]},
        spread_{setup.attrs().get_or("initial_spread", 0.0)},
        admit_after_{setup.attrs().get_or<int64_t>("admit_after", 1)},
        max_keys_{setup.attrs().get_or<int64_t>("max_keys", 0)},
        max_age_{setup.attrs().get_or<int64_t>("max_age", 0)} {
    for (const double value : setup.attrs().get<std::vector<double>>("slot_values"))
      first_values_.push_back(static_cast<float>(value));
  }

  void operator()(KernelContext& c) const {
    KeyIndex index{c, inputs_};
    // After a warm start, the slots are empty.
    if (!widen_state(c, index.capacity())) return;
    const Tensor& keys = c.input(update_.gradient_input + 1);
    const std::vector<Use> uses = place(c, index, keys);
    Tensor rows = Tensor::uninitialized(DType::int64, {std::ssize(uses)});
    std::ranges::transform(uses, rows.mutable_values<int64_t>().begin(), &Use::row);
    UpdateOperands operands = update_.operands(c);
    for (size_t i = 0; i < update_.state_count; ++i)
      operands.state[i] = KernelAccess::mutable_rows(c, i, rows);
    for (const Use& use : uses) {
      if (use.is_new) start_row(operands, use.row, TableKey::at(keys, use.position));
      update_.apply(operands, {use.row * units_, use.position * units_}, units_);
    }
  }

 private:
  struct Use {
    int64_t position;
    /// From 0.
    int64_t row;
    bool is_new;
  };

  /// Known keys come first, so that no new one takes a row that this update needs.
  std::vector<Use> place(KernelContext& c, KeyIndex& index, const Tensor& keys) const {
    std::vector<Use> uses;
    std::vector<int64_t> unknown;
    uses.reserve(keys.size());
    index.begin_update();
    for (int64_t i = 0; i < keys.size(); ++i) {
      const int64_t row = index.find(TableKey::at(keys, i));
      if (row != 0) index.touch(row);
      row != 0 ? uses.push_back({i, row - 1, false}) : unknown.push_back(i);
    }
    while (max_age_ > 0 && index.drop_if_idle(max_age_)) continue;
    for (const int64_t position : unknown) {
      const TableKey key = TableKey::at(keys, position);
      if (index.find(key) != 0 || !index.count_candidate(key, admit_after_)) continue;
      const int64_t row = make_room(c, index) ? index.insert(key) : 0;
      if (row != 0) uses.push_back({position, row - 1, true});
    }
    return uses;
  }

  bool make_room(KernelContext& c, KeyIndex& index) const {
    constexpr int64_t least_capacity = 64;
    const int64_t limit = max_keys_ > 0 ? max_keys_ : INT64_MAX;
    if (index.size() < std::min(index.capacity(), limit)) return true;
    const int64_t capacity = std::min(std::max(2 * index.capacity(), least_capacity), limit);
    if (capacity > index.capacity() && widen_state(c, capacity)) {
      try {
        index.enlarge(capacity);
        return true;
      } catch (const Error& error) {
        if (error.code() != ErrorCode::resource_exhausted) throw;
      }
    }
    return index.drop_if_idle(1);
  }

  /// False if memory is short.
  bool widen_state(KernelContext& c, int64_t rows) const {
    for (size_t i = 0; i < update_.state_count; ++i) {
      if (c.variable(i).shape()[0] >= rows) continue;
      Tensor larger;
      try {
        larger = c.temporary(DType::float32, {rows, units_});
      } catch (const std::exception&) {
        return false;
      }
      const auto cells = larger.mutable_values<float>();
      const auto old = c.variable(i).values<float>();
      std::fill(std::copy(old.begin(), old.end(), cells.begin()), cells.end(), first_values_[i]);
      c.assign_variable(i, std::move(larger));
    }
    return true;
  }

  void start_row(const UpdateOperands& operands, int64_t row, const TableKey& key) const {
    const auto cells = [&](size_t i) {
      return std::span{static_cast<float*>(operands.state[i]) + row * units_,
                       static_cast<size_t>(units_)};
    };
    key.write_initial(cells(0), spread_);
    for (size_t i = 1; i < update_.state_count; ++i) std::ranges::fill(cells(i), first_values_[i]);
  }

  NodeUpdate update_;
  size_t inputs_;
  int64_t units_;
  double spread_;
  int64_t admit_after_;
  int64_t max_keys_;
  int64_t max_age_;
  /// For the rows, and then for each slot.
  std::vector<float> first_values_{0};
};

}  // namespace

std::vector<KernelDef> growing_kernels() {
  return {
      {"GrowingGather", gather},
      {"GrowingKeys", keys},
      {"GrowingApply", [](const KernelSetup& setup) -> Kernel { return GrowingUpdate{setup}; }},
  };
}

}  // namespace actorflow::cpu
