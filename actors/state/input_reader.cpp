#include "actors/state/input_reader.hpp"

#include "schema/fail.hpp"
#include "storage/dataset/iterator.hpp"

namespace actorflow {

Bookmark Bookmark::from(const Tensor& stored) {
  if (!stored.has_value()) return {};
  PositionReader numbers{stored.values<int64_t>()};
  return {numbers.take(), numbers.take_nested().rest(), numbers.rest()};
}

Tensor Bookmark::to_tensor() const {
  InputPosition numbers{number};
  save_nested(used, numbers);
  numbers.insert(numbers.end(), position.begin(), position.end());
  return Tensor::of(numbers);
}

Bookmark Bookmark::after_using(std::span<const int64_t> elements) const {
  Bookmark later{number, {}, position};
  auto earlier = used.begin();
  for (const int64_t element : elements) {
    while (earlier != used.end() && *earlier <= number + element + (earlier - used.begin()))
      later.used.push_back(*earlier++);
    later.used.push_back(number + element + (earlier - used.begin()));
  }
  later.used.insert(later.used.end(), earlier, used.end());
  return later;
}

Bookmark Bookmark::of_unused(const Tensors& bookmarks) {
  Bookmark merged = from(bookmarks.front());
  merged.used.clear();
  int64_t number = merged.number;
  for (size_t i = 0; i < bookmarks.size(); ++i) {
    const Bookmark next = from(bookmarks[i]);
    while (number < next.number) merged.used.push_back(number++);
    const bool is_last = i + 1 == bookmarks.size();
    for (const int64_t used : next.used) {
      if (used != number && !is_last) break;
      merged.used.push_back(used);
      ++number;
    }
    ++number;  // That of the unused element.
  }
  return merged;
}

/// The credit that the queue has given. The queue holds it, and so never holds the reader.
class InputReader::Orders final : public Supplier {
 public:
  struct Order {
    uint64_t pass = 0;
    int64_t count = 0;
    std::stop_token stop{};
  };

  void order(uint64_t pass, int64_t count) override {
    const std::lock_guard lock{mutex_};
    if (pass != pass_) {
      std::exchange(stop_pass_, {}).request_stop();
      pass_ = pass;
      credit_ = 0;
    }
    credit_ += count;
    changed_.notify_one();
  }

  void note_wait(std::chrono::steady_clock::duration time) override { counters->add_wait(time); }

  /// Waits for credit. Nothing once it is closed.
  std::optional<Order> take() {
    std::unique_lock lock{mutex_};
    changed_.wait(lock, [&] { return is_closed_ || credit_ > 0; });
    if (is_closed_) return std::nullopt;
    return Order{pass_, std::exchange(credit_, 0), stop_pass_.get_token()};
  }

  void close() {
    const std::lock_guard lock{mutex_};
    is_closed_ = true;
    stop_pass_.request_stop();
    changed_.notify_one();
  }

  const std::shared_ptr<InputCounters> counters = std::make_shared<InputCounters>();

 private:
  std::mutex mutex_;
  std::condition_variable changed_;
  uint64_t pass_ = 0;
  int64_t credit_ = 0;
  std::stop_source stop_pass_;
  bool is_closed_ = false;
};

class InputReader::Pass {
 public:
  Pass(const Source& source, std::shared_ptr<InputCounters> counters, const Orders::Order& order)
      : source_{source}, counters_{std::move(counters)}, number_{order.pass}, stop_{order.stop} {}

  uint64_t number() const { return number_; }
  bool has_ended() const { return has_ended_ || stop_.stop_requested(); }

  QueueServer::Supply next() {
    QueueServer::Supply supply{number_};
    try {
      if (!iterator_) open();
      std::optional<Tensors> element = iterator_->next();
      for (; element && !at_.used.empty() && at_.used[0] == at_.number; ++at_.number) {
        at_.used.erase(at_.used.begin());
        element = iterator_->next();
      }
      ++at_.number;
      at_.position = iterator_->position();
      supply.element = std::move(element).value_or(Tensors{});
      supply.bookmark = at_.to_tensor();
    } catch (...) {
      supply = {.pass = number_, .failure = Error::from_current_exception()};
    }
    has_ended_ = supply.element.empty();
    if (has_ended_) iterator_.reset();
    return supply;
  }

 private:
  void open() {
    Stage dataset = source_.dataset();
    if (!dataset) {
      fail(ErrorCode::failed_precondition,
           "the input \"{}\" has no dataset, since graph files hold none: use Input::bind",
           source_.name);
    }
    if (number_ == 0) at_ = Bookmark::from(source_.bookmark);
    IteratorOptions options = source_.options;
    options.position = at_.position;
    options.stop = stop_;
    iterator_.emplace(std::move(dataset), options,
                      IteratorSetting{IteratorSetting::of(options).pool, counters_, false});
  }

  const Source& source_;
  std::shared_ptr<InputCounters> counters_;
  uint64_t number_;
  std::stop_token stop_;
  Bookmark at_;
  std::optional<IteratorState> iterator_;
  bool has_ended_ = false;
};

InputReader::InputReader(Source source, std::shared_ptr<QueueActor> queue)
    : source_{std::move(source)}, queue_{std::move(queue)}, orders_{std::make_shared<Orders>()} {
  queue_->send(QueueServer::Attach{orders_, source_.bookmark});
  thread_ = std::thread{[this] { read(); }};
}

InputStats InputReader::stats() const { return orders_->counters->read(); }

void InputReader::stop() {
  std::call_once(stopped_, [this] {
    orders_->close();
    thread_.join();
  });
}

void InputReader::read() {
  std::optional<Pass> pass;
  while (const std::optional<Orders::Order> order = orders_->take()) {
    if (!pass || pass->number() != order->pass) pass.emplace(source_, orders_->counters, *order);
    for (int64_t i = 0; i < order->count && !pass->has_ended(); ++i) queue_->send(pass->next());
  }
}

}  // namespace actorflow
