// Recvs: a wait for the tensors that another device sends.
#include "actors/step/step.hpp"
#include "schema/fail.hpp"

namespace actorflow {
namespace {

class ReceiveTask final : public Task, Applicant {
 public:
  using Task::Task;

  void start() override {
    const Delivery delivery{step().system()};
    const std::vector<Instruction>& receives = unit().instructions;
    missing_ = receives.size() + 1;
    for (const Instruction& receive : receives) {
      step().exchange()->inbox().take(
          {receive.channel, scene().iteration},
          [this, &receive](std::optional<Tensor> value) { arrive(receive, std::move(value)); });
    }
    // Finishing here would recurse through every iteration whose tensors have come already.
    if (--missing_ == 0) step().device().actor->send(LaneScheduler::Submit{this, 0, true});
  }

  /// Those of a bundle all come from one device.
  std::optional<Wait> wait() const override { return Wait{Wait::Kind::tensor, instruction().node}; }

 private:
  bool is_cancelled() const override { return false; }
  void granted() override { finished(); }
  void withdrawn() override { finished(); }

  void arrive(const Instruction& receive, std::optional<Tensor> value) {
    const Delivery delivery{step().system()};
    const ValueInfo& info = receive.node->outputs[0];
    if (!value) {
      step().cut_short();
    } else if (value->has_value() && value->dtype() != info.dtype) {
      step().fail(make_error(ErrorCode::internal, "{} was sent {}, not {}", receive.node->label(),
                             value->dtype(), info.dtype));
    } else {
      if (StepRecord* record = step().record()) {
        record->add(TraceEvent::Kind::receive, receive.node, started_at(), receive.channel,
                    scene().iteration);
      }
      scene().slots[receive.first_output] = *std::move(value);
      scene().retire(receive, true);
    }
    if (--missing_ == 0) finished();
  }

  std::atomic<size_t> missing_{0};
};

}  // namespace

std::unique_ptr<Task> make_receive_task(const Unit& unit, Activation& activation) {
  return std::make_unique<ReceiveTask>(unit, activation);
}

}  // namespace actorflow
