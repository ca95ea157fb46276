// Embedding tables whose keys are not known ahead.
#pragma once

#include <actorflow/graph.hpp>

namespace actorflow {

struct GrowingTableOptions {
  /// int64 or string.
  DType key_dtype = DType::int64;
  /// The float32 values in a row.
  int64_t units = 0;
  /// A row starts uniform between minus and plus this, as a function of its key.
  double initial_spread = 0;
  /// A key gets a row once this many updates have had it, up to 65,535.
  int64_t admit_after = 1;
  /// How many keys that have no row are counted. Those seen longest ago are forgotten.
  int64_t candidates = 1 << 16;
  /// Beyond this, a new key takes the row that was updated longest ago. 0 is no limit.
  int64_t max_keys = 0;
  /// A key that this many updates in a row have not had is dropped. 0 is never.
  int64_t max_age = 0;
  /// Keys are spread over so many sets of variables, which share the two limits on numbers equally.
  int64_t parts = 1;
  bool trainable = true;
};

/// A row for each key, shared with no other. Only updates add and drop keys, as their step commits;
/// a dropped key's optimizer slots go with it. All its state is in variables, so it is placed and
/// checkpointed as they are. One optimizer may train it, through lookups that are outside loops and
/// branches.
class GrowingTable {
 public:
  GrowingTable() = default;
  GrowingTable(Graph graph, std::string_view name, const GrowingTableOptions& options);
  /// One that `graph` has, as after loading. Throws `not_found`.
  static GrowingTable find(const Graph& graph, std::string_view name);

  explicit operator bool() const { return !parts_.empty(); }
  /// Each has a part's rows, in no order and with room to spare.
  const std::vector<Variable>& parts() const;

  /// In the shape of `keys`, with a last axis for the units. A key that has no row gives the values
  /// that its row would start with.
  Output lookup(const Output& keys) const;
  /// Adds a row of `values` to that of each of a list of keys, as the step commits. The table must
  /// not be trainable.
  Operation add(const Output& keys, const Output& values) const;
  /// Those that have a row: part by part, and the one updated longest ago first.
  Output keys() const;
  /// Their number, as int64.
  Output size() const;

 private:
  Output as_keys(const Output& keys) const;

  std::vector<Variable> parts_;
};

}  // namespace actorflow
