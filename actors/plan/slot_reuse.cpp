#include "actors/plan/slot_reuse.hpp"

#include <numeric>

namespace actorflow {
namespace {

bool is_in_fusion(const Instruction& instruction) {
  return instruction.fusion || instruction.is_fused;
}

class SlotReuse {
 public:
  explicit SlotReuse(size_t count) : places_(count), makers_(count), may_move_(count) {
    std::iota(places_.begin(), places_.end(), 0);
  }

  bool has_moved(uint32_t slot) const { return places_[slot] != slot; }

  void apply(Unit& run) {
    find_movable(run);
    std::vector<uint32_t> released;
    for (Instruction& instruction : run.instructions) {
      if (instruction.output_count == 1 && may_move_[instruction.first_output] &&
          !released.empty()) {
        instruction.first_output = places_[instruction.first_output] = released.back();
        released.pop_back();
      }
      for (InputBinding& input : instruction.inputs) input.slot = places_[input.slot];
      for (uint32_t& slot : instruction.guards) slot = places_[slot];
      for (uint32_t& slot : instruction.releases) {
        if (may_move_[slot]) released.push_back(places_[slot]);
        slot = places_[slot];
      }
    }
  }

 private:
  /// Single results that begin and end in this run. A fusion does not fill and release slots in the
  /// order of its parts, so those that it touches stay.
  void find_movable(const Unit& run) {
    for (const Instruction& instruction : run.instructions) {
      if (is_in_fusion(instruction)) {
        for (const InputBinding& input : instruction.inputs) makers_[input.slot] = nullptr;
        for (const uint32_t slot : instruction.guards) makers_[slot] = nullptr;
        continue;
      }
      if (instruction.kind == Instruction::Kind::compute && instruction.output_count == 1)
        makers_[instruction.first_output] = &run;
      for (const uint32_t slot : instruction.releases) may_move_[slot] = makers_[slot] == &run;
    }
  }

  // These are by slot.
  std::vector<uint32_t> places_;
  std::vector<const Unit*> makers_;
  std::vector<bool> may_move_;
};

}  // namespace

void reuse_slots(Block& block) {
  SlotReuse reuse{block.initial_slots.size()};
  for (Unit& unit : block.units) {
    if (unit.kind == Unit::Kind::run) reuse.apply(unit);
  }
  for (uint32_t slot = 0; slot < block.initial_slots.size(); ++slot) {
    if (!block.initial_slots[slot].has_value() && !reuse.has_moved(slot))
      block.filled_slots.push_back(slot);
  }
}

}  // namespace actorflow
