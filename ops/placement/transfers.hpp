// The ops and attributes that only the partitioner writes.
#pragma once

#include <string_view>

namespace actorflow::transfer {

/// Sends its input, dead or alive. With none it is a signal, which arrives as a dead tensor.
inline constexpr const char* send = "_Send";
inline constexpr const char* receive = "_Recv";
/// An update that changes nothing, so that a piece has a commit to wait in.
inline constexpr const char* commit = "_Commit";

inline bool is_op(std::string_view op) { return op == send || op == receive || op == commit; }

/// What a `_Send` shares with its `_Recv`, and with no other node of the step.
inline constexpr const char* channel = "_channel";
/// On a `_Send`: the index of a device.
inline constexpr const char* destination = "_destination";
/// On a `_Recv`: likewise.
inline constexpr const char* source = "_source";
/// On a `_Send`: its tensor makes a lasting change somewhere before the step commits.
inline constexpr const char* spends = "_spends";
/// The `_Recv`s that have the same number here are sent at once, and so are awaited as one.
inline constexpr const char* bundle = "_bundle";
/// On a `_Recv` or a loop's `Exit`: it depends on an update in another piece.
inline constexpr const char* follows_commit = "_follows_commit";

/// Smaller tensors travel together, and each larger one alone.
inline constexpr size_t large_bytes = size_t{1} << 20;

}  // namespace actorflow::transfer
