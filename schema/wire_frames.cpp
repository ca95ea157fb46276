#include "schema/wire_frames.hpp"

#include <cstring>

#include "schema/fail.hpp"
#include "schema/memory.hpp"

namespace actorflow {
namespace {

/// A header up to this size is always allowed, and its buffer is kept for the next.
constexpr size_t small_header = size_t{64} << 10;

std::string_view take(std::string_view& bytes, size_t most) {
  const std::string_view taken = bytes.substr(0, most);
  bytes.remove_prefix(taken.size());
  return taken;
}

void require_intact(bool condition, std::string_view fault) {
  if (!condition) fail(ErrorCode::data_loss, "it sent a malformed message: {}", fault);
}

}  // namespace

FrameEncoder::FrameEncoder(WireMessage message)
    : message_{std::move(message)}, header_{encode_header(message_)} {}

FrameEncoder::FrameEncoder(std::string bytes) : header_{std::move(bytes)} {
  header_.frame_size = header_.bytes.size();
}

std::string_view FrameEncoder::next() {
  const std::string_view piece = given_ == 0 ? header_.bytes : next_of_payload();
  given_ += piece.size();
  return piece;
}

std::string_view FrameEncoder::next_of_payload() {
  PayloadView& payload = header_.payloads[payload_];
  if (payload.strings.empty()) {
    ++payload_;
    return payload.bytes;
  }
  const std::string& text = payload.strings.front();
  if (!length_) {
    return {reinterpret_cast<const char*>(&length_.emplace(text.size())), sizeof(uint64_t)};
  }
  length_.reset();
  payload.strings = payload.strings.subspan(1);
  if (payload.strings.empty()) ++payload_;
  return text;
}

std::optional<WireMessage> FrameReader::read(std::string_view& bytes) {
  std::optional<WireMessage> message;
  while (!message && !bytes.empty()) {
    if (!header_) {
      message = read_header(bytes);
    } else if (destination_.empty()) {
      message = read_strings(bytes);
    } else {
      const std::string_view piece = take(bytes, destination_.size());
      message = advance(piece.copy(destination_.data(), piece.size()));
    }
  }
  return message;
}

std::optional<WireMessage> FrameReader::advance(size_t size) {
  if (header_->message.tensors.back().dtype() == DType::boolean) {
    unsigned char bits = 0;
    for (const char byte : destination_.first(size)) bits |= byte;
    require_intact(bits <= 1, "a bool is neither 0 nor 1");
  }
  destination_ = destination_.subspan(size);
  return destination_.empty() ? start_next_payload() : std::nullopt;
}

std::optional<uint64_t> FrameReader::read_length(std::string_view& bytes) {
  const std::string_view piece = take(bytes, sizeof length_ - length_filled_);
  length_filled_ += piece.copy(reinterpret_cast<char*>(&length_) + length_filled_, piece.size());
  if (length_filled_ < sizeof length_) return std::nullopt;
  length_filled_ = 0;
  return length_;
}

std::optional<WireMessage> FrameReader::read_header(std::string_view& bytes) {
  if (header_missing_ == 0) {
    header_missing_ = read_length(bytes).value_or(0);
    if (header_missing_ > std::clamp(most_bytes_, small_header, most_header_bytes)) {
      fail(ErrorCode::resource_exhausted, "it declared a header of {} bytes", header_missing_);
    }
    return std::nullopt;
  }
  const std::string_view piece = take(bytes, header_missing_);
  header_bytes_ += piece;
  header_missing_ -= piece.size();
  if (header_missing_ > 0) return std::nullopt;
  header_ = decode_header(header_bytes_);
  header_bytes_.clear();
  if (header_bytes_.capacity() > small_header) header_bytes_.shrink_to_fit();
  check_size();
  header_->message.tensors.reserve(header_->payloads.size());
  return start_next_payload();
}

void FrameReader::check_size() const {
  const size_t most = std::min(most_bytes_, available_memory());
  size_t left = most;
  for (const WirePayload& payload : header_->payloads) {
    if (!payload.type) continue;
    const size_t size =
        std::max(payload.size, byte_size_of(payload.type->dtype, payload.type->shape));
    if (size > left) {
      fail(ErrorCode::resource_exhausted,
           "it sent a message whose tensors take more than the {} bytes allowed, with a {} {} "
           "among them",
           most, payload.type->dtype, payload.type->shape);
    }
    left -= size;
  }
}

std::optional<WireMessage> FrameReader::start_next_payload() {
  Tensors& tensors = header_->message.tensors;
  while (tensors.size() < header_->payloads.size()) {
    const WirePayload& payload = header_->payloads[tensors.size()];
    Tensor& tensor = tensors.emplace_back();
    if (!payload.type) continue;
    if (payload.type->dtype == DType::string && payload.size > 0) {
      strings_missing_ = payload.size;
      return std::nullopt;
    }
    tensor = Tensor::uninitialized(payload.type->dtype, payload.type->shape, allocator_);
    destination_ = {static_cast<char*>(tensor.mutable_data()), payload.size};
    if (payload.size > 0) return std::nullopt;
  }
  return finish();
}

std::optional<WireMessage> FrameReader::read_strings(std::string_view& bytes) {
  constexpr std::string_view fault = "the lengths of its strings do not add up";
  if (text_missing_ > 0) {
    const std::string_view piece = take(bytes, text_missing_);
    strings_.back() += piece;
    text_missing_ -= piece.size();
  } else {
    const std::optional<uint64_t> length = read_length(bytes);
    if (!length) return std::nullopt;
    require_intact(*length <= strings_missing_ - sizeof(uint64_t), fault);
    strings_missing_ -= sizeof(uint64_t) + *length;
    text_missing_ = *length;
    strings_.emplace_back().reserve(*length);
  }
  if (text_missing_ > 0) return std::nullopt;

  Tensors& tensors = header_->message.tensors;
  const Shape& shape = header_->payloads[tensors.size() - 1].type->shape;
  const bool is_whole = std::ssize(strings_) == shape.element_count();
  require_intact(is_whole ? strings_missing_ == 0 : strings_missing_ >= sizeof(uint64_t), fault);
  if (!is_whole) return std::nullopt;
  tensors.back() = Tensor{DType::string, shape};
  std::move(strings_.begin(), strings_.end(), tensors.back().mutable_values<std::string>().begin());
  strings_ = std::vector<std::string>{};
  return start_next_payload();
}

WireMessage FrameReader::finish() {
  WireMessage message = std::move(header_->message);
  const size_t tensor_count = message.tensors.size() - header_->bulk_fields.size();
  size_t next = tensor_count;
  for (const BulkField& field : header_->bulk_fields) {
    Tensor& value = message.tensors[next++];
    message.fields.set(field.name, field.is_text
                                       ? Attr{std::move(value.mutable_values<std::string>()[0])}
                                       : Attr{std::move(value)});
  }
  message.tensors.resize(tensor_count);
  header_.reset();
  return message;
}

}  // namespace actorflow
