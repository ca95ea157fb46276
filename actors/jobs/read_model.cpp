// The [[layers]] and [loss] of a job file.
#include <actorflow/layers.hpp>
#include <actorflow/ops.hpp>

#include "actors/jobs/embedding_layer.hpp"
#include "actors/jobs/job_file.hpp"
#include "schema/fail.hpp"

namespace actorflow {
namespace {

using Build = decltype(LayerSpec::build);

/// The value in `table` of the name that `key` holds.
template <class Value>
std::pair<std::string, Value> choose(const Settings& layer, std::string_view key,
                                     const std::map<std::string_view, Value>& table,
                                     const std::string& fallback) {
  Settings::Names names;
  for (const auto& entry : table) names.push_back(entry.first);
  const std::string name = layer.choice(key, names, fallback);
  return {name, table.at(name)};
}

auto read_activation(const Settings& layer) {
  using Activation = Output (*)(const Output&);
  if (layer.text("activation", "") == "softmax") {
    layer.reject("activation",
                 "cannot be \"softmax\": leave it out, since softmax_cross_entropy applies it");
  }
  return choose<Activation>(layer, "activation",
                            {{"none", [](const Output& x) { return x; }},
                             {"relu", relu},
                             {"relu6", relu6},
                             {"leaky_relu", [](const Output& x) { return leaky_relu(x); }},
                             {"elu", elu},
                             {"softplus", softplus},
                             {"sigmoid", sigmoid},
                             {"tanh", tanh}},
                            "none");
}

nn::Initializer read_initializer(const Settings& layer) {
  return choose<nn::Initializer>(layer, "initializer",
                                 {{"glorot_uniform", nn::glorot_uniform()},
                                  {"he_normal", nn::he_normal()},
                                  {"zeros", nn::zeros()}},
                                 "glorot_uniform")
      .second;
}

Padding read_padding(const Settings& layer) {
  return choose<Padding>(layer, "padding", {{"valid", Padding::valid}, {"same", Padding::same}},
                         "valid")
      .second;
}

Size2d read_size(const Settings& layer, std::string_view key, std::optional<Size2d> fallback = {}) {
  if (fallback && !layer.has(key)) return *fallback;
  const std::vector<int64_t> sizes = layer.integers(key, 1);
  if (sizes.empty() || sizes.size() > 2)
    layer.reject(key, "must be one number, or [height, width]");
  return {sizes.front(), sizes.back()};
}

std::string describe_window(Size2d size, Size2d strides, Padding padding) {
  return fmt::format("{}x{} by {}x{} {}", size.height, size.width, strides.height, strides.width,
                     padding == Padding::same ? "same" : "valid");
}

/// Grey images need not be stored with a channel axis.
Output as_images(const Output& x) { return x.shape().rank() == 3 ? expand_dims(x, -1) : x; }

LayerSpec dense_layer(const Settings& layer) {
  nn::Dense dense{layer.integer("units", 1), layer.boolean("bias", true), read_initializer(layer),
                  layer.text("name", "dense")};
  return {[dense](const Output& x, bool /*training*/) mutable { return dense(x); },
          std::to_string(dense.units)};
}

LayerSpec conv2d_layer(const Settings& layer) {
  nn::Conv2d conv{layer.integer("filters", 1),
                  read_size(layer, "size"),
                  {read_size(layer, "strides", 1), read_padding(layer)},
                  layer.boolean("bias", true),
                  read_initializer(layer),
                  layer.text("name", "conv2d")};
  return {[conv](const Output& x, bool /*training*/) mutable { return conv(as_images(x)); },
          fmt::format("{} of {}", conv.filters,
                      describe_window(conv.size, conv.options.strides, conv.options.padding))};
}

template <Output (*Pool)(const Output&, const PoolOptions&)>
LayerSpec pool_layer(const Settings& layer) {
  const Size2d size = read_size(layer, "size", 2);
  const PoolOptions options{size, read_size(layer, "strides", size), read_padding(layer)};
  return {[options](const Output& x, bool /*training*/) { return Pool(as_images(x), options); },
          describe_window(size, *options.strides, options.padding)};
}

LayerSpec embedding_layer(const Settings& layer) {
  const nn::Embedding embedding{.vocabulary = layer.integer("vocabulary", 1),
                                .units = layer.integer("units", 1),
                                .name = layer.text("name", "embedding")};
  // Features pass through float32, which holds no larger whole numbers exactly.
  if (embedding.vocabulary > (1 << 24)) layer.reject("vocabulary", "must be at most 16777216");
  const int64_t partitions = layer.integer("partitions", 1, 1);
  if (partitions > most_partitions)
    layer.reject("partitions", fmt::format("must be at most {}", most_partitions));
  const Build build = [look_up = in_partitions(embedding, partitions)](const Output& x,
                                                                       bool /*training*/) {
    return look_up(cast(x, DType::int32));
  };
  return {build, fmt::format("{} of {}{}", embedding.units, embedding.vocabulary,
                             partitions > 1 ? fmt::format(" in {} partitions", partitions) : "")};
}

LayerSpec lstm_layer(const Settings& layer) {
  nn::Lstm lstm{layer.integer("units", 1), read_initializer(layer), layer.text("name", "lstm")};
  const std::string output = layer.choice("output", {"sequence", "last"}, "sequence");
  const Build build = [lstm, output](const Output& x, bool /*training*/) mutable {
    const nn::Lstm::Result result = lstm(x, lstm.zero_state(x));
    return output == "last" ? result.last.hidden : result.sequence;
  };
  return {build, fmt::format("{} to its {}", lstm.units, output)};
}

LayerSpec batch_norm_layer(const Settings& layer) {
  nn::BatchNorm norm{layer.number("momentum", 0.99), layer.number("epsilon", 1e-3),
                     layer.text("name", "batch_norm")};
  if (norm.momentum < 0 || norm.momentum >= 1)
    layer.reject("momentum", "must be from 0 to below 1");
  if (norm.epsilon <= 0) layer.reject("epsilon", "must be above 0");
  return {norm};
}

LayerSpec dropout_layer(const Settings& layer) {
  const double rate = layer.number("rate");
  if (rate < 0 || rate >= 1) layer.reject("rate", "must be from 0 to below 1");
  return {[rate](const Output& x, bool training) { return training ? nn::dropout(x, rate) : x; }};
}

LayerSpec flatten_layer(const Settings& /*layer*/) {
  return {[](const Output& x, bool /*training*/) { return nn::flatten(x); }};
}

LayerSpec reshape_layer(const Settings& layer) {
  const Shape shape = located_at(layer.place("shape"),
                                 [sizes = layer.integers("shape", 1)] { return Shape{sizes}; });
  const Build build = [shape](const Output& x, bool /*training*/) {
    const Shape record = x.shape().slice(1, x.shape().rank());
    require(record.element_count() == shape.element_count(), "cannot reshape a record of {} to {}",
            record, shape);
    return reshape(x, Shape{any}.followed_by(shape));
  };
  return {build, shape.to_string()};
}

struct LayerKind {
  std::string_view name;
  Settings::Names keys;
  LayerSpec (*read)(const Settings&);
};

Output class_loss(const Output& logits, const Output& labels) {
  if (logits.shape().rank() == 2) return softmax_cross_entropy(logits, labels);
  return softmax_cross_entropy(reshape(logits, {any, logits.shape()[-1]}), reshape(labels, {any}));
}

Output is_right_class(const Output& logits, const Output& labels) {
  return cast(equal(argmax(logits, -1), labels), DType::float32);
}

Output is_right_side(const Output& logits, const Output& labels) {
  return cast(equal(logits > 0, labels > 0.5), DType::float32);
}

struct LossKind : LossSpec {
  Settings::Names keys;
};

}  // namespace

LayerSpec read_layer(const Settings& layer) {
  static const std::vector<LayerKind> kinds{
      {"dense", {"units", "bias", "initializer", "name"}, dense_layer},
      {"conv2d",
       {"filters", "size", "strides", "padding", "bias", "initializer", "name"},
       conv2d_layer},
      {"max_pool", {"size", "strides", "padding"}, pool_layer<max_pool>},
      {"avg_pool", {"size", "strides", "padding"}, pool_layer<avg_pool>},
      {"embedding", {"vocabulary", "units", "partitions", "name"}, embedding_layer},
      {"lstm", {"units", "output", "initializer", "name"}, lstm_layer},
      {"batch_norm", {"momentum", "epsilon", "name"}, batch_norm_layer},
      {"dropout", {"rate"}, dropout_layer},
      {"flatten", {}, flatten_layer},
      {"reshape", {"shape"}, reshape_layer},
  };
  const LayerKind& kind = read_kind(layer, kinds, {"activation"});
  const LayerSpec spec = kind.read(layer);
  const auto activation = read_activation(layer);
  std::string description{kind.name};
  if (!spec.description.empty()) description += " " + spec.description;
  if (!layer.boolean("bias", true)) description += " without bias";
  if (activation.first != "none") description += " " + activation.first;
  return {[build = spec.build, activate = activation.second](const Output& x, bool training) {
            return activate(build(x, training));
          },
          description, layer.place()};
}

LossSpec read_loss(const Settings& loss) {
  using Labels = LossSpec::Labels;
  static const std::vector<LossKind> kinds{
      {{"softmax_cross_entropy", Labels::classes, class_loss, is_right_class, "accuracy"}},
      {{"sigmoid_cross_entropy", Labels::probabilities, nn::sigmoid_cross_entropy, is_right_side,
        "accuracy"}},
      {{"mean_squared_error", Labels::numbers, nn::squared_error, nn::squared_error, "rmse"}},
      {{"mean_absolute_error", Labels::numbers, nn::absolute_error, nn::absolute_error, "mae"}},
  };
  return static_cast<const LossSpec&>(read_kind(loss, kinds));
}

}  // namespace actorflow
