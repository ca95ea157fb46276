#include "tests/support/network_peers.hpp"

#include <fcntl.h>
#include <openssl/ssl.h>

#include <bit>

#include "actors/network/tls_channel.hpp"

namespace actorflow::test {

std::chrono::steady_clock::time_point far_deadline() {
  return std::chrono::steady_clock::now() + 60s;
}

WireMessage varied_message() {
  WireMessage message{65535, {0, 1, UINT64_MAX}};
  for (const DType dtype :
       {DType::float16, DType::bfloat16, DType::float32, DType::float64, DType::int8, DType::int16,
        DType::int32, DType::int64, DType::uint8, DType::uint16, DType::uint32, DType::uint64,
        DType::complex64, DType::complex128}) {
    message.tensors.push_back(random_tensor({2, 3}, 1, 0, 100).cast(dtype));
  }
  // Quiet and signalling NaNs with payloads, the infinities, -0 and a subnormal.
  std::vector<float> odd;
  for (const uint32_t bits : {0x7fc01234U, 0xff800001U, 0x7f800000U, 0xff800000U, 1U << 31, 1U}) {
    odd.push_back(std::bit_cast<float>(bits));
  }
  const Tensor texts = Tensor::of<std::string>({"", std::string{"a\0\xff", 3}, "é", ""}, {2, 2});
  message.tensors.insert(
      message.tensors.end(),
      {Tensor::of(odd), Tensor::of<bool>({true, false, true}), Tensor{}, texts,
       Tensor{DType::float32, {3, 0}}, Tensor{DType::string, {0}}, Tensor::scalar<std::string>(""),
       Tensor{DType::int8, {1, 1, 1, 1, 1, 1, 1, 2}}, random_tensor({4, 2}).rows(1, 3)});
  message.fields = {{"bool", true},
                    {"integer", int64_t{-5}},
                    {"real", -HUGE_VAL},
                    {"text", std::string{"x\0y", 3}},
                    {"dtype", DType::variant},
                    {"shape", Shape{any, 2}},
                    {"tensor", Tensor::of(odd)},
                    {"no tensor", Tensor{}},
                    {"texts", texts},
                    {"integers", std::vector<int64_t>{1, 2}},
                    {"reals", std::vector<double>{0.5}},
                    {"strings", std::vector<std::string>{"a", ""}},
                    {"dtypes", std::vector<DType>{DType::string}},
                    {"shapes", std::vector<Shape>{Shape::unknown(), {}}}};
  return message;
}

bool same_message(const WireMessage& a, const WireMessage& b) {
  return a.kind == b.kind && a.numbers == b.numbers && a.tensors == b.tensors &&
         a.fields == b.fields;
}

std::string frame_bytes(WireMessage message) {
  std::string bytes;
  for (FrameEncoder frame{std::move(message)}; !frame.is_done();) bytes += frame.next();
  return bytes;
}

RecordingPeer::RecordingPeer(NetworkOptions options, const BoundSocket& bound)
    : address{bound.address} {
  options.listening_socket = bound.descriptor;
  if (options.peer_timeout == NetworkOptions{}.peer_timeout) options.peer_timeout = 24h;
  options.on_warning = [this](const std::string& text) { warnings.add(text); };
  const auto on_message = [this](const std::shared_ptr<Link>& link, WireMessage message) {
    if (message.kind == echo) {
      message.kind = 0;
      return link->send(std::move(message));
    }
    links.add(link);
    messages.add(std::move(message));
  };
  const auto on_closed = [this](const std::shared_ptr<Link>&, const Error& error) {
    closures.add(error);
  };
  network.emplace(options, NetworkHandlers{on_message, on_closed});
}

bool RecordingPeer::is_echoed(Link& link) {
  const size_t count = messages.size();
  link.send({echo, {count}});
  eventually([&] { return messages.size() > count || !link.is_open(); });
  return link.is_open() && same_message(messages.at(count), {0, {count}});
}

bool RecordingPeer::warns(const std::string& part) const {
  return eventually([&] {
    return std::ranges::any_of(warnings.all(), [&](const std::string& warning) {
      return warning.find(part) != std::string::npos;
    });
  });
}

RawPeer::RawPeer(const std::string& address)
    : RawPeer{dial(resolve_address(address)[0], far_deadline(), {})} {}

RawPeer::RawPeer(Socket connected) : socket_{std::move(connected)} {
  const timeval limit{60, 0};
  REQUIRE(fcntl(descriptor(), F_SETFL, 0) == 0);
  setsockopt(descriptor(), SOL_SOCKET, SO_RCVTIMEO, &limit, sizeof limit);
  setsockopt(descriptor(), SOL_SOCKET, SO_SNDTIMEO, &limit, sizeof limit);
}

void RawPeer::write(std::string_view bytes) const {
  while (!bytes.empty()) {
    const ssize_t size = send(descriptor(), bytes.data(), bytes.size(), MSG_NOSIGNAL);
    if (size < 0) return;
    bytes.remove_prefix(size);
  }
}

std::string RawPeer::read_some() const {
  std::string bytes(size_t{64} << 10, '\0');
  const ssize_t size = recv(descriptor(), bytes.data(), bytes.size(), 0);
  if (size < 0 && errno == EAGAIN) FAIL("the peer neither spoke nor left");
  bytes.resize(std::max<ssize_t>(size, 0));
  return bytes;
}

std::string RawPeer::read_to_end() const {
  std::string all;
  for (std::string bytes; !(bytes = read_some()).empty();) all += bytes;
  return all;
}

Error RawPeer::try_tls(int newest_version) const {
  const TlsContext context{SSL_CTX_new(TLS_client_method()), SSL_CTX_free};
  SSL_CTX_set_max_proto_version(context.get(), newest_version);
  TlsChannel tls{context, true};
  return error_of([&] {
    bool has_greeted = false;
    for (std::array<char, 256> plain{}; tls.read(plain) == 0;) {
      if (tls.is_established() && !std::exchange(has_greeted, true)) {
        tls.write(encode_hello({24h, true}));
      }
      write(tls.unsent());
      tls.sent(tls.unsent().size());
      const std::string bytes = read_some();
      if (bytes.empty()) throw Error{ErrorCode::unavailable, "it left without an alert"};
      tls.received(bytes.copy(tls.inlet().data(), tls.inlet().size()));
    }
  });
}

}  // namespace actorflow::test
