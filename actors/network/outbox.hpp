#pragma once

#include <sys/uio.h>

#include <deque>

#include "schema/wire_frames.hpp"

namespace actorflow {

/// The frames that a link has yet to write. It offers them in batches, in which small pieces are
/// copied together and large ones stay where they are.
class Outbox {
 public:
  void push(FrameEncoder frame);
  size_t bytes() const { return bytes_; }

  /// The next bytes. Requires that there are some.
  std::span<const iovec> batch();
  /// Drops the first `size` bytes of the batch.
  void written(size_t size);
  void clear();

 private:
  void gather();
  /// Takes from the front of `piece_`. False if the batch is full.
  bool add_piece(size_t size);

  std::deque<FrameEncoder> frames_;
  size_t bytes_ = 0;
  /// The frames at the front whose last byte is in the batch.
  size_t gathered_frames_ = 0;
  /// What is left of the last piece that a frame gave.
  std::string_view piece_;
  std::vector<iovec> batch_;
  size_t batch_written_ = 0;
  std::vector<char> copies_;
};

}  // namespace actorflow
