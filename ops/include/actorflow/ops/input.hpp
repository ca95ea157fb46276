#pragma once

#include <actorflow/dataset.hpp>
#include <actorflow/graph.hpp>

namespace actorflow {

struct InputOptions {
  /// The elements that are read ahead. Reading goes on when half of them have been taken.
  int64_t capacity = 4;
  /// For parsing and `map`. 0 is the runtime's thread budget.
  int threads = 0;
};

/// A dataset that steps read inside the graph. From the first step that needs it, the session reads
/// it into a queue actor, with the session's seed. A step that is cancelled gives its element back.
/// Checkpoints hold the position of the first element that no step has used, and no elements.
class Input {
 public:
  Input() = default;
  Input(Graph graph, std::string_view name, const Dataset& dataset,
        const InputOptions& options = {});
  /// A graph's file holds no dataset. This gives one to the input of this name in a loaded graph,
  ///  before a step needs it.
  static Input bind(const Graph& graph, std::string_view name, const Dataset& dataset);

  const Output& handle() const { return handle_; }

  /// The next element. Fails with `out_of_range` at the end, and with the dataset's error at one.
  Outputs next() const;
  /// Goes back to the start of the same sequence. It also clears an error, such as that a restored
  /// position is of other files.
  Operation restart() const;

 private:
  Output handle_;
};

}  // namespace actorflow
