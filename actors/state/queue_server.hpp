#pragma once

#include <functional>

#include <actorflow/error.hpp>

#include "actors/messaging/address.hpp"
#include "actors/state/queue_supply.hpp"
#include "actors/state/shuffle_buffer.hpp"
#include "kernels/buffer_pool.hpp"
#include "ops/queue_spec.hpp"

namespace actorflow {

class QueueClient : public Waiter {
 public:
  virtual void answered(Result<Tensors> outputs) = 0;

 protected:
  ~QueueClient() = default;
};

/// Stands for the elements that one op has dequeued. Until its step sets it, they are only lent:
/// checkpoints include them, and they can be given back.
using Receipt = std::shared_ptr<std::atomic<bool>>;

/// A queue as a checkpoint holds it.
struct QueueContents {
  std::vector<Tensors> elements;
  int64_t dequeued = 0;
  bool closed = false;
  /// With a supplier, in place of the elements: where each came from, and where the next will.
  Tensors bookmarks{};
};

/// The logic of a queue's actor. Requests that must wait are parked, and served in order.
class QueueServer {
 public:
  struct Enqueue {
    QueueClient* waiter;
    /// The queue's own: nothing else may write to them.
    std::shared_ptr<const Tensors> components;
    /// Whether each row is an element.
    bool many;
    /// These are set as soon as an element is in.
    std::vector<Receipt> spends{};
  };
  struct Dequeue {
    enum class Form { one, exactly, up_to };
    QueueClient* waiter;
    Form form;
    int64_t count;
    Receipt receipt;
  };
  struct Size {
    QueueClient* waiter;
  };
  struct Close {
    QueueClient* waiter;
    bool cancel_pending_enqueues;
  };
  /// Releases a mutex. With `only_token`, it does so only if that is what holds it.
  struct Unlock {
    QueueClient* waiter = nullptr;
    std::shared_ptr<const Tensors> only_token{};
  };
  /// Makes it as new, and fails the requests that wait.
  struct Reset {};
  struct GiveBack {
    Receipt receipt;
  };
  /// While paused, no element comes or goes, so that several queues can be exported as of one
  /// moment.
  struct Pause {
    bool paused;
    std::function<void()> acknowledge{};
  };
  struct Export {
    std::function<void(Result<QueueContents>)> reply;
  };
  /// Replaces the contents of a queue that is not yet in use.
  struct Import {
    std::shared_ptr<const QueueContents> contents;
  };

  /// Gives a queue that is not yet in use to a supplier, which alone fills it.
  struct Attach {
    std::shared_ptr<Supplier> supplier;
    Tensor bookmark;
  };
  struct Supply {
    uint64_t pass;
    /// Empty at the end of the pass.
    Tensors element{};
    /// After the element.
    Tensor bookmark{};
    std::optional<Error> failure{};
  };
  /// Drops the elements, and has the supplier begin again.
  struct Restart {
    QueueClient* waiter;
  };

  struct Status {
    int64_t depth;
    int64_t capacity;
    /// The requests that wait.
    int64_t enqueues;
    int64_t dequeues;
    bool is_closed;
  };
  struct Describe {
    std::function<void(const Status&)> reply;
  };

  QueueServer(std::string name, QueueSpec spec, RandomStream random,
              std::shared_ptr<BufferPool> pool);

  void handle(Enqueue request);
  void handle(Dequeue request);
  void handle(Size request);
  void handle(Close request);
  void handle(const Unlock& request);
  void handle(Reset /*message*/);
  void handle(const GiveBack& request);
  void handle(const Pause& request);
  void handle(const Export& request);
  void handle(const Import& request);
  void handle(Attach request);
  void handle(Supply supply);
  void handle(Restart request);
  void handle(const Describe& request) const;
  void handle(Sweep /*message*/);

 private:
  /// A row of the tensors that it came in, or all of them if `row` is negative. One that was
  /// supplied has its bookmark after its components.
  struct Element {
    std::shared_ptr<const Tensors> source;
    int64_t row = -1;
    uint64_t arrival = 0;
  };
  using Buffer = ShuffleBuffer<Element>;
  using Draws = std::vector<Buffer::Draw>;

  struct Loan {
    Receipt receipt;
    Draws draws;
  };

  void clear();
  void serve();
  bool serve_enqueue();
  bool serve_dequeue();
  void finish_dequeue();
  Tensors stack(const Draws& draws) const;
  Tensors unpack(const Element& element) const;
  static void undo(Draws draws, Buffer& buffer);
  Error closed_error(ErrorCode code, std::string_view detail) const;

  std::string name_;
  QueueSpec spec_;
  std::shared_ptr<BufferPool> pool_;
  Buffer buffer_;
  uint64_t arrivals_ = 0;
  bool closed_ = false;
  bool paused_ = false;
  std::deque<Enqueue> enqueues_;
  /// How far the first of `enqueues_` has come.
  int64_t rows_enqueued_ = 0;
  std::deque<Dequeue> dequeues_;
  /// What the first of `dequeues_` has so far.
  Draws gathered_;
  std::vector<Loan> loans_;
  std::optional<QueueSupply> supply_;
};

using QueueActor =
    Address<QueueServer::Enqueue, QueueServer::Dequeue, QueueServer::Size, QueueServer::Close,
            QueueServer::Unlock, QueueServer::Reset, QueueServer::GiveBack, QueueServer::Pause,
            QueueServer::Export, QueueServer::Import, QueueServer::Attach, QueueServer::Supply,
            QueueServer::Restart, QueueServer::Describe, Sweep>;

}  // namespace actorflow
