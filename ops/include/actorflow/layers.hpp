// Layers, initialisers and losses.
#pragma once

#include <functional>

#include <actorflow/ops/nn.hpp>

namespace actorflow::nn {

/// Builds a variable's initial value.
using Initializer = std::function<Output(Graph graph, DType dtype, const Shape& shape)>;

Initializer constant(double value);
Initializer zeros();
Initializer uniform(double low, double high);
/// Cut off at two standard deviations.
Initializer truncated_normal(double stddev);
/// Variance 2 / (inputs + outputs) of a unit.
Initializer glorot_uniform();
/// Variance 2 / inputs of a unit, which suits ReLU.
Initializer he_normal();

// A layer makes its variables when it is first called. Calling it again shares them.

/// [..., inputs] to [..., units].
struct Dense {
  int64_t units = 0;
  bool use_bias = true;
  Initializer initializer = glorot_uniform();
  std::string name = "dense";
  Variable kernel{};
  Variable bias{};

  Output operator()(const Output& x);
};

/// [batch, height, width, channels] to [batch, height', width', filters].
struct Conv2d {
  int64_t filters = 0;
  Size2d size = 3;
  ConvOptions options{};
  bool use_bias = true;
  Initializer initializer = glorot_uniform();
  std::string name = "conv2d";
  Variable kernel{};
  Variable bias{};

  Output operator()(const Output& images);
};

/// Normalises over all axes but the last.
struct BatchNorm {
  double momentum = 0.99;
  double epsilon = 1e-3;
  std::string name = "batch_norm";
  Variable scale{};
  Variable offset{};
  Variable moving_mean{};
  Variable moving_variance{};

  /// With `training` it uses the batch's statistics, and an optimizer's step also updates the
  /// moving ones, which it uses otherwise.
  Output operator()(const Output& x, bool training);
};

/// Integers of any shape to [..., units]. Optimizers update only the rows that a step used.
struct Embedding {
  int64_t vocabulary = 0;
  int64_t units = 0;
  Initializer initializer = uniform(-0.05, 0.05);
  DType dtype = DType::float32;
  std::string name = "embedding";
  Variable table{};

  Output operator()(const Output& ids);
};

/// [batch, time, inputs] to [batch, time, units], as one loop over time. Its gates are in Keras's
/// order: input, forget, cell, output.
struct Lstm {
  /// Each is [batch, units].
  struct State {
    Output hidden;
    Output cell;
  };
  struct Result {
    Output sequence;
    State last;
  };

  int64_t units = 0;
  Initializer initializer = glorot_uniform();
  std::string name = "lstm";
  Variable kernel{};
  Variable recurrent_kernel{};
  /// The forget gate's part starts at 1.
  Variable bias{};

  /// From a state of zeros.
  Output operator()(const Output& x);
  Result operator()(const Output& x, const State& first);
  State zero_state(const Output& x) const;
};

/// A layer that is called once.
Output dense(const Output& x, int64_t units);
Output conv2d(const Output& images, int64_t filters, Size2d size, const ConvOptions& options = {});

/// Joins all axes but the first, whose sizes must be known.
Output flatten(const Output& x);
/// Zeroes each element with probability `rate`, and scales the rest to keep the expected sum.
Output dropout(const Output& x, const Operand& rate);

// Losses, one for each element. See also `softmax_cross_entropy`.

/// `labels` are probabilities, in the shape of `logits`.
Output sigmoid_cross_entropy(const Output& logits, const Output& labels);
Output squared_error(const Output& predictions, const Output& targets);
Output absolute_error(const Output& predictions, const Output& targets);

}  // namespace actorflow::nn
