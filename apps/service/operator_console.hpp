#pragma once

#include <thread>

#include "actors/console/console.hpp"
#include "actors/console/endpoint.hpp"
#include "apps/service/servable.hpp"

namespace actorflow::service {

/// What an operator has beside HTTP: shells attach through the folder, and TensorBoard finds the
/// model's quality there.
class OperatorConsole {
 public:
  /// `model` is null unless it learns.
  OperatorConsole(const std::filesystem::path& folder, const Model* model, const Runtime& runtime,
                  const std::optional<Cluster>& cluster, std::function<void()> shut_down);

 private:
  Console console_;
  ConsoleEndpoint endpoint_;
  std::jthread summaries_;
};

}  // namespace actorflow::service
