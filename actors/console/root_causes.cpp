// Follows each step's waits to whoever could end them, and on from there.
#include "actors/console/root_causes.hpp"

#include <set>

#include "schema/fail.hpp"

namespace actorflow {
namespace {

struct Need {
  int64_t step;
  std::string task;
  std::string kind;
  std::string object;
  std::string node;
  double seconds;
};

/// The nodes of some of a step's waits. "" among them stands for all.
using Gates = std::set<std::string>;

/// A piece of a step, or with no task, all of it.
struct Party {
  bool has(const Need& need) const {
    return need.step == step && (task.empty() || need.task == task) &&
           (gates.contains("") || gates.contains(need.node));
  }

  int64_t step;
  std::string task;
  Gates gates{""};
};

struct Cause {
  /// What never ends by itself ranks above what only takes time.
  enum class Rank { none, momentary, passing, deadlock, stuck, silent };

  Rank rank = Rank::none;
  std::string text{};
};

std::string awaited(const Need& need) {
  static const std::map<std::string, std::string_view> forms{
      {"element", "an element of the queue \"{}\""},
      {"room", "room in the queue \"{}\""},
      {"input", "a batch of the input \"{}\""},
      {"mutex", "the mutex \"{}\""},
      {"lease", "the variable \"{}\""},
      {"lane", "a thread of {}"},
      {"tensor", "a tensor from {}"},
      {"kernel", "its asynchronous kernel{}"},
      {"computing", "its kernel on {}"}};
  return fmt::format(fmt::runtime(forms.at(need.kind)), need.object);
}

std::string silence_of(const std::string& task) {
  return fmt::format("{0} does not answer: it is frozen, cut off or dead. `drop {0}` gives it up",
                     task);
}

/// For a need that no pending step can meet.
Cause unmet(const Need& need) {
  static const std::map<std::string, Cause> causes{
      {"element",
       {Cause::Rank::stuck,
        "the queue \"{0}\" is starved: no pending step enqueues to it. Try `enqueue {0} VALUE` or "
        "`close {0}`"}},
      {"room",
       {Cause::Rank::stuck,
        "the queue \"{0}\" is full, and no pending step dequeues from it. Try `dequeue {0}`"}},
      {"mutex",
       {Cause::Rank::stuck,
        "the mutex \"{0}\" is held, and no pending step releases it. `dequeue {0}` does"}},
      {"input", {Cause::Rank::passing, "the input \"{0}\" is starved: its reader is behind"}},
      {"lease", {Cause::Rank::passing, "a checkpoint or a shell is reading \"{0}\""}},
      {"lane", {Cause::Rank::momentary, "it is about to run"}},
      {"tensor", {Cause::Rank::momentary, "the tensor is on its way from {0}"}},
      {"kernel", {Cause::Rank::passing, "{1} has not answered yet"}},
      {"computing", {Cause::Rank::passing, "{1} is computing"}}};
  const Cause& cause = causes.at(need.kind);
  return {cause.rank, fmt::format(fmt::runtime(cause.text), need.object, need.node)};
}

class Detective {
 public:
  Detective(const Report& waits, const std::vector<std::string>& silent)
      : silent_{silent.begin(), silent.end()} {
    for (const Report::Row& row : waits.rows) {
      const Need need{waits.get<int64_t>(row, "step"), waits.text(row, "task"),
                      waits.text(row, "kind"),         waits.text(row, "object"),
                      waits.text(row, "node"),         waits.get<double>(row, "seconds")};
      if (waits.text(row, "role") == "needs") {
        needs_[need.step].push_back(need);
      } else {
        givers_[{need.task, need.kind, need.object}][need.step].insert(need.node);
      }
    }
  }

  Report report() {
    constexpr size_t most_steps = 100;
    Report report{{"step", "task", "node", "waits_for", "seconds"}};
    for (const auto& [step, needs] : needs_) {
      if (report.notes.size() == most_steps) {
        report.notes.push_back(fmt::format("and {} more steps", needs_.size() - most_steps));
        break;
      }
      for (const Need& need : needs)
        report.rows.push_back({step, need.task, need.node, awaited(need), need.seconds});
      seen_.clear();
      path_.clear();
      const Cause cause = follow({step, ""});
      report.notes.push_back(
          fmt::format("step {}: {}", step, cause.text.empty() ? "it is under way" : cause.text));
    }
    for (const std::string& task : silent_) {
      const auto names_it = [&](const std::string& note) {
        return note.ends_with(silence_of(task));
      };
      if (std::ranges::none_of(report.notes, names_it)) report.notes.push_back(silence_of(task));
    }
    if (report.notes.empty()) report.notes.emplace_back("no step is pending");
    return report;
  }

 private:
  /// It must have all that it needs, so the worst cause counts.
  Cause follow(const Party& party) {
    constexpr size_t longest_path = 200;
    Cause worst;
    const auto found = needs_.find(party.step);
    if (found == needs_.end() || path_.size() > longest_path) return worst;
    for (const Need& need : found->second) {
      if (!party.has(need) || !seen_.insert(&need).second) continue;
      path_.push_back(&need);
      Cause cause = explain(need);
      path_.pop_back();
      if (cause.rank > worst.rank) worst = std::move(cause);
    }
    return worst;
  }

  /// Any one giver will do, so the mildest cause counts.
  Cause explain(const Need& need) {
    if (need.kind == "tensor") {
      if (silent_.contains(need.object))
        return ending_in({Cause::Rank::silent, silence_of(need.object)});
      const Cause cause = follow({need.step, need.object});
      return cause.rank == Cause::Rank::none ? ending_in(unmet(need)) : cause;
    }
    const auto givers = givers_.find({need.task, need.kind, need.object});
    if (givers == givers_.end()) return ending_in(unmet(need));
    std::optional<Cause> mildest;
    for (const auto& [giver, gates] : givers->second) {
      Cause cause = follow_giver(need, {giver, need.task, gates});
      if (cause.rank == Cause::Rank::none) continue;
      if (!mildest || cause.rank < mildest->rank) mildest = std::move(cause);
    }
    return mildest.value_or(Cause{});
  }

  Cause follow_giver(const Need& need, const Party& giver) {
    // A run takes its leases in one order, and keeps none across a wait.
    if (need.kind == "lease" || need.kind == "lane")
      return ending_in({Cause::Rank::passing, fmt::format("step {} is using it", giver.step)});
    const auto is_on_path = [&](const Need* earlier) { return giver.has(*earlier); };
    return std::ranges::any_of(path_, is_on_path) ? deadlock(giver.step) : follow(giver);
  }

  Cause deadlock(int64_t giver) const {
    return ending_in(
        {Cause::Rank::deadlock,
         fmt::format("that must come from step {0}. It is a deadlock: `cancel {0}` ends it",
                     giver)});
  }

  /// With the way there.
  Cause ending_in(const Cause& cause) const {
    std::string text;
    for (size_t i = 0; i < path_.size(); ++i) {
      const Need& need = *path_[i];
      if (need.kind == "computing") continue;
      const bool is_other = i > 0 && need.step != path_[i - 1]->step;
      text += fmt::format(
          "{}{} waits for {}; ",
          is_other ? fmt::format("that must come from step {}, in which ", need.step) : "",
          need.task, awaited(need));
    }
    return {cause.rank, text + cause.text};
  }

  std::set<std::string> silent_;
  std::map<int64_t, std::vector<Need>> needs_;
  /// By task, kind and object.
  std::map<std::array<std::string, 3>, std::map<int64_t, Gates>> givers_;
  std::set<const Need*> seen_;
  std::vector<const Need*> path_;
};

}  // namespace

Report explain_waits(const Report& waits, const std::vector<std::string>& silent_tasks) {
  return Detective{waits, silent_tasks}.report();
}

}  // namespace actorflow
