#include <sys/mman.h>

#include <cstring>
#include <random>

#include "schema/memory.hpp"
#include "tests/support/network_peers.hpp"

namespace actorflow::test {
namespace {

std::vector<WireMessage> read_frames(std::string_view bytes, size_t piece_size = SIZE_MAX,
                                     size_t most_bytes = SIZE_MAX) {
  FrameReader reader{nullptr, most_bytes};
  std::vector<WireMessage> messages;
  while (!bytes.empty()) {
    std::string_view piece = bytes.substr(0, piece_size);
    bytes.remove_prefix(piece.size());
    while (!piece.empty()) {
      if (auto message = reader.read(piece)) messages.push_back(std::move(*message));
    }
  }
  return messages;
}

std::string word(uint64_t value) { return {reinterpret_cast<const char*>(&value), sizeof value}; }

/// The frame of one tensor, with the only word that is `from` made `to`.
std::string altered(const Tensor& tensor, uint64_t from, uint64_t to) {
  std::string bytes = frame_bytes({.tensors = {tensor}});
  std::vector<size_t> places;
  for (size_t place = 8; place < bytes.size(); place += 8) {
    if (bytes.compare(place, 8, word(from)) == 0) places.push_back(place);
  }
  REQUIRE(places.size() == 1);
  return bytes.replace(places[0], 8, word(to));
}

Error refusal_of(const std::string& bytes, size_t most_bytes = SIZE_MAX) {
  return error_of([&] { read_frames(bytes, SIZE_MAX, most_bytes); });
}

TEST_CASE("frames are read the same however their bytes are cut", "[network]") {
  WireMessage varied = varied_message();
  varied.fields.set("long text", std::string(70'000, 'x'));
  const std::string bytes = word(0) + frame_bytes(varied) + word(0) + word(0) + frame_bytes({}) +
                            frame_bytes({.tensors = {Tensor::scalar<std::string>("")}});
  const auto messages = read_frames(bytes, GENERATE(as<size_t>{}, 1, 3, 8, 1000, SIZE_MAX));
  REQUIRE(messages.size() == 3);
  CHECK(same_message(messages[0], varied));
  CHECK(same_message(messages[1], {}));
  CHECK(messages[2].tensors == Tensors{Tensor::scalar<std::string>("")});
}

TEST_CASE("a frame's large pieces are the message's own memory", "[network]") {
  const Tensor numbers = random_tensor({1000});
  const Tensor text = Tensor::scalar(std::string(5000, 'x'));
  FrameEncoder frame{WireMessage{.tensors = {text}, .fields = {{"numbers", numbers}}}};
  CHECK(frame.next().size() < 300);
  CHECK(frame.next() == word(5000));
  CHECK(static_cast<const void*>(frame.next().data()) == text.values<std::string>()[0].data());
  CHECK(static_cast<const void*>(frame.next().data()) == numbers.data());
  CHECK(frame.is_done());
}

TEST_CASE("a frame's sizes hold beyond 4 GB", "[network]") {
  constexpr size_t size = (size_t{1} << 32) + 24;
  if (available_memory() < size) {
    WARN("test skipped: there is too little memory");
    return;
  }
  // Neither side touches the memory.
  struct Untouched final : detail::Allocator {
    detail::Buffer* allocate(size_t bytes) override {
      asked = bytes;
      auto* buffer = new detail::Buffer;
      buffer->data = memory;
      return buffer;
    }
    ~Untouched() { munmap(memory, size); }
    void* memory = mmap(nullptr, size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    size_t asked = 0;
  } allocator;
  FrameEncoder frame{
      WireMessage{.tensors = {Tensor::borrow(DType::uint8, {size}, allocator.memory)}}};
  std::string_view header = frame.next();
  CHECK(frame.size() == header.size() + size);
  CHECK(frame.next().size() == size);

  FrameReader reader{&allocator, SIZE_MAX};
  CHECK(!reader.read(header));
  CHECK(allocator.asked == size);
  CHECK(!reader.advance(size - 1));
  CHECK(reader.destination().size() == 1);
  CHECK(reader.advance(1).value().tensors.at(0).shape() == Shape{size});
}

TEST_CASE("a malformed frame is refused", "[network]") {
  const auto is_refused = [](const std::string& bytes, const std::string& part) {
    const Error error = refusal_of(bytes);
    CHECK(error.code() == ErrorCode::data_loss);
    CHECK_THAT(error.what(), Contains(part));
  };
  // Its dtype is 3, its shape [11] and its size 44.
  const Tensor numbers{DType::int32, {11}};
  is_refused(altered(numbers, 3, static_cast<int>(DType::resource)), "a resource cannot leave");
  is_refused(altered(numbers, 3, static_cast<int>(DType::variant)), "a variant cannot leave");
  is_refused(altered(numbers, 3, 99), "no dtype number 99");
  is_refused(altered(numbers, 3, 0), "no value has 44 bytes");
  is_refused(altered(numbers, 3, static_cast<int>(DType::string)), "do not make a string [11]");
  is_refused(altered(numbers, 44, 40), "40 bytes do not make a int32 [11]");
  for (const int64_t size : {int64_t{-1}, int64_t{-7}, INT64_MAX, (int64_t{1} << 62) + 11}) {
    is_refused(altered(numbers, 11, size), "malformed");
  }
  is_refused(word(3) + "abc", "it has 3 bytes");
  is_refused(word(16) + std::string(16, '\xff'), "malformed");

  std::string flags = frame_bytes({.tensors = {Tensor{DType::boolean, {5}}}});
  flags.back() = 2;
  is_refused(flags, "neither 0 nor 1");
  const Tensor texts = Tensor::of<std::string>({std::string(24, 'x'), ""});
  for (const uint64_t length : {uint64_t{25}, uint64_t{16}, uint64_t{32}, UINT64_MAX}) {
    is_refused(altered(texts, 24, length), "strings do not add up");
  }
}

TEST_CASE("a frame that is too large is refused by its header", "[network]") {
  CHECK_THAT(refusal_of(word(UINT64_MAX)).what(), Contains("declared a header of"));
  CHECK(refusal_of(word(1 << 20), 1000).code() == ErrorCode::resource_exhausted);

  const Tensor half{DType::uint8, {500}};
  CHECK(read_frames(frame_bytes({.tensors = {half, half}}), SIZE_MAX, 1000).size() == 1);
  for (const WireMessage& message : {WireMessage{.tensors = {half, half}},
                                     WireMessage{.tensors = {half}, .fields = {{"a", half}}},
                                     WireMessage{.tensors = {Tensor{DType::string, {100}}}}}) {
    const Error error = refusal_of(std::string{FrameEncoder{message}.next()}, 999);
    CHECK(error.code() == ErrorCode::resource_exhausted);
    CHECK_THAT(error.what(), Contains("999 bytes allowed"));
  }
}

std::string mutated(std::string bytes, std::mt19937_64& random) {
  static const std::array<uint64_t, 8> edges{0,          1,          8,         255,
                                             UINT32_MAX, 1ULL << 32, INT64_MAX, UINT64_MAX};
  for (int changes = 1 + random() % 3; changes > 0 && !bytes.empty(); --changes) {
    const size_t place = random() % bytes.size();
    switch (random() % 8) {
      case 0:
        bytes.erase(place, 1 + random() % 16);
        break;
      case 1:
        bytes.insert(place, bytes.substr(random() % bytes.size(), 8));
        break;
      case 2:
      case 3:
        bytes.replace(place / 8 * 8, 8, word(edges[random() % edges.size()]));
        break;
      default:
        bytes[place] ^= 1 << random() % 8;
    }
  }
  return bytes;
}

TEST_CASE("a mutated frame is refused, or is a message that can be sent on", "[network]") {
  const std::string frame = frame_bytes(varied_message());
  const std::string hello = encode_hello({30s});
  std::mt19937_64 random{Catch::rngSeed() + 1};
  int refused = 0;
  int accepted = 0;
  for (int round = 0; round < 10'000; ++round) {
    try {
      for (const WireMessage& message :
           read_frames(mutated(frame, random), 1 + random() % 500, 1 << 20)) {
        const std::string again = frame_bytes(message);
        if (frame_bytes(read_frames(again).at(0)) != again) FAIL("round " << round);
        ++accepted;
      }
    } catch (const Error& error) {
      if (error.code() != ErrorCode::data_loss && error.code() != ErrorCode::resource_exhausted) {
        FAIL("round " << round << ": " << error.what());
      }
      ++refused;
    }
    try {
      const std::string bytes = mutated(hello, random);
      std::string_view view = bytes;
      HelloReader{}.read(view);
    } catch (const Error& error) {
      if (error.code() != ErrorCode::failed_precondition) FAIL(error.what());
    }
  }
  CHECK(refused > 1000);
  CHECK(accepted > 1000);
}

}  // namespace
}  // namespace actorflow::test
