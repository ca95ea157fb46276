// The [optimizer] of a job file.
#include <actorflow/ops.hpp>
#include <actorflow/optimizers.hpp>

#include "actors/jobs/job_file.hpp"
#include "schema/fail.hpp"

namespace actorflow {
namespace {

/// From the initial rate, and the steps in the unit that the schedule is written in.
using MakeSchedule = std::function<LearningRate(double rate, int64_t unit)>;
using Minimize = std::function<Operation(const Gradients&, const LearningRate&, const Clipping&)>;

int64_t in_steps(int64_t count, int64_t unit) {
  int64_t steps = 0;
  require(!__builtin_mul_overflow(count, unit, &steps), "{} epochs are too many steps to count",
          count);
  return steps;
}

MakeSchedule constant_schedule(const Settings& /*schedule*/) {
  return [](double rate, int64_t /*unit*/) { return rate; };
}

MakeSchedule cosine_schedule(const Settings& schedule) {
  return
      [length = schedule.integer("length", 1), last = schedule.number("final_rate", 0)](
          double rate, int64_t unit) { return cosine_decay(rate, in_steps(length, unit), last); };
}

MakeSchedule exponential_schedule(const Settings& schedule) {
  return [every = schedule.integer("every", 1), factor = schedule.number("factor"),
          staircase = schedule.boolean("staircase", false)](double rate, int64_t unit) {
    return exponential_decay(rate, in_steps(every, unit), factor, staircase);
  };
}

MakeSchedule piecewise_schedule(const Settings& schedule) {
  const std::vector<int64_t> boundaries = schedule.integers("boundaries", 1);
  const std::vector<double> later_rates = schedule.numbers("rates");
  if (later_rates.size() != boundaries.size())
    schedule.reject("rates", "must have one rate for each boundary");
  return [=](double rate, int64_t unit) {
    std::vector<int64_t> steps = boundaries;
    for (int64_t& boundary : steps) boundary = in_steps(boundary, unit);
    std::vector<double> rates{rate};
    rates.insert(rates.end(), later_rates.begin(), later_rates.end());
    return piecewise_constant(steps, rates);
  };
}

struct ScheduleKind {
  std::string_view name;
  Settings::Names keys;
  MakeSchedule (*read)(const Settings&);
};

std::function<LearningRate(double rate, int64_t steps_per_epoch)> read_schedule(
    const Settings& schedule) {
  static const std::vector<ScheduleKind> kinds{
      {"constant", {}, constant_schedule},
      {"cosine", {"length", "final_rate"}, cosine_schedule},
      {"exponential", {"every", "factor", "staircase"}, exponential_schedule},
      {"piecewise", {"boundaries", "rates"}, piecewise_schedule},
  };
  return [make = read_kind(schedule, kinds, {"unit", "warmup_steps"}, "constant").read(schedule),
          in_epochs = schedule.choice("unit", {"epochs", "steps"}, "epochs") == "epochs",
          warmup = schedule.integer("warmup_steps", 0, 0)](double rate, int64_t steps_per_epoch) {
    const LearningRate scheduled = make(rate, in_epochs ? steps_per_epoch : 1);
    return warmup > 0 ? with_warmup(scheduled, warmup) : scheduled;
  };
}

template <class Optimizer>
Minimize minimizing(const Optimizer& optimizer) {
  return
      [optimizer](const Gradients& gradients, const LearningRate& rate, const Clipping& clipping) {
        Optimizer tuned = optimizer;
        tuned.learning_rate = rate;
        tuned.clipping = clipping;
        return tuned.apply(gradients);
      };
}

Minimize sgd(const Settings& /*settings*/) { return minimizing(Sgd{}); }

Minimize momentum(const Settings& settings) {
  return minimizing(Momentum{.momentum = settings.number("momentum", Momentum{}.momentum),
                             .nesterov = settings.boolean("nesterov", false)});
}

Minimize adagrad(const Settings& settings) {
  return minimizing(Adagrad{.initial_accumulator = settings.number("initial_accumulator",
                                                                   Adagrad{}.initial_accumulator)});
}

Minimize rms_prop(const Settings& settings) {
  const RmsProp usual;
  return minimizing(RmsProp{.decay = settings.number("decay", usual.decay),
                            .momentum = settings.number("momentum", usual.momentum),
                            .epsilon = settings.number("epsilon", usual.epsilon)});
}

Minimize adam(const Settings& settings) {
  const Adam usual;
  return minimizing(Adam{.beta1 = settings.number("beta1", usual.beta1),
                         .beta2 = settings.number("beta2", usual.beta2),
                         .epsilon = settings.number("epsilon", usual.epsilon)});
}

Minimize ftrl(const Settings& settings) {
  const Ftrl usual;
  return minimizing(
      Ftrl{.learning_rate_power = settings.number("learning_rate_power", usual.learning_rate_power),
           .initial_accumulator = settings.number("initial_accumulator", usual.initial_accumulator),
           .l1 = settings.number("l1", usual.l1),
           .l2 = settings.number("l2", usual.l2)});
}

struct OptimizerKind {
  std::string_view name;
  Settings::Names keys;
  Minimize (*read)(const Settings&);
  double usual_rate;
  double rate_power;
};

}  // namespace

OptimizerSpec read_optimizer(const Settings& optimizer) {
  static const std::vector<OptimizerKind> kinds{
      {"sgd", {}, sgd, 0.01, 1},
      {"momentum", {"momentum", "nesterov"}, momentum, 0.01, 1},
      {"adagrad", {"initial_accumulator"}, adagrad, 0.01, 0.5},
      {"rmsprop", {"decay", "momentum", "epsilon"}, rms_prop, 0.001, 0.5},
      {"adam", {"beta1", "beta2", "epsilon"}, adam, 0.001, 0.5},
      {"ftrl", {"learning_rate_power", "initial_accumulator", "l1", "l2"}, ftrl, 0.01, 0},
  };
  const OptimizerKind& kind = read_kind(
      optimizer, kinds,
      {"learning_rate", "schedule", "clip_value", "clip_norm", "clip_global_norm"}, "adam");
  const auto not_negative = [&](std::string_view key, double fallback) {
    const double value = optimizer.number(key, fallback);
    if (value < 0) optimizer.reject(key, "cannot be negative");
    return value;
  };
  const double rate = not_negative("learning_rate", kind.usual_rate);
  const Clipping clipping{not_negative("clip_value", 0), not_negative("clip_norm", 0),
                          not_negative("clip_global_norm", 0)};
  const auto apply = [=, minimize = kind.read(optimizer)](const Gradients& gradients,
                                                          const LearningRate& at) {
    return located_at(optimizer.place(), [&] { return minimize(gradients, at, clipping); });
  };
  const auto scheduled = [=, schedule = read_schedule(optimizer.table("schedule"))](
                             const Gradients& gradients, int64_t steps_per_epoch,
                             const Output& chosen_rate) {
    const LearningRate usual =
        located_at(optimizer.place("schedule"), [&] { return schedule(rate, steps_per_epoch); });
    return apply(gradients, Schedule{[&](const Output& step) {
                   return select(chosen_rate >= 0, chosen_rate, usual.at(step));
                 }});
  };
  return {scheduled, apply, rate, kind.rate_power};
}

}  // namespace actorflow
