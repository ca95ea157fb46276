#pragma once

#include "actors/network/gateway.hpp"

namespace actorflow {

/// The actor that accepts connections, and gives each a gateway.
class Listener final : public SocketLogic {
 public:
  /// Beyond this many unfinished handshakes, the oldest is dropped.
  static constexpr size_t most_strangers = 256;

  Listener(Switchboard& board, SocketActors& actors, int descriptor)
      : board_{board}, actors_{actors}, descriptor_{descriptor} {}

  /// From any thread.
  void close();

  void on_start(SocketShell& shell) override;
  void on_readable() override;
  void on_wake() override;
  void on_alarm() override { shell_->watch_reads(true); }

 private:
  void accept_one();
  void drop_oldest_stranger(std::string_view reason);
  void pause(std::chrono::milliseconds time);

  Switchboard& board_;
  SocketActors& actors_;
  const int descriptor_;
  SocketShell* shell_ = nullptr;
  /// Oldest first. Some may have passed the handshake since.
  std::deque<std::weak_ptr<Gateway>> strangers_;

  std::mutex mutex_;
  std::function<void()> wake_;
  bool is_closed_ = false;
};

}  // namespace actorflow
