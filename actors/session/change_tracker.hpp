#pragma once

#include <mutex>

#include "actors/state/resource.hpp"
#include "storage/checkpoint_cut.hpp"

namespace actorflow {

/// Knows which rows of a session's tables the last checkpoint lacks, and decides whether the next
/// builds on that one or is written in full. Thread-safe.
class ChangeTracker : public std::enable_shared_from_this<ChangeTracker> {
 public:
  /// After so many saves that build on each other, the next is written in full.
  static constexpr uint32_t longest_chain = 64;

  /// Before the first cut: these `variables` were read from a checkpoint of the same database.
  void resume(const Manifest& manifest, const NamedTensors& variables);
  /// A variable has got its first value. The caller alone may touch it.
  void adopt(VariableCell& cell);
  /// The variable will not be adopted here.
  void forget_restored(const std::string& name);

  /// Before each cut, since it may wait for the disk.
  void check_chain(const ChainSize& chain_size);
  /// While nobody can write the variables. It takes its tables out of `values`, which has them all.
  CheckpointCut cut_tables(const std::vector<VariableEntry*>& variables, NamedTensors& values);

 private:
  /// Null unless the last checkpoint has rows that these can be laid over.
  const Manifest::Entry* stored_entry(const std::string& name, const WatchedTable& table) const;
  void watch_tables(const std::vector<VariableEntry*>& variables);
  void build_on(Manifest manifest);
  void confirm(uint64_t cut, const Manifest& manifest);

  std::mutex mutex_;
  std::map<std::string, std::shared_ptr<WatchedTable>> tables_;
  /// Those that are yet to be adopted.
  NamedTensors restored_;
  uint64_t cuts_ = 0;
  /// Of the last checkpoint that exists, with its tables alone, by name.
  std::optional<Manifest> last_;
  uint64_t chain_bytes_ = 0;
};

}  // namespace actorflow
