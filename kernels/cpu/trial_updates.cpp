// CheckUpdate makes an optimizer's update on a copy, and fails unless all of it stays finite.
#include <cmath>
#include <cstring>
#include <unordered_map>

#include "kernels/cpu/key_index.hpp"
#include "kernels/cpu/updates.hpp"
#include "kernels/cpu/variable_rows.hpp"
#include "schema/fail.hpp"

namespace actorflow::cpu {
namespace {

bool is_finite(const Tensor& values) {
  return dispatch(float_types + half_types, values.dtype(), [&]<class T>() {
    using Wide = std::conditional_t<is_half_v<T>, float, T>;
    // A count, unlike a search, is vectorised.
    int64_t finite = 0;
    for (const T value : values.values<T>())
      finite += std::abs(static_cast<Wide>(value)) <= std::numeric_limits<Wide>::max() ? 1 : 0;
    return finite == values.size();
  });
}

/// Copies of some elements of a variable and of each slot.
class Trial {
 public:
  Trial(KernelContext& c, const NodeUpdate& update, int64_t size)
      : c_{c}, update_{update}, operands_{update.operands(c)} {
    for (size_t i = 0; i < update.state_count; ++i) {
      copies_[i] = c.temporary(c.variable(0).dtype(), {size});
      operands_.state[i] = copies_[i].mutable_data();
    }
  }

  void copy(size_t state, int64_t from, int64_t to, int64_t count) {
    const size_t size = size_of(copies_[0].dtype());
    if (count == 0) return;
    std::memcpy(static_cast<std::byte*>(operands_.state[state]) + to * size,
                static_cast<const std::byte*>(c_.variable(state).data()) + from * size,
                count * size);
  }
  void copy_all(int64_t from, int64_t to, int64_t count) {
    for (size_t i = 0; i < update_.state_count; ++i) copy(i, from, to, count);
  }
  std::span<float> floats(size_t state) { return copies_[state].mutable_values<float>(); }
  void update(int64_t at, int64_t from, int64_t count) {
    update_.apply(operands_, {at, from}, count);
  }
  bool is_finite_up_to(int64_t count) const {
    return std::all_of(copies_.begin(), copies_.begin() + update_.state_count,
                       [&](const Tensor& copy) { return is_finite(copy.rows(0, count)); });
  }

 private:
  KernelContext& c_;
  const NodeUpdate& update_;
  UpdateOperands operands_;
  std::array<Tensor, 4> copies_;
};

bool try_dense(KernelContext& c, const NodeUpdate& update) {
  constexpr int64_t block = 2048;
  const int64_t size = c.variable(0).size();
  Trial trial{c, update, block};
  for (int64_t first = 0; first < size; first += block) {
    const int64_t count = std::min(block, size - first);
    trial.copy_all(first, 0, count);
    trial.update(0, first, count);
    if (!trial.is_finite_up_to(count)) return false;
  }
  return true;
}

bool try_rows(KernelContext& c, const NodeUpdate& update) {
  const RowIndices rows{c.input(update.gradient_input + 1)};
  const int64_t width = row_width(c.variable(0));
  Trial trial{c, update, rows.size() * width};
  std::unordered_map<int64_t, int64_t> places;
  for (int64_t i = 0; i < rows.size(); ++i) {
    const auto [place, is_new] = places.try_emplace(rows[i], std::ssize(places) * width);
    if (is_new) trial.copy_all(rows[i] * width, place->second, width);
    trial.update(place->second, i * width, width);
  }
  return trial.is_finite_up_to(std::ssize(places) * width);
}

struct KeyedTrial {
  bool operator()(KernelContext& c, const NodeUpdate& update) const {
    const KeyIndex index{c, inputs};
    const Tensor& keys = c.input(update.gradient_input + 1);
    const int64_t width = row_width(c.variable(0));
    Trial trial{c, update, width};
    for (int64_t i = 0; i < keys.size(); ++i) {
      const TableKey key = TableKey::at(keys, i);
      const int64_t row = index.find(key);
      for (size_t state = 0; state < update.state_count; ++state) {
        if (row != 0 && row <= c.variable(state).shape()[0]) {
          trial.copy(state, (row - 1) * width, 0, width);
        } else if (state == 0) {
          key.write_initial(trial.floats(0), spread);
        } else {
          std::ranges::fill(trial.floats(state), static_cast<float>(slot_values[state - 1]));
        }
      }
      trial.update(0, i * width, width);
      if (!trial.is_finite_up_to(width)) return false;
    }
    return true;
  }

  size_t inputs;
  double spread;
  std::vector<double> slot_values;
};

Kernel check_update(const KernelSetup& setup) {
  const Attrs& attrs = setup.attrs();
  const auto& form = attrs.get<std::string>("form");
  std::function<bool(KernelContext&, const NodeUpdate&)> stays_finite =
      form == "dense" ? try_dense : try_rows;
  if (form == "keyed") {
    stays_finite = KeyedTrial{setup.input_count(), attrs.get_or("initial_spread", 0.0),
                              attrs.get<std::vector<double>>("slot_values")};
  }
  return [stays_finite, update = NodeUpdate{setup, attrs.get<std::string>("rule")},
          name = setup.resource(0, ResourceInfo::Kind::variable).name](KernelContext& c) {
    require(stays_finite(c, update), "the update would leave a NaN or an infinity in \"{}\"", name);
  };
}

}  // namespace

std::vector<KernelDef> trial_update_kernels() { return {{"CheckUpdate", check_update}}; }

}  // namespace actorflow::cpu
