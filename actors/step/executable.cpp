#include "actors/step/executable.hpp"

namespace actorflow {

std::unique_ptr<Activation> Executable::take_activation() {
  if (const std::lock_guard lock{mutex_}; !spare_.empty()) {
    std::unique_ptr<Activation> activation = std::move(spare_.back());
    spare_.pop_back();
    return activation;
  }
  return std::make_unique<Activation>(plan_.root);
}

void Executable::give_back(std::unique_ptr<Activation> activation) {
  constexpr size_t most_spare = 64;
  activation->clear();
  const std::lock_guard lock{mutex_};
  if (spare_.size() < most_spare) spare_.push_back(std::move(activation));
}

}  // namespace actorflow
