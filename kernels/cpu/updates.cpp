// Each optimizer makes one pass over its variable and slots, or over the rows that are named. The
// shape rule has checked those, so these kernels cannot fail.
#include "kernels/cpu/updates.hpp"

#include <cmath>

#include "kernels/cpu/avx512.hpp"
#include "kernels/cpu/matrix/product.hpp"
#include "kernels/cpu/rows.hpp"
#include "kernels/cpu/subnormals.hpp"
#include "kernels/cpu/variable_rows.hpp"
#include "kernels/invocation.hpp"
#include "kernels/row_groups.hpp"
#include "ops/passes/merged_updates.hpp"

namespace actorflow::cpu {
namespace {

template <class T, auto MakeRule, size_t... Index>
void update_loop(const UpdateOperands& operands, std::span<const UpdateRun> runs, int64_t count) {
  [[maybe_unused]] const FlushSubnormals flush;
  using Wide = std::conditional_t<is_half_v<T>, float, T>;
  with_widest_vectors<T>([&operands, runs, count] {
    const auto scalar = [&](size_t i) { return static_cast<Wide>(operands.scalars[i]); };
    const auto rule = MakeRule(scalar, operands.flag);
    for (const UpdateRun run : runs) {
      const std::array state{static_cast<T*>(operands.state[Index]) + run.at...};
      const T* gradient = static_cast<const T*>(operands.gradient) + run.from;
      for (int64_t i = 0; i < count; ++i) {
        std::array<Wide, sizeof...(Index)> values{static_cast<Wide>(state[Index][i])...};
        rule(static_cast<Wide>(gradient[i]), values[Index]...);
        ((state[Index][i] = static_cast<T>(values[Index])), ...);
      }
    }
  })();
}

/// `MakeRule(scalar, flag)` gives a function of one element of the gradient, and of the variable
/// and each slot, which are `Count` in all.
template <size_t Count, auto MakeRule>
UpdateLoop loop_of(DType dtype) {
  return dispatch(float_types + half_types, dtype, []<class T>() {
    return []<size_t... Index>(std::index_sequence<Index...>)->UpdateLoop {
      return update_loop<T, MakeRule, Index...>;
    }
    (std::make_index_sequence<Count>{});
  });
}

struct UpdateRule {
  std::string name;
  UpdateLoop (*loop)(DType);
  size_t gradient_input;
  std::string_view flag_name{};
  bool flag_default = false;
};

class UpdateKernel {
 public:
  UpdateKernel(const KernelSetup& setup, const std::string& rule, bool is_sparse)
      : update_{setup, rule}, is_sparse_{is_sparse} {}

  void operator()(KernelContext& c) const {
    const size_t indices = update_.gradient_input + 1;
    UpdateOperands operands = update_.operands(c);
    for (size_t i = 0; i < update_.state_count; ++i) {
      operands.state[i] =
          is_sparse_ ? KernelAccess::mutable_rows(c, i, c.input(indices)) : c.mutable_variable(i);
    }
    const auto cost = static_cast<int64_t>(2 * update_.state_count);
    if (!is_sparse_) {
      return c.parallel_for(c.variable(0).size(), cost, [&](int64_t begin, int64_t end) {
        update_.apply(operands, {begin, begin}, end - begin);
      });
    }
    const int64_t width = row_width(c.variable(0));
    const auto row_bytes = static_cast<int64_t>(width * size_of(c.variable(0).dtype()));
    const RowIndices rows{c.input(indices)};
    rows.for_each_batch(c, cost * width, [&](std::span<const int64_t> positions) {
      [[maybe_unused]] const FlushSubnormals flush;
      // Each turn fetches some rows, and updates those of the turn before.
      std::array<UpdateRun, rows_ahead> runs;
      for (size_t fetched = 0; fetched > 0 || !positions.empty();) {
        const auto next = positions.first(std::min(positions.size(), runs.size()));
        for (const int64_t position : next) {
          for (size_t j = 0; j < update_.state_count; ++j)
            prefetch_row(static_cast<std::byte*>(operands.state[j]) + rows[position] * row_bytes,
                         row_bytes);
        }
        update_.loop(operands, std::span{runs}.first(fetched), width);
        for (fetched = 0; fetched < next.size(); ++fetched)
          runs[fetched] = {rows[next[fetched]] * width, next[fetched] * width};
        positions = positions.subspan(fetched);
      }
    });
  }

 private:
  NodeUpdate update_;
  bool is_sparse_;
};

/// With the bits of an update of each row's `UnsortedSegmentSum`.
class MergingKernel {
 public:
  MergingKernel(const KernelSetup& setup, const std::string& rule)
      : update_{setup, rule},
        groups_{std::make_shared<RowGroups>(*setup.integers(update_.gradient_input + 1))} {
    require(setup.dtype(update_.gradient_input) == DType::float32,
            "it merges rows only of float32");
  }

  void operator()(KernelContext& c) const {
    UpdateOperands operands = update_.operands(c);
    for (size_t i = 0; i < update_.state_count; ++i)
      operands.state[i] = KernelAccess::mutable_rows(c, i, c.input(update_.gradient_input + 1));
    const int64_t width = row_width(c.variable(0));
    if (width == 0) return;
    const int64_t columns = std::min(width, block);
    const int64_t height = std::min(block / columns, rows_ahead);
    c.parallel_for(std::ssize(groups_->rows), 4 * width, [&](int64_t begin, int64_t end) {
      for (int64_t first = begin; first < end; first += height) {
        for (int64_t column = 0; column < width; column += columns) {
          apply(operands, width, {first, std::min(first + height, end)},
                {column, std::min(column + columns, width)});
        }
      }
    });
  }

 private:
  static constexpr int64_t block = 1024;

  void apply(UpdateOperands operands, int64_t width, Span groups, Span columns) const {
    const std::vector<int64_t>& rows = groups_->rows;
    const float* gradient = static_cast<const float*>(operands.gradient) + columns.begin;
    std::array<float, block> sums;
    std::array<UpdateRun, rows_ahead> runs;
    const int64_t count = columns.size();
    for (int64_t group = groups.begin; group < groups.end; ++group) {
      for (size_t j = 0; j < update_.state_count && group + rows_ahead < std::ssize(rows); ++j)
        prefetch_row(static_cast<float*>(operands.state[j]) + rows[group + rows_ahead] * width,
                     width * sizeof(float));
      const int64_t from = (group - groups.begin) * count;
      runs[group - groups.begin] = {rows[group] * width + columns.begin, from};
      float* __restrict sum = sums.data() + from;
      const auto positions = groups_->positions_of(group);
      for (int64_t i = 0; i < count; ++i) sum[i] = 0.0F + gradient[positions[0] * width + i];
      for (const int64_t position : positions.subspan(1)) {
        for (int64_t i = 0; i < count; ++i) sum[i] += gradient[position * width + i];
      }
    }
    operands.gradient = sums.data();
    update_.loop(operands, std::span{runs}.first(groups.size()), count);
  }

  NodeUpdate update_;
  std::shared_ptr<const RowGroups> groups_;
};

constexpr auto gradient_descent = [](auto scalar, bool /*flag*/) {
  return [rate = scalar(0)](auto gradient, auto& weight) { weight -= rate * gradient; };
};

constexpr auto momentum = [](auto scalar, bool nesterov) {
  return
      [nesterov, rate = scalar(0), keep = scalar(1)](auto gradient, auto& weight, auto& velocity) {
        velocity = velocity * keep + gradient;
        weight -= rate * (nesterov ? gradient + keep * velocity : velocity);
      };
};

constexpr auto keras_momentum = [](auto scalar, bool nesterov) {
  return
      [nesterov, rate = scalar(0), keep = scalar(1)](auto gradient, auto& weight, auto& velocity) {
        velocity = velocity * keep - rate * gradient;
        weight += nesterov ? velocity * keep - rate * gradient : velocity;
      };
};

/// The first version has no epsilon, which then reads as 0.
constexpr auto adagrad = [](auto scalar, bool update_slots) {
  return [update_slots, rate = scalar(0), epsilon = scalar(1)](auto gradient, auto& weight,
                                                               auto& squares) {
    squares += update_slots ? gradient * gradient : 0;
    weight -= rate * gradient / (std::sqrt(squares) + epsilon);
  };
};

constexpr auto adadelta = [](auto scalar, bool /*flag*/) {
  return [rate = scalar(0), decay = scalar(1), epsilon = scalar(2)](
             auto gradient, auto& weight, auto& mean_square, auto& mean_square_step) {
    mean_square = mean_square * decay + gradient * gradient * (1 - decay);
    const auto step = std::sqrt((mean_square_step + epsilon) / (mean_square + epsilon)) * gradient;
    weight -= rate * step;
    mean_square_step = mean_square_step * decay + step * step * (1 - decay);
  };
};

constexpr auto rms_prop = [](auto scalar, bool /*flag*/) {
  return [rate = scalar(0), decay = scalar(1), keep = scalar(2), epsilon = scalar(3)](
             auto gradient, auto& weight, auto& mean_square, auto& velocity) {
    mean_square += (gradient * gradient - mean_square) * (1 - decay);
    velocity = velocity * keep + rate * gradient / std::sqrt(mean_square + epsilon);
    weight -= velocity;
  };
};

constexpr auto centered_rms_prop = [](auto scalar, bool /*flag*/) {
  return [rate = scalar(0), decay = scalar(1), keep = scalar(2), epsilon = scalar(3)](
             auto gradient, auto& weight, auto& mean, auto& mean_square, auto& velocity) {
    mean += (gradient - mean) * (1 - decay);
    mean_square += (gradient * gradient - mean_square) * (1 - decay);
    velocity = velocity * keep + rate * gradient / std::sqrt(mean_square - mean * mean + epsilon);
    weight -= velocity;
  };
};

constexpr auto adam = [](auto scalar, bool nesterov) {
  return [nesterov, rate = scalar(2) * std::sqrt(1 - scalar(1)) / (1 - scalar(0)),
          beta1 = scalar(3), beta2 = scalar(4),
          epsilon = scalar(5)](auto gradient, auto& weight, auto& m, auto& v) {
    m += (gradient - m) * (1 - beta1);
    v += (gradient * gradient - v) * (1 - beta2);
    weight -= rate * (nesterov ? m * beta1 + (1 - beta1) * gradient : m) / (std::sqrt(v) + epsilon);
  };
};

constexpr auto ada_max = [](auto scalar, bool /*flag*/) {
  return [rate = scalar(1) / (1 - scalar(0)), beta1 = scalar(2), beta2 = scalar(3),
          epsilon = scalar(4)](auto gradient, auto& weight, auto& m, auto& v) {
    m += (gradient - m) * (1 - beta1);
    v = larger(beta2 * v, std::abs(gradient));
    weight -= rate * m / (v + epsilon);
  };
};

/// The second version has a shrinkage before the power. With `scaled`, the slot `linear` is kept
/// multiplied by the learning rate.
template <bool Shrinks>
constexpr auto ftrl = [](auto scalar, bool scaled) {
  const auto scale = scaled ? scalar(0) : 1;
  return [scale, rate = scaled ? 1 : scalar(0), l1 = scalar(1) * scale, l2 = scalar(2) * scale,
          shrinkage = Shrinks ? scalar(3) : 0, power = -scalar(Shrinks ? 4 : 3)](
             auto gradient, auto& weight, auto& squares, auto& linear) {
    const auto raised = [power](auto x) {
      return 2 * power == 1 ? std::sqrt(x) : std::pow(x, power);
    };
    const auto before = raised(squares);
    squares += gradient * gradient;
    const auto now = raised(squares);
    linear += (gradient + 2 * shrinkage * weight) * scale - (now - before) / rate * weight;
    const auto leader = (std::copysign(l1, linear) - linear) / (now / rate + 2 * l2);
    weight = std::abs(linear) <= l1 ? 0 : leader;
  };
};

const std::vector<UpdateRule>& update_rules() {
  static const std::vector<UpdateRule> rules{
      {"AdaMax", loop_of<3, ada_max>, 8},
      {"Adadelta", loop_of<3, adadelta>, 6},
      {"Adagrad", loop_of<2, adagrad>, 3, "update_slots", true},
      {"AdagradV2", loop_of<2, adagrad>, 4, "update_slots", true},
      {"Adam", loop_of<3, adam>, 9, "use_nesterov"},
      {"CenteredRMSProp", loop_of<4, centered_rms_prop>, 8},
      {"Ftrl", loop_of<3, ftrl<false>>, 3, "multiply_linear_by_lr"},
      {"FtrlV2", loop_of<3, ftrl<true>>, 3, "multiply_linear_by_lr"},
      {"GradientDescent", loop_of<1, gradient_descent>, 2},
      {"KerasMomentum", loop_of<2, keras_momentum>, 3, "use_nesterov"},
      {"Momentum", loop_of<2, momentum>, 3, "use_nesterov"},
      {"RMSProp", loop_of<3, rms_prop>, 7},
  };
  return rules;
}

}  // namespace

NodeUpdate::NodeUpdate(const KernelSetup& setup, std::string_view rule) {
  const UpdateRule& found = *std::ranges::find(update_rules(), rule, &UpdateRule::name);
  loop = found.loop(setup.variable_type(0).dtype);
  gradient_input = found.gradient_input;
  flag = setup.attrs().get_or(found.flag_name, found.flag_default);
  while (setup.dtype(state_count) == DType::resource) ++state_count;
  for (size_t i = state_count; i < setup.input_count(); ++i) {
    if (is_floating(setup.dtype(i)) && i != gradient_input) scalar_inputs.push_back(i);
  }
}

UpdateOperands NodeUpdate::operands(KernelContext& c) const {
  UpdateOperands operands{.gradient = c.input(gradient_input).data(), .flag = flag};
  for (size_t i = 0; i < scalar_inputs.size(); ++i) {
    const Tensor& scalar = c.input(scalar_inputs[i]);
    operands.scalars[i] = dispatch(float_types + half_types, scalar.dtype(),
                                   [&]<class T>() -> double { return scalar.values<T>()[0]; });
  }
  return operands;
}

std::vector<KernelDef> update_kernels() {
  std::vector<KernelDef> kernels;
  for (const UpdateRule& rule : update_rules()) {
    const auto factory = [&](bool is_sparse) -> KernelFactory {
      return [name = rule.name, is_sparse](const KernelSetup& setup) -> Kernel {
        if (is_sparse && setup.attrs().get_or(merges_rows_attr, false))
          return MergingKernel{setup, name};
        return UpdateKernel{setup, name, is_sparse};
      };
    };
    kernels.push_back({"ResourceApply" + rule.name, factory(false)});
    if (rule.name != "AdaMax")
      kernels.push_back({"ResourceSparseApply" + rule.name, factory(true)});
  }
  return kernels;
}

}  // namespace actorflow::cpu
