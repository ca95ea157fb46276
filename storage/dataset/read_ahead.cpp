#include "storage/dataset/read_ahead.hpp"

namespace actorflow {

Rows BlockStream::next(int64_t most) {
  while (given_ == block_.rows.count) {
    if (block_.failure) std::rethrow_exception(block_.failure);
    InputPosition after;
    std::optional<RowBlock> block = next_block(after);
    if (!block) return {};
    block_ = *std::move(block);
    given_ = 0;
    before_ = std::exchange(after_, std::move(after));
  }
  const int64_t first = given_;
  given_ += std::min(most, block_.rows.count - first);
  return block_.rows.slice(first, given_);
}

void BlockStream::save(InputPosition& position) const {
  const bool is_spent = given_ == block_.rows.count && !block_.failure;
  const InputPosition& input = is_spent ? after_ : before_;
  position.push_back(is_spent ? 0 : given_);
  position.insert(position.end(), input.begin(), input.end());
}

struct ParallelStream::Job {
  /// Does nothing if another thread has begun it.
  void run() {
    if (claimed.exchange(true)) return;
    try {
      block = std::exchange(work, nullptr)();
    } catch (...) {
      block.failure = std::current_exception();
    }
    done = true;
    done.notify_one();
  }

  Work work;
  InputPosition after;
  RowBlock block;
  std::atomic<bool> claimed{false};
  std::atomic<bool> done{false};
};

ParallelStream::~ParallelStream() {
  for (const auto& job : jobs_) job->claimed = true;
}

void ParallelStream::start_job() {
  const auto job = std::make_shared<Job>();
  try {
    job->work = next_work(job->after);
    ended_ = !job->work;
  } catch (...) {
    job->work = [failure = std::current_exception()] { return RowBlock{.failure = failure}; };
    ended_ = true;
  }
  if (!job->work) return;
  // The first in line is the caller's own.
  if (!jobs_.empty()) context_.pool->post([job] { job->run(); });
  jobs_.push_back(job);
}

std::optional<RowBlock> ParallelStream::next_block(InputPosition& after) {
  throw_if_stopped(context_.stop);
  while (!ended_ && jobs_.size() < jobs_ahead_) start_job();
  jobs_ahead_ = std::min(2 * jobs_ahead_, 1 + 4 * context_.pool->limit());
  if (jobs_.empty()) return std::nullopt;
  const std::shared_ptr<Job> first = jobs_.front();
  for (size_t i = 0; i < jobs_.size() && !first->done; ++i) jobs_[i]->run();
  first->done.wait(false);
  jobs_.pop_front();
  after = std::move(first->after);
  deliver(first->block);
  return std::move(first->block);
}

}  // namespace actorflow
