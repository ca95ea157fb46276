#include "actors/state/queue_server.hpp"

#include "schema/fail.hpp"
#include "schema/stack.hpp"

namespace actorflow {
namespace {

template <class Request>
Request take_first(std::deque<Request>& requests) {
  Request first = std::move(requests.front());
  requests.pop_front();
  return first;
}

/// Gives the result of `make`, or the exception that it throws as an error.
template <class Make>
Result<std::invoke_result_t<Make>> attempt(const Make& make) {
  try {
    return make();
  } catch (...) {
    return Error::from_current_exception();
  }
}

}  // namespace

QueueServer::QueueServer(std::string name, QueueSpec spec, RandomStream random,
                         std::shared_ptr<BufferPool> pool)
    : name_{std::move(name)},
      spec_{std::move(spec)},
      pool_{std::move(pool)},
      buffer_{{spec_.min_after_dequeue, spec_.window, random, spec_.among_all}} {}

void QueueServer::handle(Enqueue request) {
  if (request.waiter->is_cancelled()) return request.waiter->withdrawn();
  if (supply_) {
    return request.waiter->answered(
        make_error(ErrorCode::failed_precondition, "only its dataset can fill \"{}\"", name_));
  }
  if (closed_) return request.waiter->answered(closed_error(ErrorCode::cancelled, ""));
  enqueues_.push_back(std::move(request));
  serve();
}

void QueueServer::handle(Dequeue request) {
  if (request.waiter->is_cancelled()) return request.waiter->withdrawn();
  dequeues_.push_back(std::move(request));
  serve();
}

void QueueServer::handle(Size request) {
  request.waiter->answered(Tensors{Tensor::scalar(static_cast<int32_t>(buffer_.size()))});
}

void QueueServer::handle(Close request) {
  closed_ = true;
  while (request.cancel_pending_enqueues && !enqueues_.empty()) {
    rows_enqueued_ = 0;
    take_first(enqueues_).waiter->answered(closed_error(ErrorCode::cancelled, ""));
  }
  serve();
  request.waiter->answered(Tensors{});
}

void QueueServer::handle(const Unlock& request) {
  const bool held = buffer_.size() > 0;
  if (held && (!request.only_token || buffer_.elements().front().source == request.only_token)) {
    buffer_.draw();
    serve();
  }
  if (request.waiter == nullptr) return;
  if (held) return request.waiter->answered(Tensors{});
  request.waiter->answered(
      make_error(ErrorCode::failed_precondition, "nobody holds the mutex \"{}\"", name_));
}

void QueueServer::clear() {
  buffer_ = Buffer{buffer_.rule()};
  closed_ = false;
  rows_enqueued_ = 0;
  gathered_.clear();
  loans_.clear();
}

void QueueServer::handle(Reset /*message*/) {
  clear();
  const Error reset = make_error(ErrorCode::cancelled, "the container of \"{}\" was reset", name_);
  while (!enqueues_.empty()) take_first(enqueues_).waiter->answered(reset);
  while (!dequeues_.empty()) take_first(dequeues_).waiter->answered(reset);
}

void QueueServer::handle(const GiveBack& request) {
  undo(std::exchange(gathered_, {}), buffer_);
  const auto loan = std::ranges::find(loans_, request.receipt, &Loan::receipt);
  if (loan != loans_.end()) {
    undo(std::move(loan->draws), buffer_);
    loans_.erase(loan);
  }
  serve();
}

void QueueServer::handle(const Pause& request) {
  paused_ = request.paused;
  serve();
  if (request.acknowledge) request.acknowledge();
}

void QueueServer::handle(const Describe& request) const {
  request.reply({static_cast<int64_t>(buffer_.size()) + std::ssize(gathered_), spec_.capacity,
                 std::ssize(enqueues_), std::ssize(dequeues_), closed_});
}

void QueueServer::handle(const Export& request) {
  request.reply(attempt([&] {
    Buffer whole = buffer_;
    undo(gathered_, whole);
    for (size_t i = loans_.size(); i-- > 0;) {
      if (!*loans_[i].receipt) undo(loans_[i].draws, whole);
    }
    // An enqueue that is part-way has spent what it came from, so its other rows exist only here.
    if (rows_enqueued_ > 0 && !enqueues_.front().spends.empty()) {
      const auto& batch = enqueues_.front().components;
      for (int64_t row = rows_enqueued_; row < batch->front().shape()[0]; ++row)
        whole.push({batch, row});
    }
    QueueContents contents{{}, whole.dequeued(), closed_};
    for (const Element& element : whole.elements()) {
      if (supply_) contents.bookmarks.push_back(element.source->back());
      if (!supply_) contents.elements.push_back(unpack(element));
    }
    if (supply_) contents.bookmarks.push_back(supply_->bookmark);
    return contents;
  }));
}

void QueueServer::handle(const Import& request) {
  buffer_ = Buffer{buffer_.rule(), request.contents->dequeued};
  closed_ = request.contents->closed;
  for (const Tensors& element : request.contents->elements) {
    buffer_.push({std::make_shared<const Tensors>(element), -1, arrivals_++});
  }
}

void QueueServer::handle(Attach request) {
  supply_ = QueueSupply{std::move(request.supplier), std::move(request.bookmark)};
}

void QueueServer::handle(Supply supply) {
  if (supply.pass != supply_->pass || closed_) return;
  if (supply.element.empty()) {
    closed_ = true;
    supply_->failure = std::move(supply.failure);
  } else {
    --supply_->on_order;
    supply.element.push_back(std::exchange(supply_->bookmark, std::move(supply.bookmark)));
    buffer_.push({std::make_shared<const Tensors>(std::move(supply.element)), -1, arrivals_++});
  }
  serve();
}

void QueueServer::handle(Restart request) {
  if (!supply_) {
    return request.waiter->answered(
        make_error(ErrorCode::failed_precondition, "\"{}\" is not an input", name_));
  }
  clear();
  supply_->restart();
  serve();
  request.waiter->answered(Tensors{});
}

void QueueServer::handle(Sweep /*message*/) {
  // The first of each line has work in progress, which must not pass to the next if it leaves.
  const QueueClient* enqueuer = enqueues_.empty() ? nullptr : enqueues_.front().waiter;
  undo(std::exchange(gathered_, {}), buffer_);
  withdraw_cancelled(enqueues_);
  withdraw_cancelled(dequeues_);
  if (enqueues_.empty() || enqueues_.front().waiter != enqueuer) rows_enqueued_ = 0;
  serve();
}

void QueueServer::serve() {
  std::erase_if(loans_, [](const Loan& loan) { return loan.receipt->load(); });
  bool progress = !paused_;
  while (progress) {
    progress = !enqueues_.empty() && serve_enqueue();
    progress = (!dequeues_.empty() && serve_dequeue()) || progress;
  }
  if (supply_)
    supply_->review(closed_ ? spec_.capacity : buffer_.size(), spec_.capacity, !dequeues_.empty());
}

bool QueueServer::serve_enqueue() {
  const Enqueue& request = enqueues_.front();
  const int64_t rows = request.many ? request.components->front().shape()[0] : 1;
  const int64_t before = rows_enqueued_;
  for (; rows_enqueued_ < rows && buffer_.size() < spec_.capacity; ++rows_enqueued_) {
    buffer_.push({request.components, request.many ? rows_enqueued_ : -1, arrivals_++});
  }
  for (const Receipt& receipt : request.spends) {
    if (rows_enqueued_ > 0) *receipt = true;
  }
  if (rows_enqueued_ < rows) return rows_enqueued_ > before;
  rows_enqueued_ = 0;
  take_first(enqueues_).waiter->answered(Tensors{});
  return true;
}

bool QueueServer::serve_dequeue() {
  const Dequeue& request = dequeues_.front();
  const bool no_more_coming = closed_ && enqueues_.empty();
  const size_t before = gathered_.size();
  while (std::ssize(gathered_) < request.count &&
         (no_more_coming ? buffer_.size() > 0 : buffer_.can_draw())) {
    gathered_.push_back(buffer_.draw());
  }
  if (std::ssize(gathered_) < request.count && !no_more_coming) return gathered_.size() > before;
  finish_dequeue();
  return true;
}

void QueueServer::finish_dequeue() {
  const Dequeue request = take_first(dequeues_);
  Draws draws = std::exchange(gathered_, {});
  Result<Tensors> outputs = attempt([&] {
    if (std::ssize(draws) < request.count &&
        (request.form != Dequeue::Form::up_to || draws.empty())) {
      if (supply_) {
        throw supply_->failure.value_or(
            make_error(ErrorCode::out_of_range, "the input \"{}\" has come to its end", name_));
      }
      throw closed_error(
          ErrorCode::out_of_range,
          fmt::format(" and has {} of the {} elements asked for", draws.size(), request.count));
    }
    return request.form == Dequeue::Form::one ? unpack(draws.front().element) : stack(draws);
  });
  if (outputs) {
    loans_.push_back({request.receipt, std::move(draws)});
  } else {
    undo(std::move(draws), buffer_);
  }
  request.waiter->answered(std::move(outputs));
}

Tensors QueueServer::stack(const Draws& draws) const {
  Tensors batch;
  for (const auto& [dtype, shape] : spec_.components) {
    if (!shape.is_known()) {
      Tensors items;
      for (const Buffer::Draw& drawn : draws) items.push_back(unpack(drawn.element)[batch.size()]);
      batch.push_back(stack_padded({dtype, shape}, items, pool_.get()));
      continue;
    }
    Tensor stacked =
        Tensor::uninitialized(dtype, Shape{std::ssize(draws)}.followed_by(shape), pool_.get());
    const int64_t size = shape.element_count();
    void* next = stacked.mutable_data();
    for (const Buffer::Draw& drawn : draws) {
      const Tensor& source = (*drawn.element.source)[batch.size()];
      const int64_t row = std::max<int64_t>(drawn.element.row, 0);
      copy_elements(dtype, advance(source.data(), dtype, row * size), next, size);
      next = advance(next, dtype, size);
    }
    batch.push_back(std::move(stacked));
  }
  return batch;
}

Tensors QueueServer::unpack(const Element& element) const {
  if (element.row < 0) return {element.source->begin(), element.source->end() - (supply_ ? 1 : 0)};
  Tensors components;
  for (const Tensor& batch : *element.source) {
    const Shape shape = batch.shape().slice(1, batch.shape().rank());
    components.push_back(batch.rows(element.row, element.row + 1).reshaped(shape));
  }
  return components;
}

void QueueServer::undo(Draws draws, Buffer& buffer) {
  for (size_t i = draws.size(); i-- > 0;) {
    if (buffer.rule().is_fifo()) {
      buffer.undo_in_order(std::move(draws[i]), &Element::arrival);
    } else {
      buffer.undo(std::move(draws[i]));
    }
  }
}

Error QueueServer::closed_error(ErrorCode code, std::string_view detail) const {
  return make_error(code, "the queue \"{}\" is closed{}", name_, detail);
}

}  // namespace actorflow
