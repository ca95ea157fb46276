#pragma once

#include "actors/plan/specialization.hpp"

namespace actorflow {

/// What most instructions need for their turn, packed side by side. A long run reads this in order,
/// and leaves the much larger instructions alone.
class Briefs {
 public:
  struct Brief {
    const Node* node = nullptr;
    /// The kernel that it used last.
    Specialization* ready = nullptr;
    uint32_t first_output = 0;
    uint32_t first_input = 0;
    uint32_t first_release = 0;
    /// Whether it only calls its kernel, and cannot be dead.
    bool is_plain = false;
  };

  explicit Briefs(const Unit& unit);

  Brief& operator[](size_t index) { return briefs_[index]; }
  std::span<const InputBinding> inputs(size_t index) const {
    return {inputs_.data() + briefs_[index].first_input,
            inputs_.data() + briefs_[index + 1].first_input};
  }
  std::span<const uint32_t> releases(size_t index) const {
    return {releases_.data() + briefs_[index].first_release,
            releases_.data() + briefs_[index + 1].first_release};
  }

 private:
  /// With one more, where the last one's lists end.
  std::vector<Brief> briefs_;
  std::vector<InputBinding> inputs_;
  std::vector<uint32_t> releases_;
};

}  // namespace actorflow
