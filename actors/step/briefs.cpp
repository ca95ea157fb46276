#include "actors/step/briefs.hpp"

namespace actorflow {
namespace {

bool is_plain(const Instruction& instruction) {
  return instruction.kind == Instruction::Kind::compute && instruction.guards.empty() &&
         !instruction.pulse && instruction.random == nullptr && instruction.spends.empty() &&
         !instruction.fusion && !instruction.is_fused;
}

}  // namespace

Briefs::Briefs(const Unit& unit) {
  briefs_.reserve(unit.instructions.size() + 1);
  briefs_.emplace_back();
  for (const Instruction& instruction : unit.instructions) {
    Brief& brief = briefs_.back();
    brief.node = instruction.node;
    brief.first_output = instruction.first_output;
    brief.is_plain = is_plain(instruction);
    inputs_.insert(inputs_.end(), instruction.inputs.begin(), instruction.inputs.end());
    releases_.insert(releases_.end(), instruction.releases.begin(), instruction.releases.end());
    briefs_.push_back({.first_input = static_cast<uint32_t>(inputs_.size()),
                       .first_release = static_cast<uint32_t>(releases_.size())});
  }
}

}  // namespace actorflow
