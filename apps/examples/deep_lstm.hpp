// A deep LSTM that is spread over devices, a layer on each. It learns to repeat its input, late.
#pragma once

#include <deque>
#include <random>

#include <actorflow/actorflow.hpp>

namespace actorflow::example {

struct DeepLstmOptions {
  /// One for each layer. An empty name is any device.
  std::vector<std::string> devices;
  int64_t units = 64;
  /// With one loop over time for all layers, a layer can start on a time step as soon as the one
  /// below has finished it. With a loop for each, it gets the whole sequence in one message.
  bool one_loop = false;
};

class DeepLstm {
 public:
  static constexpr int64_t symbols = 8;
  static constexpr int64_t length = 12;
  static constexpr int64_t delay = 2;
  static constexpr int64_t batch_size = 32;

  explicit DeepLstm(DeepLstmOptions options) : options_{std::move(options)} {
    Output x;
    {
      const auto first = graph.device_scope(options_.devices.front());
      x = one_hot(inputs_, symbols);
    }
    x = options_.one_loop ? in_one_loop(x) : in_a_loop_each(x);
    {
      const auto last = graph.device_scope(options_.devices.back());
      const Output logits = reshape(nn::dense(x, symbols), {any, symbols});
      loss_ = mean(softmax_cross_entropy(logits, reshape(targets_, {any})));
    }
    train_ = Adam{.learning_rate = 0.01}.minimize(loss_);
  }

  /// Returns each step's loss. With several steps in flight, each layer can work on another batch,
  /// at the price of gradients that are some steps old.
  std::vector<float> train(Session& session, int64_t steps, size_t in_flight = 1) const {
    std::vector<float> losses;
    std::deque<std::future<Result<Tensors>>> running;
    const int64_t first = session.step();
    for (int64_t started = 0; std::ssize(losses) < steps;) {
      while (started < steps && running.size() < in_flight)
        running.push_back(session.run_future(batch(first + started++), {loss_}, {train_}));
      losses.push_back(running.front().get().value()[0].item<float>());
      running.pop_front();
    }
    return losses;
  }

  Graph graph;

 private:
  Output in_a_loop_each(Output x) {
    for (const std::string& device : options_.devices) {
      const auto here = graph.device_scope(device);
      x = nn::Lstm{.units = options_.units}(x);
    }
    return x;
  }

  Output in_one_loop(const Output& x) {
    Outputs zeros;
    for (const std::string& device : options_.devices) {
      const auto here = graph.device_scope(device);
      zeros.insert(zeros.end(), 2,
                   graph.constant(Tensor{DType::float32, {batch_size, options_.units}}));
    }
    const auto time_step = [&](const Outputs& state, const Outputs& rows) {
      Scan next{{}, {rows[0]}};
      for (size_t layer = 0; layer < options_.devices.size(); ++layer) {
        const auto here = graph.device_scope(options_.devices[layer]);
        const Output joined = concat({next.outputs[0], state[2 * layer]}, 1);
        const Outputs gates = split(nn::dense(joined, 4 * options_.units), 4, 1);
        const Output cell =
            sigmoid(gates[1] + 1) * state[2 * layer + 1] + sigmoid(gates[0]) * tanh(gates[2]);
        next.outputs[0] = sigmoid(gates[3]) * tanh(cell);
        next.state.insert(next.state.end(), {next.outputs[0], cell});
      }
      return next;
    };
    return transpose(scan(zeros, {transpose(x, {1, 0, 2})}, time_step).outputs[0], {1, 0, 2});
  }

  Feeds batch(int64_t number) const {
    std::mt19937_64 random{static_cast<uint64_t>(number)};
    std::vector<int64_t> inputs(batch_size * length);
    std::vector<int64_t> targets(inputs.size());
    for (int64_t i = 0; i < std::ssize(inputs); ++i) {
      inputs[i] = static_cast<int64_t>(random() % symbols);
      targets[i] = i % length < delay ? 0 : inputs[i - delay];
    }
    return {{inputs_, Tensor::of(inputs, inputs_.shape())},
            {targets_, Tensor::of(targets, targets_.shape())}};
  }

  DeepLstmOptions options_;
  Output inputs_ = graph.placeholder<int64_t>("inputs", {batch_size, length});
  Output targets_ = graph.placeholder<int64_t>("targets", {batch_size, length});
  Output loss_;
  Operation train_;
};

}  // namespace actorflow::example
