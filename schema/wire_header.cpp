#include "schema/wire_header.hpp"

#include <capnp/message.h>
#include <capnp/serialize.h>
#include <kj/io.h>

#include <cstring>

#include "schema/capnp_values.hpp"
#include "schema/fail.hpp"
#include "schema/memory.hpp"
#include "schema/network.capnp.h"

namespace actorflow {
namespace {

using namespace capnp_values;

struct HelloPrefix {
  std::array<char, protocol_magic.size()> magic;
  uint32_t version;
  uint32_t size;
};

constexpr size_t most_hello_bytes = 512;
constexpr size_t least_bulk_text = size_t{64} << 10;
constexpr size_t length_size = sizeof(uint64_t);

/// `message`, behind room for a prefix.
std::string flatten(capnp::MessageBuilder& message, size_t prefix_size) {
  const size_t size = capnp::computeSerializedSizeInWords(message) * sizeof(capnp::word);
  require(size <= most_header_bytes, "its numbers and fields take {} bytes", size);
  std::string bytes(prefix_size + size, '\0');
  kj::ArrayOutputStream stream{{reinterpret_cast<kj::byte*>(bytes.data() + prefix_size), size}};
  capnp::writeMessage(stream, message);
  return bytes;
}

template <class Root, class Decode>
auto parse(std::string_view bytes, ErrorCode code, std::string_view what, const Decode& decode) {
  const kj::ArrayPtr<const capnp::word> words{reinterpret_cast<const capnp::word*>(bytes.data()),
                                              bytes.size() / sizeof(capnp::word)};
  try {
    require(words.size() > 0 && bytes.size() % sizeof(capnp::word) == 0, "it has {} bytes",
            bytes.size());
    // The limit keeps a few bytes from standing for a long list.
    capnp::FlatArrayMessageReader reader{words, {.traversalLimitInWords = 4 * words.size() + 64}};
    return decode(reader.getRoot<Root>());
  } catch (const kj::Exception& exception) {
    fail(code, "it sent a malformed {}: {}", what, exception.getDescription().cStr());
  } catch (const Error& error) {
    fail(code, "it sent a malformed {}: {}", what, error.what());
  }
}

void require_portable(DType dtype) {
  require(dtype != DType::variant && dtype != DType::resource, "a {} cannot leave its process",
          dtype);
}

bool is_bulk(const Attr& value) {
  const auto* text = std::get_if<std::string>(&value);
  return text != nullptr ? text->size() >= least_bulk_text : std::holds_alternative<Tensor>(value);
}

void add_payload(wire::Payload::Builder out, DType dtype, const Shape& shape, PayloadView view,
                 EncodedHeader& header) {
  size_t size = view.bytes.size();
  for (const std::string& text : view.strings) size += length_size + text.size();
  out.setDtype(static_cast<uint8_t>(dtype));
  write_shape(out.initShape(), shape);
  out.setSize(size);
  header.frame_size += size;
  if (size > 0) header.payloads.push_back(view);
}

void add_tensor(wire::Payload::Builder out, const Tensor& tensor, EncodedHeader& header) {
  if (!tensor.has_value()) return;
  require_portable(tensor.dtype());
  PayloadView view;
  if (tensor.dtype() == DType::string) {
    view.strings = tensor.values<std::string>();
  } else {
    view.bytes = {static_cast<const char*>(tensor.data()), tensor.byte_size()};
  }
  add_payload(out, tensor.dtype(), tensor.shape(), view, header);
}

void write_message(wire::Message::Builder out, const WireMessage& message, EncodedHeader& header) {
  unsigned bulk_count = 0;
  for (const auto& field : message.fields) bulk_count += is_bulk(field.second) ? 1 : 0;
  out.setKind(message.kind);
  out.setNumbers({message.numbers.data(), message.numbers.size()});
  auto payloads = out.initPayloads(message.tensors.size() + bulk_count);
  header.payloads.reserve(payloads.size());
  unsigned next = 0;
  for (const Tensor& tensor : message.tensors) add_tensor(payloads[next++], tensor, header);
  if (message.fields.begin() == message.fields.end()) return;

  auto fields = out.initFields(count(message.fields) - bulk_count);
  auto bulk_fields = out.initBulkFields(bulk_count);
  unsigned next_field = 0;
  for (const auto& field : message.fields) {
    if (!is_bulk(field.second)) {
      write_attr(fields[next_field++], field);
      continue;
    }
    auto bulk = bulk_fields[next - message.tensors.size()];
    bulk.setName(field.first);
    if (const auto* text = std::get_if<std::string>(&field.second)) {
      bulk.setIsText(true);
      add_payload(payloads[next++], DType::string, {}, {.strings = {text, 1}}, header);
    } else {
      add_tensor(payloads[next++], std::get<Tensor>(field.second), header);
    }
  }
}

WirePayload read_payload(wire::Payload::Reader in) {
  const size_t size = in.getSize();
  if (in.getDtype() == 0) {
    require(size == 0, "a tensor with no value has {} bytes", size);
    return {};
  }
  const TensorType type{dtype_from_number(in.getDtype()), read_shape(in.getShape())};
  require_portable(type.dtype);
  const size_t in_memory = byte_size_of(type.dtype, type.shape);
  const bool fits = type.dtype == DType::string && in_memory > 0
                        ? in_memory / sizeof(std::string) <= size / length_size
                        : in_memory == size;
  require(fits, "{} bytes do not make a {} {} tensor", size, type.dtype, type.shape);
  return {type, size};
}

WireHeader read_message(wire::Message::Reader in) {
  WireHeader header{{in.getKind()}};
  const auto numbers = in.getNumbers();
  header.message.numbers.reserve(numbers.size());
  for (const uint64_t number : numbers) header.message.numbers.push_back(number);
  header.message.fields = read_attrs(in.getFields());
  const auto payloads = in.getPayloads();
  header.payloads.reserve(payloads.size());
  for (const auto payload : payloads) header.payloads.push_back(read_payload(payload));

  const auto bulk_fields = in.getBulkFields();
  require(bulk_fields.size() <= payloads.size(), "a field has no value");
  size_t next = payloads.size() - bulk_fields.size();
  for (const auto field : bulk_fields) {
    const bool is_scalar_string = header.payloads[next++].type == TensorType{DType::string, {}};
    require(is_scalar_string || !field.getIsText(), "a text field holds no text");
    header.bulk_fields.push_back({field.getName(), field.getIsText()});
  }
  return header;
}

}  // namespace

std::string encode_hello(const WireHello& hello, uint32_t version) {
  capnp::MallocMessageBuilder message{8};
  auto out = message.initRoot<wire::Hello>();
  out.setPeerTimeoutMillis(hello.peer_timeout.count());
  out.setUsesTls(hello.uses_tls);
  std::string bytes = flatten(message, sizeof(HelloPrefix));
  HelloPrefix prefix{{}, version, static_cast<uint32_t>(bytes.size() - sizeof prefix)};
  protocol_magic.copy(prefix.magic.data(), prefix.magic.size());
  std::memcpy(bytes.data(), &prefix, sizeof prefix);
  return bytes;
}

bool HelloReader::fill(size_t size, std::string_view& bytes) {
  const std::string_view taken = bytes.substr(0, size - std::min(size, gathered_.size()));
  gathered_ += taken;
  bytes.remove_prefix(taken.size());
  return gathered_.size() >= size;
}

std::optional<WireHello> HelloReader::read(std::string_view& bytes) {
  constexpr ErrorCode refused = ErrorCode::failed_precondition;
  const bool has_prefix = fill(sizeof(HelloPrefix), bytes);
  if (!protocol_magic.starts_with(std::string_view{gathered_}.substr(0, protocol_magic.size()))) {
    fail(refused, "it does not speak actorflow's protocol");
  }
  if (!has_prefix) return std::nullopt;
  HelloPrefix prefix{};
  std::memcpy(&prefix, gathered_.data(), sizeof prefix);
  if (prefix.version != protocol_version) {
    fail(refused,
         "it speaks protocol version {}, and this process version {}: run one release of "
         "actorflow on every task",
         prefix.version, protocol_version);
  }
  if (prefix.size > most_hello_bytes) fail(refused, "it declared a hello of {} bytes", prefix.size);
  if (!fill(sizeof prefix + prefix.size, bytes)) return std::nullopt;
  const std::string_view body = std::string_view{gathered_}.substr(sizeof prefix);
  return parse<wire::Hello>(body, refused, "hello", [](wire::Hello::Reader in) {
    const uint64_t timeout = std::min<uint64_t>(in.getPeerTimeoutMillis(), INT64_MAX);
    return WireHello{std::chrono::milliseconds{timeout}, in.getUsesTls()};
  });
}

EncodedHeader encode_header(const WireMessage& message) {
  // Room for the messages of a step, which then cost the builder no allocation.
  std::array<capnp::word, 128> scratch{};
  capnp::MallocMessageBuilder builder{kj::arrayPtr(scratch.data(), scratch.size())};
  EncodedHeader header;
  try {
    write_message(builder.initRoot<wire::Message>(), message, header);
  } catch (const kj::Exception& exception) {
    fail(ErrorCode::invalid_argument, "a field is too large: {}",
         exception.getDescription().cStr());
  }
  header.bytes = flatten(builder, length_size);
  const uint64_t size = header.bytes.size() - length_size;
  std::memcpy(header.bytes.data(), &size, length_size);
  header.frame_size += header.bytes.size();
  return header;
}

WireHeader decode_header(std::string_view bytes) {
  return parse<wire::Message>(bytes, ErrorCode::data_loss, "message", read_message);
}

}  // namespace actorflow
