// A queue op: one message to the queue's actor, which answers when it can.
#include "actors/step/step.hpp"

namespace actorflow {
namespace {

class QueueTask final : public Task, QueueClient {
 public:
  explicit QueueTask(const Unit& unit) : Task{unit}, send_{sender_for(node().def.op)} {}

  void start() override {
    try {
      specialize(0);
      (this->*send_)();
    } catch (...) {
      throw blame(0, Error::from_current_exception());
    }
  }

 private:
  using Form = QueueServer::Dequeue::Form;
  using Sender = void (QueueTask::*)();

  static Sender sender_for(const std::string& op) {
    static const std::map<std::string, Sender> senders{
        {"QueueEnqueueV2", &QueueTask::enqueue<false>},
        {"QueueEnqueueManyV2", &QueueTask::enqueue<true>},
        {"QueueDequeueV2", &QueueTask::dequeue<Form::one>},
        {"QueueDequeueManyV2", &QueueTask::dequeue<Form::exactly>},
        {"QueueDequeueUpToV2", &QueueTask::dequeue<Form::up_to>},
        {"QueueSizeV2", &QueueTask::size},
        {"QueueCloseV2", &QueueTask::close},
    };
    return senders.at(op);
  }

  const Instruction& instruction() const { return unit().instructions[0]; }
  const Node& node() const { return *instruction().node; }

  template <bool Many>
  void enqueue() {
    QueueServer::Enqueue request{this, std::make_shared<const Tensors>(take_inputs(1)), Many};
    for (const uint32_t index : instruction().spends)
      request.spends.push_back(step().receipt(index));
    unit().queue->send(std::move(request));
  }

  template <Form Wanted>
  void dequeue() {
    int64_t count = 1;
    if (Wanted != Form::one) {
      const Tensor& given = step().slots()[instruction().inputs[1].slot];
      count = given.cast(DType::int64).item<int64_t>();
    }
    unit().queue->send(QueueServer::Dequeue{this, Wanted, count, step().receipt(*unit().receipt)});
  }

  void size() { unit().queue->send(QueueServer::Size{this}); }

  void close() {
    unit().queue->send(
        QueueServer::Close{this, node().def.attrs.get_or("cancel_pending_enqueues", false)});
  }

  bool is_cancelled() const override { return step().is_cancelled(); }
  void answered(Result<Tensors> outputs) override { finish_with(std::move(outputs)); }

  void withdrawn() override {
    step().cut_short(&node());
    step().finished(*this);
  }

  Sender send_;
};

}  // namespace

std::unique_ptr<Task> make_queue_task(const Unit& unit) {
  return std::make_unique<QueueTask>(unit);
}

}  // namespace actorflow
