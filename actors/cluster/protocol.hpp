// What the processes of a cluster say to each other. The process that opens a session is its
// master; each task, the master's own too, hosts a part of it.
#pragma once

#include <actorflow/cluster.hpp>

#include "ops/placement/partition.hpp"
#include "schema/wire_message.hpp"
#include "storage/checkpoint_parts.hpp"

namespace actorflow {

struct PartsInUse;

/// The first number of each but `reply` and `failure` is its session's, or 0. A request and its
/// answer end with the request's own number.
enum class Verb : uint16_t {
  // Notices, which have no answer and are handled on the network's thread.

  /// Master to task: plan, step, the oldest step in flight, `RunFlags`, random step; the feeds.
  run = 1,
  /// Task to task: step, then device, channel and iteration for each tensor.
  tensors = 2,
  /// Task to master: step, device, `DoneFlags`; the fetches. The fields may hold an error.
  done = 3,
  /// Master to task: step, device, `AbortFlags`. The fields hold an error.
  abort = 4,
  /// Task to master: step, and the task that it has lost. The fields hold the error.
  trouble = 5,
  /// Master to task: plan.
  forget = 6,
  /// Task to master: the cluster is being stopped.
  stopping = 7,
  /// Task to chief: the fields "task" and "address".
  announce = 8,

  reply = 50,
  failure = 51,

  // Requests, which may block. `HostedSession` and `ClusterState` tell their fields.

  status = 100,
  stop = 101,
  open = 102,
  close = 103,
  begin = 104,
  declare = 105,
  enroll = 106,
  greet = 107,
  input_stats = 108,
  load_part = 109,
  release = 110,
  snapshot = 111,
  save_part = 112,
  await_part = 113,
  keep_parts = 114,

  /// From a console, of the task itself. See `inspect`.
  inspect = 120,
  /// From a shell, for the console of whatever job the task is in.
  console = 121,

  claim = 130,
  bequeath = 131,
  bookmarks = 132,

  // `HostedCopies` tells the fields of these. The last four go from task to task.

  find_copy = 140,
  send_copy = 141,
  offer_files = 142,
  begin_file = 143,
  store_piece = 144,
  finish_file = 145,
};

enum RunFlags : uint64_t { run_measures = 1, run_has_random_step = 2 };
enum AbortFlags : uint64_t {
  /// The arbiter has committed, and so the piece must.
  abort_must_commit = 1,
  /// It stops even once it has committed, since what follows may never end.
  abort_is_final = 2,
};
enum DoneFlags : uint64_t { done_passed_commit = 1, done_counts_as_step = 2 };

inline Verb verb_of(const WireMessage& message) { return static_cast<Verb>(message.kind); }
inline WireMessage message_of(Verb verb, std::vector<uint64_t> numbers, Attrs fields = {}) {
  return {static_cast<uint16_t>(verb), std::move(numbers), {}, std::move(fields)};
}

/// Without its task.
WireMessage status_answer(const TaskStatus& status);
TaskStatus status_in(const WireMessage& answer);

void put_error(Attrs& fields, const Error& error);
std::optional<Error> error_in(const Attrs& fields);

/// Only its tensors.
void put_checkpoint(WireMessage& message, Checkpoint checkpoint);
Checkpoint take_checkpoint(WireMessage& message);

void put_part(Attrs& fields, const PartEntry& part);
PartEntry part_in(const Attrs& fields);

void put_parts_in_use(Attrs& fields, const PartsInUse& in_use);
PartsInUse parts_in_use_in(const Attrs& fields);

/// A message holds one piece for each of its task's devices that has any.
void put_pieces(Attrs& fields, const std::vector<const GraphPiece*>& pieces);
std::vector<GraphPiece> pieces_in(const Attrs& fields);

using Measurements = std::map<std::string, CostModel::Measurement>;
void put_measurements(Attrs& fields, const Measurements& measurements);
Measurements measurements_in(const Attrs& fields);

}  // namespace actorflow
