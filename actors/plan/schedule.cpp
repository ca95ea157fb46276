#include "actors/plan/schedule.hpp"

#include <numeric>
#include <queue>
#include <set>
#include <unordered_map>

#include "schema/fail.hpp"

namespace actorflow {
namespace {

/// Sets of waiting nodes, each stored once and known by a number. 0 is the empty set.
class WaitSets {
 public:
  using Members = std::vector<size_t>;

  WaitSets() { intern({}); }

  const Members& members(size_t set) const { return *sets_[set]; }
  size_t intern(Members members) {
    const auto [entry, added] = ids_.emplace(std::move(members), sets_.size());
    if (added) sets_.push_back(&entry->first);
    if (added && (stored_ += entry->first.size()) > most_stored) {
      fail(ErrorCode::resource_exhausted,
           "the step has too many queue ops or asynchronous kernels that follow each other: "
           "put them in a loop");
    }
    return entry->second;
  }
  size_t either(size_t a, size_t b) {
    if (a == b || a == 0 || b == 0) return std::max(a, b);
    Members result;
    std::ranges::set_union(members(a), members(b), std::back_inserter(result));
    return intern(std::move(result));
  }
  size_t both(size_t a, size_t b) {
    if (a == b || a == 0 || b == 0) return std::min(a, b);
    Members result;
    std::ranges::set_intersection(members(a), members(b), std::back_inserter(result));
    return intern(std::move(result));
  }

 private:
  /// A chain of n waits stores n * n / 2 members, so this allows some 8,000.
  static constexpr size_t most_stored = size_t{1} << 25;

  size_t stored_ = 0;
  std::map<Members, size_t> ids_;
  std::vector<const Members*> sets_;
};

class Scheduler {
 public:
  explicit Scheduler(std::span<const Work> work) {
    link(work);
    WaitSets::Members waits;
    for (size_t i = 0; i < items_.size(); ++i) {
      if (items_[i].waits && !items_[i].follows_commit) waits.push_back(i);
    }
    waits_before_commit_ = sets_.intern(std::move(waits));
    propagate_waits();
    delay_reads();
    propagate_waits();
  }

  std::vector<ScheduledUnit> units() {
    std::vector<ScheduledUnit> units;
    std::map<size_t, uint32_t> run_of_set;
    for (const size_t index : execution_order()) {
      Item& item = items_[index];
      const auto fresh = static_cast<uint32_t>(units.size());
      item.unit = item.waits ? fresh : run_of_set.emplace(item.after, fresh).first->second;
      if (item.unit == fresh) units.push_back({{}, item.waits, {}});
      units[item.unit].work.push_back({item.work, waits_followed(item), item.follows_commit});
    }
    for (const auto& [from, to] : unit_edges()) {
      if (from != to) units[from].successors.push_back(to);
    }
    return units;
  }

 private:
  struct Item {
    size_t work;
    Effect effect;
    bool waits;
    bool changes_input;
    bool is_urgent;
    bool follows_commit;
    std::vector<size_t> inputs{};
    std::vector<size_t> users{};
    /// The waits that it is made to follow, though no edge says so.
    size_t delayed_by = 0;
    /// All the waits that it follows.
    size_t after = 0;
    uint32_t unit = 0;

    bool acts_at_once() const { return waits || effect == Effect::writes; }
    bool precedes_commit() const { return !follows_commit && effect != Effect::commits; }
  };

  std::vector<size_t> waits_followed(const Item& item) const {
    std::vector<size_t> waits;
    if (!item.acts_at_once()) return waits;
    for (const size_t wait : sets_.members(item.after)) waits.push_back(items_[wait].work);
    return waits;
  }

  void link(std::span<const Work> all) {
    std::vector<size_t> order(all.size());
    std::iota(order.begin(), order.end(), 0);
    std::stable_partition(order.begin(), order.end(),
                          [&](size_t index) { return all[index].first_read; });
    std::vector<std::optional<size_t>> item_of(all.size());
    std::unordered_map<std::string_view, std::vector<size_t>> first_reads;
    for (const size_t index : order) {
      const Work& work = all[index];
      Item item{index,          work.effect,        work.waits, work.changes_input,
                work.is_urgent, work.follows_commit};
      const auto depend_on = [&](size_t source) {
        if (!item_of[source]) return;
        item.inputs.push_back(*item_of[source]);
        item.follows_commit = item.follows_commit || !items_[*item_of[source]].precedes_commit();
        items_[*item_of[source]].users.push_back(items_.size());
      };
      std::ranges::for_each(work.inputs, depend_on);
      for (const std::string_view variable : work.variables) {
        if (work.first_read) first_reads[variable].push_back(index);
        if (work.effect == Effect::writes) std::ranges::for_each(first_reads[variable], depend_on);
      }
      if (item.inputs.empty() && work.inert) continue;
      item_of[index] = items_.size();
      items_.push_back(std::move(item));
    }
  }

  void propagate_waits() {
    for (Item& item : items_) {
      item.after = item.effect == Effect::commits ? waits_before_commit_ : item.delayed_by;
      for (const size_t input : item.inputs) {
        item.after = sets_.either(item.after, items_[input].after);
        if (items_[input].waits) item.after = sets_.either(item.after, sets_.intern({input}));
      }
    }
  }

  /// Random nodes go with the reads, since a training step's numbers depend on its commit count.
  void delay_reads() {
    std::vector<size_t> bearable(items_.size(), waits_before_commit_);
    size_t bearable_by_reads = waits_before_commit_;
    for (size_t i = items_.size(); i-- > 0;) {
      const Item& item = items_[i];
      if (item.acts_at_once()) bearable[i] = sets_.both(bearable[i], item.after);
      for (const size_t input : item.inputs)
        bearable[input] = sets_.both(bearable[input], bearable[i]);
      if (item.effect == Effect::reads) {
        bearable_by_reads = sets_.both(bearable_by_reads, bearable[i]);
      }
    }
    for (size_t i = 0; i < items_.size(); ++i) {
      if (items_[i].effect == Effect::reads || items_[i].effect == Effect::random) {
        items_[i].delayed_by = sets_.both(bearable_by_reads, bearable[i]);
      }
    }
  }

  static int lateness(const Item& item) {
    if (item.effect == Effect::commits) return 2;
    if (item.follows_commit) return 3;
    if (item.is_urgent) return -1;
    return item.effect == Effect::writes || item.changes_input ? 1 : 0;
  }

  std::vector<size_t> execution_order() const {
    using Key = std::pair<int, size_t>;
    std::priority_queue<Key, std::vector<Key>, std::greater<>> ready;
    std::vector<size_t> missing;
    for (const Item& item : items_) {
      if (item.inputs.empty()) ready.emplace(lateness(item), missing.size());
      missing.push_back(item.inputs.size());
    }
    std::vector<size_t> order;
    while (!ready.empty()) {
      order.push_back(ready.top().second);
      ready.pop();
      for (const size_t user : items_[order.back()].users) {
        if (--missing[user] == 0) ready.emplace(lateness(items_[user]), user);
      }
    }
    return order;
  }

  std::set<std::pair<uint32_t, uint32_t>> unit_edges() const {
    std::set<std::pair<uint32_t, uint32_t>> edges;
    std::set<uint32_t> early_units;
    std::set<uint32_t> commit_units;
    for (const Item& item : items_) {
      for (const size_t input : item.inputs) edges.emplace(items_[input].unit, item.unit);
      for (const size_t wait : sets_.members(item.delayed_by))
        edges.emplace(items_[wait].unit, item.unit);
      if (item.precedes_commit()) early_units.insert(item.unit);
      if (item.effect == Effect::commits) commit_units.insert(item.unit);
    }
    for (const uint32_t commit : commit_units) {
      for (const uint32_t early : early_units) edges.emplace(early, commit);
    }
    return edges;
  }

  std::vector<Item> items_;
  WaitSets sets_;
  size_t waits_before_commit_ = 0;
};

}  // namespace

std::vector<ScheduledUnit> schedule(std::span<const Work> work) { return Scheduler{work}.units(); }

}  // namespace actorflow
