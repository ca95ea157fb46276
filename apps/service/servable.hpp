// What the service can serve: a job's model, or a SavedModel.
#pragma once

#include <actorflow/model.hpp>

#include "apps/service/json_requests.hpp"

namespace actorflow::service {

struct ServedSignature {
  std::map<std::string, TensorType> inputs;
  std::map<std::string, TensorType> outputs;
};

/// Thread-safe.
class Servable {
 public:
  virtual ~Servable() = default;

  /// Null for a SavedModel.
  virtual const Model* model() const = 0;
  /// Throws, saying why, unless it learns.
  virtual const Model& learning_model() const = 0;
  virtual std::map<std::string, ServedSignature> signatures() const = 0;
  /// Each output has a row for each instance, unless a SavedModel is asked by column.
  virtual NamedTensors predict(const Query& query) const = 0;
  /// For one of the same kind.
  virtual void swap_in(const std::filesystem::path& folder) = 0;
};

inline constexpr auto default_signature = "serving_default";

std::unique_ptr<Servable> serve_model(Model model, bool learns);

/// `folder` itself, or its sub-folder with the highest number for a name. Nothing if that has no
/// SavedModel.
std::optional<std::filesystem::path> find_saved_model(const std::filesystem::path& folder);
std::unique_ptr<Servable> serve_saved_model(const std::filesystem::path& folder,
                                            const Runtime& runtime);

}  // namespace actorflow::service
