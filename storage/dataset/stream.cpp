#include "storage/dataset/stream.hpp"

#include <actorflow/random_stream.hpp>

#include "schema/fail.hpp"

namespace actorflow {

InputStats InputCounters::read() const {
  return {records, bytes_read, skipped, static_cast<double>(wait_nanoseconds) / 1e9};
}

void InputCounters::add_wait(std::chrono::steady_clock::duration time) {
  wait_nanoseconds += std::chrono::nanoseconds{time}.count();
}

StreamContext StreamContext::in_pass(int64_t pass) const {
  StreamContext inner = *this;
  const auto mixed = RandomStream{epoch}.block(pass);
  inner.epoch = uint64_t{mixed[0]} << 32 | mixed[1];
  return inner;
}

StreamContext StreamContext::in_common() const {
  StreamContext common = *this;
  if (replica) common.seed = 0;
  common.replica.reset();
  return common;
}

void throw_if_stopped(const std::stop_token& stop) {
  if (stop.stop_requested()) fail(ErrorCode::cancelled, "reading was cancelled");
}

int64_t PositionReader::take() {
  if (rest_.empty()) return 0;
  const int64_t number = rest_.front();
  rest_ = rest_.subspan(1);
  return number;
}

PositionReader PositionReader::take_nested() {
  const auto size = static_cast<size_t>(take());
  if (size > rest_.size()) fail(ErrorCode::data_loss, "the input position is damaged");
  const PositionReader nested{rest_.first(size)};
  rest_ = rest_.subspan(size);
  return nested;
}

void save_nested(const InputPosition& nested, InputPosition& position) {
  position.push_back(std::ssize(nested));
  position.insert(position.end(), nested.begin(), nested.end());
}

InputPosition Stream::position() const {
  InputPosition position;
  save(position);
  return position;
}

std::vector<Rows> Stream::next_exactly(int64_t count) {
  std::vector<Rows> parts;
  while (count > 0) {
    Rows rows = next(std::min<int64_t>(count, INT32_MAX));
    if (rows.count == 0) break;
    count -= rows.count;
    parts.push_back(std::move(rows));
  }
  return parts;
}

void Stream::discard(int64_t count) {
  while (count > 0) {
    const int64_t given = next(std::min(count, many_rows)).count;
    if (given == 0) return;
    count -= given;
  }
}

}  // namespace actorflow
