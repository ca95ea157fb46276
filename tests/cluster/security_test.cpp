#include <openssl/ssl.h>
#include <sys/resource.h>
#include <unistd.h>

#include <future>
#include <list>

#include "actors/network/certificates.hpp"
#include "actors/network/listener.hpp"
#include "tests/support/network_peers.hpp"

namespace actorflow::test {
namespace {

namespace fs = std::filesystem;

/// A server with a healthy client, whose link must outlast whatever a test does.
struct Guarded {
  explicit Guarded(bool tls, size_t most_bytes = SIZE_MAX)
      : options{.security = {tls ? keys("ours") : ""}, .most_message_bytes = most_bytes} {}

  fs::path keys(const std::string& name) const {
    make_certificates(scratch / name);
    return scratch / name;
  }
  void check_unharmed() {
    CHECK(client.is_echoed(*link));
    CHECK(client.is_echoed(*client.connect(server.address)));
    CHECK(server.messages.size() == 0);
  }
  /// Of a peer with this folder of certificates.
  std::string refusal_of(const fs::path& folder) const {
    RecordingPeer stranger{{.security = {folder}}};
    const Error error = error_of([&] { stranger.connect(server.address); });
    CHECK(error.code() == ErrorCode::failed_precondition);
    return error.what();
  }

  Scratch scratch;
  NetworkOptions options;
  RecordingPeer server{options};
  RecordingPeer client{options};
  std::shared_ptr<Link> link = client.connect(server.address);
};

TEST_CASE("loopback addresses are told from all others", "[network]") {
  const auto is_loopback = [](const std::string& host) {
    return resolve_address(host + ":1").at(0).is_loopback();
  };
  for (const char* host : {"localhost", "127.0.0.1", "127.9.8.7", "[::1]", "[::ffff:127.0.0.1]"}) {
    CHECK(is_loopback(host));
  }
  for (const char* host :
       {"0.0.0.0", "192.0.2.127", "[::]", "[2001:db8::1]", "[::ffff:192.0.2.1]"}) {
    CHECK(!is_loopback(host));
  }
}

TEST_CASE("any address but loopback needs certificates or `insecure`", "[network]") {
  const auto advice =
      Catch::Matches("[^]*actorflow cluster keygen[^]*--certificates[^]*--insecure[^]*");
  CHECK_THROWS_WITH(Network({.listen = "0.0.0.0:0"}, {}), advice);
  CHECK_THROWS_WITH(Network({.listen = "[::]:0"}, {}), advice);
  // To listen on a socket that is not bound would bind it to every interface.
  CHECK_THROWS_WITH(Network({.listening_socket = socket(AF_INET, SOCK_STREAM, 0)}, {}), advice);

  // Linux takes 0.0.0.0 for this machine, so it reaches the test's own server.
  const auto wildcard = [](const Guarded& cluster) {
    return "0.0.0.0" + cluster.server.address.substr(cluster.server.address.find(':'));
  };
  Guarded plain{false};
  CHECK_THROWS_WITH(plain.client.connect(wildcard(plain)), advice);
  RecordingPeer insecure{{.security = {.insecure = true}}};
  CHECK(insecure.is_echoed(*insecure.connect(wildcard(plain))));
  Guarded secured{true};
  CHECK(secured.client.is_echoed(*secured.client.connect(wildcard(secured))));
}

TEST_CASE("strangers are refused with a warning, and harm no link", "[network]") {
  const bool tls = GENERATE(false, true);
  Guarded cluster{tls};
  const Tensor noise = random_tensor({10'000});
  const std::string garbage{static_cast<const char*>(noise.data()), noise.byte_size()};
  const std::string prefix = encode_hello({}).substr(0, 12);
  const std::string short_prefix = prefix + std::string{"\x10\0\0\0", 4};
  size_t count = 0;
  for (const std::string& bytes :
       {std::string{"GET / HTTP/1.1\r\nHost: localhost\r\n\r\n"}, "x" + garbage, "A" + garbage,
        "\x16\x03\x01\xff\xff" + garbage, prefix + "\xff\xff\xff\x7f", short_prefix + garbage,
        frame_bytes({})}) {
    const RawPeer stranger{cluster.server.address};
    stranger.write(bytes);
    stranger.read_to_end();
    CHECK_THAT(cluster.server.warnings.at(count++),
               Contains("refused the connection with 127.0.0.1:"));
    cluster.check_unharmed();
  }
  CHECK(cluster.server.closures.size() == 0);
}

TEST_CASE("a peer that sends a bad frame loses only its own link", "[network]") {
  Guarded cluster{false, 1 << 20};
  const auto [bytes, fault] = GENERATE(table<std::string, std::string>(
      {{std::string(8, '\x7f'), "declared a header of"},
       {std::string{"\x08\0\0\0\0\0\0\0garbage!", 16}, "malformed"},
       {frame_bytes({.tensors = {Tensor{DType::int8, {2 << 20}}}}).substr(0, 500), "allowed"}}));
  const RawPeer peer{cluster.server.address};
  peer.greet();
  peer.write(bytes);
  CHECK_THAT(cluster.server.closures.at(0).what(), Contains(fault));
  CHECK_THAT(cluster.server.warnings.at(0), Contains("dropped") && Contains(fault));
  cluster.check_unharmed();
}

TEST_CASE("both sides name both protocol versions", "[network]") {
  const std::string both =
      "version 77, and this process version " + std::to_string(protocol_version);
  Guarded cluster{false};
  const RawPeer newer_client{cluster.server.address};
  newer_client.write(encode_hello({1s}, 77));
  CHECK(newer_client.read_to_end() == encode_hello({24h}));
  CHECK(cluster.server.warns(both));

  const BoundSocket bound = bind_loopback();
  const Socket listening{bound.descriptor};
  auto link = std::async(std::launch::async, [&] { return cluster.client.connect(bound.address); });
  int accepted = -1;
  REQUIRE(eventually([&] { return (accepted = accept(bound.descriptor, nullptr, nullptr)) >= 0; }));
  const RawPeer newer_server{Socket{accepted}};
  newer_server.write(encode_hello({1s}, 77));
  const Error error = error_of([&] { link.get(); });
  CHECK(error.code() == ErrorCode::failed_precondition);
  CHECK_THAT(error.what(), Contains(both));
  cluster.check_unharmed();
}

TEST_CASE("a client that does not finish its handshake is dropped", "[network]") {
  const RecordingPeer server{{.peer_timeout = 30ms}};
  const RawPeer silent{server.address};
  silent.write(GENERATE("", "AFLOW"));
  CHECK(silent.read_to_end().empty());
  CHECK(server.warns("left the handshake unfinished"));
  CHECK(server.closures.size() == 0);
}

TEST_CASE("hundreds of idle connections keep no peer out", "[network]") {
  Guarded cluster{GENERATE(false, true)};
  std::list<RawPeer> idle;
  while (idle.size() < Listener::most_strangers + 50) idle.emplace_back(cluster.server.address);
  CHECK(idle.front().read_to_end().empty());
  CHECK(cluster.server.warns("too many handshakes"));
  cluster.check_unharmed();
}

TEST_CASE("warnings are limited, and those left out are counted", "[network]") {
  Record<std::string> warnings;
  Switchboard board{{.on_warning = [&](const std::string& text) { warnings.add(text); }}, {}};
  for (int i = 0; i < 10'000; ++i) board.warn("a stranger");
  const size_t count = warnings.size();
  CHECK(count >= 10);
  CHECK(count < 1000);
  CHECK(eventually([&] {
    board.warn("another");
    return warnings.size() > count;
  }));
  CHECK_THAT(warnings.at(count), Contains("earlier warnings were left out"));
}

// The sanitizers need descriptors of their own.
#if !defined(__SANITIZE_ADDRESS__) && !defined(__SANITIZE_THREAD__)
TEST_CASE("running out of descriptors harms no link, and passes", "[network]") {
  Guarded cluster{false};
  const Socket late{socket(AF_INET, SOCK_STREAM, 0)};
  const SocketAddress address = resolve_address(cluster.server.address)[0];
  std::optional<RawPeer> idle;
  if (GENERATE(false, true)) idle.emplace(cluster.server.address);
  // Connections are accepted in order, so the idle one has been after this.
  cluster.check_unharmed();
  {
    struct Exhaustion {
      Exhaustion() {
        getrlimit(RLIMIT_NOFILE, &before);
        const rlimit low{256, before.rlim_max};
        setrlimit(RLIMIT_NOFILE, &low);
      }
      ~Exhaustion() { setrlimit(RLIMIT_NOFILE, &before); }
      rlimit before{};
      std::vector<Socket> taken;
    } exhaustion;
    while (exhaustion.taken.emplace_back(dup(late.descriptor()))) {
    }
    CHECK(error_of([] { const Network network{{}, {}}; }).code() == ErrorCode::resource_exhausted);
    REQUIRE(connect(late.descriptor(), address.get(), address.size) == 0);
    CHECK(cluster.server.warns(idle ? "out of descriptors" : "cannot accept a connection"));
    if (idle) CHECK(idle->read_to_end().empty());
    CHECK(cluster.client.is_echoed(*cluster.link));
  }
  cluster.check_unharmed();
}
#endif

TEST_CASE("a plain peer and one with TLS refuse each other, and say why", "[network]") {
  Guarded secured{true};
  CHECK_THAT(secured.refusal_of({}), Contains("it uses TLS, and this process does not"));
  CHECK(secured.server.warns("it does not use TLS, and this process does"));
  secured.check_unharmed();

  Guarded plain{false};
  CHECK_THAT(plain.refusal_of(secured.options.security.certificates),
             Contains("it does not use TLS") && Contains("--certificates"));
  CHECK(plain.server.warns("it uses TLS"));
  plain.check_unharmed();
}

TEST_CASE("only a certificate of the cluster's own authority is let in", "[network]") {
  Guarded cluster{true};
  SECTION("none") {
    CHECK_THAT(RawPeer{cluster.server.address}.try_tls(TLS1_3_VERSION).what(),
               Contains("certificate required"));
    CHECK(cluster.server.warns("it showed no certificate"));
  }
  SECTION("TLS 1.2") {
    CHECK_THAT(RawPeer{cluster.server.address}.try_tls(TLS1_2_VERSION).what(),
               Contains("protocol version"));
  }
  SECTION("another cluster's") {
    CHECK_THAT(cluster.refusal_of(cluster.keys("theirs")), Contains("not valid in this cluster"));
    CHECK(cluster.server.warns("does not accept this process's certificate"));
  }
  SECTION("another cluster's, from a peer that trusts ours") {
    const fs::path theirs = cluster.keys("theirs");
    put_file(theirs / "ca.crt",
             contents_of(theirs / "ca.crt") + contents_of(cluster.scratch / "ours/ca.crt"));
    CHECK_THAT(cluster.refusal_of(theirs), Contains("does not accept this process's certificate"));
    CHECK(cluster.server.warns("its certificate is not valid in this cluster"));
  }
  cluster.check_unharmed();
  CHECK(cluster.server.closures.size() == 0);
}

TEST_CASE("what a host leaves in OpenSSL's error queue harms no link", "[network]") {
  Guarded cluster{true};
  const auto soil = [] { SSL_CTX_new(nullptr); };
  std::atomic<int> count{0};
  Network soiling{cluster.options, {[&](const auto&, const WireMessage&) {
                    soil();
                    ++count;
                  }}};
  const auto link = soiling.connect(cluster.server.address, far_deadline());
  for (int sent = 1; sent <= 3; ++sent) {
    soil();
    link->send({RecordingPeer::echo});
    CHECK(eventually([&] { return count == sent || !link->is_open(); }));
  }
  CHECK(link->is_open());
}

TEST_CASE("a link outlasts a change of TLS keys", "[network]") {
  Guarded cluster{true};
  // An idle link writes each message as a record of its own, and a key lasts for 65,536.
  constexpr uint64_t count = 70'000;
  std::atomic<uint64_t> received{0};
  const BoundSocket bound = bind_loopback();
  const Network server{{.listening_socket = bound.descriptor, .security = cluster.options.security},
                       {[&](const auto&, const WireMessage&) { ++received; }}};
  const auto link = cluster.client.connect(bound.address);
  for (uint64_t sent = 0; sent < count && link->is_open(); ++sent) {
    link->send({});
    if (sent % 500 == 0) eventually([&] { return received > sent || !link->is_open(); });
  }
  CHECK(eventually([&] { return received == count || !link->is_open(); }));
  CHECK(link->is_open());
}

TEST_CASE("certificates are made once, with a private key", "[network]") {
  const Scratch scratch;
  const fs::path folder = scratch / "new/keys";
  make_certificates(folder);
  CHECK(std::distance(fs::directory_iterator{folder}, {}) == 3);
  CHECK(fs::status(folder / "tls.key").permissions() ==
        (fs::perms::owner_read | fs::perms::owner_write));

  const std::string key = contents_of(folder / "tls.key");
  fs::remove(folder / "ca.crt");
  CHECK(error_of([&] { make_certificates(folder); }).code() == ErrorCode::already_exists);
  CHECK(contents_of(folder / "tls.key") == key);
  CHECK(!fs::exists(folder / "ca.crt"));
  CHECK_THROWS_WITH(make_certificates(scratch / "other", 0), Contains("days"));
  CHECK_THROWS_WITH(make_certificates(folder / "tls.key/below"), Contains("cannot write"));
}

TEST_CASE("certificates that cannot work are an error at the start", "[network]") {
  const Scratch scratch;
  const fs::path folder = scratch / "keys";
  const auto start = [&] { const Network network{{.security = {folder}}, {}}; };
  SECTION("out of date") {
    write_certificates(folder, -10, -5);
    CHECK_THROWS_WITH(start(), Contains("tls.crt") && Contains("expired"));
    fs::remove_all(folder);
    write_certificates(folder, 5, 10);
    CHECK_THROWS_WITH(start(), Contains("not yet valid") && Contains("clock"));
  }
  SECTION("a bad file") {
    const std::string name = GENERATE("ca.crt", "tls.crt", "tls.key");
    make_certificates(folder);
    make_certificates(scratch / "other");
    put_file(folder / name, contents_of(scratch / "other" / name));
    CHECK_THROWS_WITH(start(), Contains(name) && Contains(name == "ca.crt" ? "not valid under"
                                                                           : "is not the key of"));
    put_file(folder / name, "text");
    CHECK_THROWS_WITH(start(), Contains(name + " does not hold"));
    fs::remove(folder / name);
    CHECK_THROWS_WITH(start(), Contains(name + " does not exist") && Contains("keygen"));
  }
}

}  // namespace
}  // namespace actorflow::test
