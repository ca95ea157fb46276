// A job's model. One that classifies gives "prediction" and "probabilities", and any other just
// "prediction".
#include "apps/service/servable.hpp"
#include "schema/fail.hpp"

namespace actorflow::service {
namespace {

NamedTensors outputs_of(const Predictions& predictions, bool names_classes) {
  if (!predictions.probabilities.has_value()) return {{"prediction", predictions.values}};
  Tensor likeliest = predictions.values;
  if (names_classes) {
    likeliest = Tensor{DType::string, likeliest.shape()};
    const auto names = likeliest.mutable_values<std::string>();
    for (size_t i = 0; i < names.size(); ++i) names[i] = predictions.class_name(i);
  }
  return {{"prediction", likeliest}, {"probabilities", predictions.probabilities}};
}

class ServedModel final : public Servable {
 public:
  ServedModel(Model model, bool learns) : model_{std::move(model)}, learns_{learns} {}

  const Model* model() const override { return &model_; }

  const Model& learning_model() const override {
    if (!learns_) fail(ErrorCode::failed_precondition, "the model is served with --frozen");
    return model_;
  }

  std::map<std::string, ServedSignature> signatures() const override {
    ServedSignature signature;
    for (const auto& [name, type] : model_.inputs())
      signature.inputs[name] = {type.dtype, Shape{any}.followed_by(type.shape)};
    for (const auto& [name, none] : predict({})) {
      Shape shape = none.shape();
      shape.set(0, any);
      signature.outputs[name] = {none.dtype(), shape};
    }
    return {{default_signature, signature}};
  }

  NamedTensors predict(const Query& query) const override {
    require(query.signature.empty() || query.signature == default_signature,
            "the model has no signature {:?}, only \"{}\"", query.signature, default_signature);
    return outputs_of(model_.predict(query.instances), model_.is_of_table());
  }

  void swap_in(const std::filesystem::path& folder) override {
    require(!find_saved_model(folder),
            "{} is a SavedModel, which cannot replace a model that learns", folder.string());
    learning_model().swap_in(folder);
  }

 private:
  Model model_;
  bool learns_;
};

}  // namespace

std::unique_ptr<Servable> serve_model(Model model, bool learns) {
  return std::make_unique<ServedModel>(std::move(model), learns);
}

}  // namespace actorflow::service
