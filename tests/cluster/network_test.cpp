#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <future>
#include <set>
#include <thread>

#include "kernels/buffer_pool.hpp"
#include "schema/variant.hpp"
#include "tests/support/network_peers.hpp"

namespace actorflow::test {
namespace {

/// Two peers and a link, plain or with TLS.
struct Pair {
  explicit Pair(bool tls) : options{secured(tls)} {}

  NetworkOptions secured(bool tls) const {
    if (!tls) return {};
    make_certificates(scratch / "keys");
    return {.security = {scratch / "keys"}};
  }

  Scratch scratch;
  NetworkOptions options;
  RecordingPeer server{options};
  RecordingPeer client{options};
  std::shared_ptr<Link> link = client.connect(server.address);
};

/// The server's link to a peer that reads nothing.
std::shared_ptr<Link> link_to(const RawPeer& peer, const RecordingPeer& server) {
  peer.greet();
  peer.write(frame_bytes({}));
  return server.links.at(0);
}

/// Holds a port at which connections are refused, until a network listens on it.
BoundSocket bind_without_listening() {
  SocketAddress address = resolve_address("127.0.0.1:0")[0];
  const int descriptor = socket(AF_INET, SOCK_STREAM, 0);
  REQUIRE(bind(descriptor, address.get(), address.size) == 0);
  REQUIRE(getsockname(descriptor, address.get(), &address.size) == 0);
  return {descriptor, address.to_string()};
}

std::set<int> open_descriptors() {
  std::set<int> descriptors;
  for (int descriptor = 0; descriptor < 1024; ++descriptor) {
    if (fcntl(descriptor, F_GETFD) >= 0) descriptors.insert(descriptor);
  }
  return descriptors;
}

TEST_CASE("every kind of tensor and field crosses a link bit for bit", "[network]") {
  Pair pair{GENERATE(false, true)};
  WireMessage message = varied_message();
  SECTION("small") {}
  SECTION("large") {
    message.tensors.push_back(random_tensor({700, 1001}));
    message.tensors.push_back(
        random_tensor({100'001}, 2, 0, 2).cast(DType::int8).cast(DType::boolean));
    message.tensors.push_back(Tensor::of(std::vector<std::string>(30'000, "word")));
    message.tensors.push_back(Tensor::of<std::string>({std::string(3'000'000, 'y'), "z"}));
    message.fields.set("graph",
                       std::string(20'000'000, 'g'));  // NOLINT(bugprone-string-constructor)
    message.fields.set("integers", std::vector<int64_t>(300'000, 7));
  }
  SECTION("thousands of tensors") {
    for (int i = 0; i < 5000; ++i) message.tensors.push_back(random_tensor({i % 7 * 100}, i));
  }
  message.kind = RecordingPeer::echo;
  pair.link->send(message);
  message.kind = 0;
  CHECK(same_message(pair.client.messages.at(0), message));
  CHECK(pair.client.network->sent().messages == 1);
  CHECK(pair.client.network->sent().bytes == frame_bytes(message).size());
}

TEST_CASE("a tensor of over 2 GB crosses a link", "[network]") {
  constexpr size_t size = (size_t{1} << 31) + 4099;
#ifdef __SANITIZE_THREAD__
  constexpr size_t memory_needed = SIZE_MAX;
#else
  constexpr size_t memory_needed = 2 * size;
#endif
  if (available_memory() < memory_needed) {
    WARN("test skipped: there is too little memory");
    return;
  }
  const std::shared_ptr<void> memory{
      mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0),
      [](void* start) { munmap(start, size); }};
  madvise(memory.get(), size, MADV_HUGEPAGE);
  auto* bytes = static_cast<uint8_t*>(memory.get());
  for (size_t place = 0; place < size; place += 200'000'033) bytes[place] = 1 + place % 251;
  bytes[size - 1] = 42;
  const WireMessage message{
      .tensors = {Tensor::borrow(DType::uint8, {size}, bytes, memory), Tensor::scalar(7)}};
  Pair pair{false};
  pair.link->send(message);
  CHECK(same_message(pair.server.messages.at(0), message));
}

TEST_CASE("each thread's messages arrive in order", "[network]") {
  Pair pair{GENERATE(false, true)};
  constexpr uint64_t threads = 4;
  constexpr uint64_t each = 500;
  const auto tensor_for = [](uint64_t number) {
    return Tensor::of(std::vector<uint64_t>(number % 100 == 0 ? 200'000 : number, number));
  };
  std::vector<std::jthread> senders;
  for (uint64_t thread = 0; thread < threads; ++thread) {
    senders.emplace_back([&, thread] {
      for (uint64_t i = 0; i < each; ++i) {
        pair.link->send({RecordingPeer::echo, {thread}, {tensor_for(i)}});
      }
    });
  }
  pair.client.messages.at(threads * each - 1);
  std::vector<uint64_t> next(threads);
  for (const WireMessage& message : pair.client.messages.all()) {
    REQUIRE(message.tensors.at(0) == tensor_for(next.at(message.numbers.at(0))++));
  }
}

TEST_CASE("tensors arrive in the allocator's memory, and within its limit", "[network]") {
  const auto pool = BufferPool::create(1 << 20);
  RecordingPeer server{{.allocator = pool}};
  RecordingPeer client;
  const auto link = client.connect(server.address);
  link->send({.tensors = {random_tensor({1000})}});
  server.messages.at(0);
  CHECK(pool->system_allocations() == 1);
  link->send({.tensors = {random_tensor({1 << 20})}});
  CHECK(server.closures.at(0).code() == ErrorCode::resource_exhausted);
}

TEST_CASE("a receiver that does not read holds its sender back", "[network]") {
  RecordingPeer server;
  const RawPeer peer{server.address};
  const auto link = link_to(peer, server);
  bool is_told_at_once = false;
  link->when_room([&] { is_told_at_once = true; });
  CHECK(is_told_at_once);

  const Tensor tensor{DType::uint8, {1 << 20}};
  const int count = GENERATE(200, 100'000);
  for (int i = 0; i < count; ++i) link->send({.tensors = {tensor}});
  const auto is_told = std::make_shared<std::atomic<bool>>(false);
  link->when_room([is_told] { *is_told = true; });
  CHECK(!link->has_room());
  CHECK(!*is_told);
  // So the backlog, of up to 100 GB, is references.
  CHECK(!tensor.is_exclusive());

  if (count == 200) {
    for (size_t left = server.network->sent().bytes; left > 0 && !*is_told;) {
      left -= std::min(left, peer.read_some().size());
    }
    CHECK(eventually([&] { return is_told->load(); }));
    CHECK(link->has_room());
    CHECK(link->is_open());
  } else {
    link->close();
    CHECK(eventually([&] { return is_told->load() && tensor.is_exclusive(); }));
    CHECK(server.closures.at(0).code() == ErrorCode::cancelled);
    // All that ever left the process.
    CHECK(peer.read_to_end().size() < size_t{100} << 20);
  }
}

TEST_CASE("a transfer that is under way holds up no other link", "[network]") {
  Pair pair{false};
  const WireMessage large{.tensors = {random_tensor({1 << 20})}};
  const std::string bytes = frame_bytes(large);
  const RawPeer peer{pair.server.address};
  peer.greet();
  peer.write(bytes.substr(0, bytes.size() / 2));
  CHECK(pair.client.is_echoed(*pair.link));
  peer.write(bytes.substr(bytes.size() / 2));
  CHECK(same_message(pair.server.messages.at(0), large));
}

TEST_CASE("closing delivers what was sent, and tells each side once", "[network]") {
  Pair pair{GENERATE(false, true)};
  for (uint64_t i = 0; i < 100; ++i) pair.link->send({1, {i}});
  SECTION("the link") {
    pair.link->close();
    pair.link->close();
  }
  SECTION("the network") { pair.client.network.reset(); }
  CHECK(!pair.link->is_open());
  pair.link->send({2});
  CHECK(pair.server.closures.at(0).code() == ErrorCode::unavailable);
  CHECK(pair.server.messages.size() == 100);
  CHECK(pair.client.closures.at(0).code() == ErrorCode::cancelled);

  pair.server.network.reset();
  pair.client.network.reset();
  CHECK(pair.server.closures.size() == 1);
  CHECK(pair.client.closures.size() == 1);
  CHECK(pair.server.warnings.size() + pair.client.warnings.size() == 0);
  // A link may outlive its network.
  pair.link->send({3});
  pair.link->close();
  CHECK(pair.link->has_room());
  CHECK(pair.link->address() == pair.server.address);
}

TEST_CASE("a network ends although its peer is frozen", "[network]") {
  RecordingPeer server;
  const RawPeer peer{server.address};
  link_to(peer, server)->send({.tensors = {Tensor{DType::uint8, {64 << 20}}}});
  server.network.reset();
  CHECK(server.closures.size() == 1);
}

TEST_CASE("writing to a peer that has gone raises no signal", "[network]") {
  RecordingPeer server;
  const auto link = link_to(RawPeer{server.address}, server);
  CHECK(eventually([&] {
    link->send({});
    return !link->is_open();
  }));
  CHECK(server.closures.at(0).code() == ErrorCode::unavailable);
}

TEST_CASE("a message that cannot be sent or handled closes its link", "[network]") {
  SECTION("a handler throws") {
    const BoundSocket bound = bind_loopback();
    Record<Error> closures;
    const Network server{
        {.listening_socket = bound.descriptor},
        {[](const auto&, const WireMessage&) { throw std::runtime_error{"no such kind"}; },
         [&](const auto&, const Error& error) { closures.add(error); }}};
    RecordingPeer client;
    client.connect(bound.address)->send({});
    CHECK_THAT(closures.at(0).what(), Contains("no such kind"));
    CHECK(client.closures.at(0).code() == ErrorCode::unavailable);
  }
  SECTION("it holds a variant") {
    Pair pair{false};
    pair.link->send({.tensors = {Variant::wrap(std::make_unique<Variant>())}});
    CHECK_THAT(pair.client.closures.at(0).what(), Contains("a variant cannot leave its process"));
  }
}

TEST_CASE("heartbeats come at the pace of the less patient side, and are no traffic", "[network]") {
  RecordingPeer server;
  const RawPeer peer{server.address};
  peer.greet(20ms);
  const std::string expected = encode_hello({24h}) + std::string(3 * 8, '\0');
  std::string bytes;
  CHECK(eventually([&] { return (bytes += peer.read_some()).size() >= expected.size(); }));
  CHECK(bytes.starts_with(expected));
  CHECK(server.network->sent().bytes == 0);
}

TEST_CASE("a peer that gives no sign of life is lost", "[network]") {
  const BoundSocket bound = bind_loopback();
  const RawPeer peer{bound.address};
  peer.greet();
  const RecordingPeer server{{.peer_timeout = 50ms}, bound};
  CHECK(server.closures.at(0).code() == ErrorCode::unavailable);
  CHECK_THAT(server.closures.at(0).what(), Contains("no sign of life for 0.05 s"));
}

TEST_CASE("a network whose thread stood still reads before it judges a peer", "[network]") {
  const BoundSocket bound = bind_loopback();
  const RawPeer peer{bound.address};
  peer.write(encode_hello({24h}) + frame_bytes({1}));
  Record<int> kinds;
  const auto on_message = [&](const auto&, const WireMessage& message) {
    kinds.add(message.kind);
    if (message.kind == 4) return;
    peer.write(frame_bytes({static_cast<uint16_t>(message.kind + 1)}));
    std::this_thread::sleep_for(100ms);
  };
  const Network server{{.listening_socket = bound.descriptor, .peer_timeout = 20ms},
                       {on_message, [&](const auto&, const Error&) { kinds.add(0); }}};
  CHECK(eventually([&] { return std::ranges::count(kinds.all(), 0) == 1; }));
  CHECK(kinds.all() == std::vector{1, 2, 3, 4, 0});
}

TEST_CASE("connecting waits for a task that has not started", "[network]") {
  const BoundSocket bound = GENERATE(false, true) ? bind_loopback() : bind_without_listening();
  RecordingPeer client;
  const Error late = error_of(
      [&] { client.network->connect(bound.address, std::chrono::steady_clock::now() + 30ms); });
  CHECK(late.code() == ErrorCode::unavailable);
  CHECK_THAT(late.what(), Contains("cannot connect to " + bound.address));

  const auto never = std::chrono::steady_clock::time_point::max();
  std::stop_source stop;
  auto stopped = std::async(std::launch::async, [&] {
    return client.network->connect(bound.address, never, stop.get_token());
  });
  auto link = std::async(std::launch::async, [&] { return client.connect(bound.address); });
  CHECK(link.wait_for(20ms) == std::future_status::timeout);
  stop.request_stop();
  CHECK(error_of([&] { stopped.get(); }).code() == ErrorCode::cancelled);

  const RecordingPeer server{{}, bound};
  CHECK(client.is_echoed(*link.get()));
}

TEST_CASE("a listening socket that is shared outlasts a network", "[network]") {
  const BoundSocket bound = bind_loopback();
  const Socket parents{bound.descriptor};
  RecordingPeer client;
  for (int life = 0; life < 2; ++life) {
    const RecordingPeer server{{}, {dup(bound.descriptor), bound.address}};
    CHECK(client.is_echoed(*client.connect(bound.address)));
  }
}

TEST_CASE("a port can be taken again at once, but not twice", "[network]") {
  // This socket keeps others from being given the port, and lets a network share it.
  const BoundSocket bound = bind_without_listening();
  const Socket holder{bound.descriptor};
  const int on = 1;
  setsockopt(bound.descriptor, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on);
  const std::string address = "localhost" + bound.address.substr(bound.address.find(':'));
  RecordingPeer client;
  for (int life = 0; life < 2; ++life) {
    const Network server{{.listen = address}, {}};
    CHECK(client.connect(address)->is_open());
    const Error error = error_of([&] { const Network second{{.listen = address}, {}}; });
    CHECK_THAT(error.what(), Contains("cannot listen on " + address) && Contains("in use"));
  }
}

TEST_CASE("a malformed address or option is an error at once", "[network]") {
  RecordingPeer client;
  for (const std::string address :
       {"localhost", ":1", "localhost:", "localhost:65536", "[::1]:x"}) {
    CHECK(error_of([&] { client.connect(address); }).code() == ErrorCode::invalid_argument);
    CHECK_THROWS_WITH(Network({.listen = address}, {}), Contains("HOST:PORT"));
  }
  CHECK_THROWS_WITH(Network({.peer_timeout = 0ms}, {}), Contains("must be positive"));
  CHECK_THROWS_WITH(Network({.listening_socket = open("/dev/null", O_RDONLY)}, {}),
                    Contains("cannot listen on descriptor"));
}

TEST_CASE("a network's descriptors close on exec, and go with its threads when it ends",
          "[network]") {
  { const Pair first{false}; }
  const std::set<int> before = open_descriptors();
  const size_t threads = thread_count();
  for (int round = 0; round < 20; ++round) {
    Pair pair{round % 2 == 1};
    REQUIRE(pair.client.is_echoed(*pair.link));
    for (const int descriptor : open_descriptors()) {
      if (!before.contains(descriptor)) REQUIRE(fcntl(descriptor, F_GETFD) == FD_CLOEXEC);
    }
  }
  CHECK(open_descriptors() == before);
  CHECK(eventually([&] { return thread_count() <= threads; }));
}

}  // namespace
}  // namespace actorflow::test
