#include "schema/fail.hpp"
#include "storage/dataset/read_ahead.hpp"
#include "storage/dataset/stage.hpp"

namespace actorflow {
namespace {

class PrefetchStream final : public BlockStream {
 public:
  PrefetchStream(PositionReader position, const DatasetStage& input, StreamContext context,
                 int64_t capacity)
      : capacity_{capacity}, pass_on_stop_{context.stop, [this] { stop_.request_stop(); }} {
    context.stop = stop_.get_token();
    input_ = input.open(context, position);
    context_ = std::move(context);
    thread_ = std::jthread{[this] { fill(); }};
  }
  ~PrefetchStream() override { stop_.request_stop(); }

 private:
  struct Ready {
    RowBlock block;
    InputPosition after;
  };

  void fill() {
    std::unique_lock lock{mutex_};
    const auto has_room = [&] { return held_ < capacity_; };
    while (!ended_ && changed_.wait(lock, context_.stop, has_room) && !stop_.stop_requested()) {
      const int64_t most = std::min({capacity_ - held_, (capacity_ - 1) / 2 + 1, many_rows});
      lock.unlock();
      Ready ready;
      try {
        ready.block.rows = input_->next(most);
        input_->save(ready.after);
      } catch (...) {
        ready.block.failure = std::current_exception();
      }
      lock.lock();
      held_ += ready.block.rows.count;
      ended_ = ready.block.rows.count == 0;
      if (!ended_ || ready.block.failure) ready_.push_back(std::move(ready));
      changed_.notify_all();
    }
  }

  std::optional<RowBlock> next_block(InputPosition& after) override {
    std::unique_lock lock{mutex_};
    changed_.wait(lock, context_.stop, [&] { return ended_ || !ready_.empty(); });
    throw_if_stopped(context_.stop);
    if (ready_.empty()) return std::nullopt;
    Ready ready = std::move(ready_.front());
    ready_.pop_front();
    held_ -= ready.block.rows.count;
    changed_.notify_all();
    after = std::move(ready.after);
    return std::move(ready.block);
  }

  int64_t capacity_;
  std::stop_source stop_;
  std::stop_callback<std::function<void()>> pass_on_stop_;
  StreamContext context_;
  std::unique_ptr<Stream> input_;

  std::mutex mutex_;
  std::condition_variable_any changed_;
  std::deque<Ready> ready_;
  int64_t held_ = 0;
  bool ended_ = false;
  std::jthread thread_;
};

}  // namespace

Dataset Dataset::prefetch(int64_t count) const {
  require(count > 0, "prefetch needs a count of at least 1, not {}", count);
  const auto open = [count](const DatasetStage& input, const StreamContext& context,
                            PositionReader position) {
    return BlockStream::open<PrefetchStream>(position, input, context, count);
  };
  return Dataset{Transform{components(), {"prefetch"}, open}.over(stage_)};
}

}  // namespace actorflow
