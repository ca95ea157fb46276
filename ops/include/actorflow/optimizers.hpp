// Optimizers. Running the operation that `minimize` or `apply` returns is a training step, which
// changes all of its variables or none. The update rules are TensorFlow's.
//
// Given a sparse gradient, such as an embedding's, they touch only the rows that the step used, in
// the variable and in its slots. For `Sgd` and `Adagrad` that equals the dense update. With the
// others, an unused row keeps its weights and its running averages, which a dense update would
// decay.
#pragma once

#include <functional>

#include <actorflow/graph.hpp>

namespace actorflow {

/// From the number of steps that an optimizer has made to its learning rate, both float64 scalars.
using Schedule = std::function<Output(const Output& step)>;

/// A number, a scalar of the graph (which may be fed), or a schedule.
class LearningRate {
 public:
  LearningRate(double rate);
  LearningRate(const Output& rate);
  LearningRate(Schedule schedule) : schedule_{std::move(schedule)} {}

  Output at(const Output& step) const { return schedule_(step); }

 private:
  Schedule schedule_;
};

/// Multiplies `initial` by `factor` every `steps` steps: smoothly, or at once with `staircase`.
LearningRate exponential_decay(double initial, int64_t steps, double factor,
                               bool staircase = false);
/// Half a cosine from `initial` down to `last` over `steps` steps, and `last` from then on.
LearningRate cosine_decay(double initial, int64_t steps, double last = 0);
/// `rates[0]` before step `boundaries[0]`, then `rates[1]`, and so on.
LearningRate piecewise_constant(std::vector<int64_t> boundaries, std::vector<double> rates);
/// Scales `rate` up in equal parts over the first `steps` steps.
LearningRate with_warmup(LearningRate rate, int64_t steps);

/// Limits on gradients, applied in this order. 0 is no limit.
struct Clipping {
  /// On each element.
  double value = 0;
  /// On the length of each variable's gradient.
  double norm = 0;
  /// On the length of all gradients together, which keeps their direction.
  double global_norm = 0;
};

struct VariableGradient {
  Variable variable;
  Output gradient;
};
using Gradients = std::vector<VariableGradient>;

/// For those of `variables` that `loss` depends on; with none given, of all trainable ones. Throws
/// if there are none.
Gradients compute_gradients(const Output& loss, const std::vector<Variable>& variables = {});
/// Sparse gradients stay sparse.
Gradients clip(Gradients gradients, const Clipping& clipping);

struct Sgd {
  LearningRate learning_rate = 0.01;
  Clipping clipping{};

  Operation apply(const Gradients& gradients) const;
  Operation minimize(const Output& loss, const std::vector<Variable>& variables = {}) const {
    return apply(compute_gradients(loss, variables));
  }
};

struct Momentum {
  LearningRate learning_rate = 0.01;
  double momentum = 0.9;
  bool nesterov = false;
  Clipping clipping{};

  Operation apply(const Gradients& gradients) const;
  Operation minimize(const Output& loss, const std::vector<Variable>& variables = {}) const {
    return apply(compute_gradients(loss, variables));
  }
};

struct Adagrad {
  LearningRate learning_rate = 0.01;
  double initial_accumulator = 0.1;
  Clipping clipping{};

  Operation apply(const Gradients& gradients) const;
  Operation minimize(const Output& loss, const std::vector<Variable>& variables = {}) const {
    return apply(compute_gradients(loss, variables));
  }
};

struct RmsProp {
  LearningRate learning_rate = 0.001;
  double decay = 0.9;
  double momentum = 0;
  double epsilon = 1e-7;
  Clipping clipping{};

  Operation apply(const Gradients& gradients) const;
  Operation minimize(const Output& loss, const std::vector<Variable>& variables = {}) const {
    return apply(compute_gradients(loss, variables));
  }
};

/// On a sparse gradient it is lazy: the op `ResourceSparseApplyAdam`, which TensorFlow lacks,
/// applies the dense rule to the rows used. The bias correction counts all steps, not those of the
/// row.
struct Adam {
  LearningRate learning_rate = 0.001;
  double beta1 = 0.9;
  double beta2 = 0.999;
  double epsilon = 1e-7;
  Clipping clipping{};

  Operation apply(const Gradients& gradients) const;
  Operation minimize(const Output& loss, const std::vector<Variable>& variables = {}) const {
    return apply(compute_gradients(loss, variables));
  }
};

/// Follow the regularised leader, whose `l1` makes weights exactly zero. It is TensorFlow's rule
/// with `multiply_linear_by_lr`: a falling learning rate weakens the penalties, and leaves the
/// weights.
struct Ftrl {
  LearningRate learning_rate = 0.01;
  /// Each weight's rate is `learning_rate` times its summed squared gradients to this power.
  double learning_rate_power = -0.5;
  double initial_accumulator = 0.1;
  double l1 = 0;
  double l2 = 0;
  Clipping clipping{};

  Operation apply(const Gradients& gradients) const;
  Operation minimize(const Output& loss, const std::vector<Variable>& variables = {}) const {
    return apply(compute_gradients(loss, variables));
  }
};

}  // namespace actorflow
