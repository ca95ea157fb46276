#include "actors/network/outbox.hpp"

#include "actors/network/byte_stream.hpp"

namespace actorflow {
namespace {

constexpr size_t most_copied_piece = size_t{2} << 10;
constexpr size_t most_copied_bytes = size_t{64} << 10;
constexpr size_t most_pieces = 256;

}  // namespace

void Outbox::push(FrameEncoder frame) { bytes_ += frames_.emplace_back(std::move(frame)).size(); }

std::span<const iovec> Outbox::batch() {
  if (batch_.empty()) gather();
  return std::span{batch_}.subspan(batch_written_);
}

void Outbox::gather() {
  // The batch points into the copies, which therefore must not move.
  copies_.reserve(most_copied_bytes);
  size_t room = ByteStream::bytes_per_turn;
  while (room > 0 && gathered_frames_ < frames_.size()) {
    FrameEncoder& frame = frames_[gathered_frames_];
    if (piece_.empty()) piece_ = frame.next();
    const size_t size = std::min(piece_.size(), room);
    if (size > 0 && !add_piece(size)) return;
    room -= size;
    if (piece_.empty() && frame.is_done()) ++gathered_frames_;
  }
}

bool Outbox::add_piece(size_t size) {
  const bool is_copied = size <= most_copied_piece;
  if (batch_.size() == most_pieces || (is_copied && copies_.size() + size > most_copied_bytes)) {
    return false;
  }
  char* start = const_cast<char*>(piece_.data());
  if (is_copied) start = &*copies_.insert(copies_.end(), start, start + size);
  if (!batch_.empty() &&
      static_cast<char*>(batch_.back().iov_base) + batch_.back().iov_len == start) {
    batch_.back().iov_len += size;
  } else {
    batch_.push_back({start, size});
  }
  piece_.remove_prefix(size);
  return true;
}

void Outbox::written(size_t size) {
  bytes_ -= size;
  while (size > 0) {
    iovec& piece = batch_[batch_written_];
    const size_t taken = std::min(size, piece.iov_len);
    piece = {static_cast<char*>(piece.iov_base) + taken, piece.iov_len - taken};
    size -= taken;
    if (piece.iov_len == 0) ++batch_written_;
  }
  if (batch_written_ < batch_.size()) return;
  for (; gathered_frames_ > 0; --gathered_frames_) frames_.pop_front();
  batch_.clear();
  batch_written_ = 0;
  copies_.clear();
}

void Outbox::clear() { *this = {}; }

}  // namespace actorflow
