#include "actors/cluster/host/peers.hpp"

#include "schema/fail.hpp"

namespace actorflow {

Peers::Peers(detail::ClusterState& node, const LinkPtr& master_link, const WireMessage& open)
    : node_{node},
      session_{open.numbers.at(0)},
      own_{open.numbers.at(1)},
      master_{open.numbers.at(2)},
      master_link_{master_link},
      names_{open.fields.get<std::vector<std::string>>("tasks")},
      addresses_{open.fields.get<std::vector<std::string>>("addresses")},
      links_(names_.size()) {
  require(addresses_.size() == names_.size(), "the tasks and their addresses do not pair up");
  if (names_.at(own_) != node.name().to_string()) {
    fail(ErrorCode::failed_precondition,
         "the process there is {}: do all tasks have the same cluster?", node.name().to_string());
  }
  links_.at(master_) = master_link;
  links_[own_] = node.messenger().self();
}

std::vector<TaskName> Peers::tasks() const {
  std::vector<TaskName> all;
  std::ranges::transform(names_, std::back_inserter(all), TaskName::parse);
  return all;
}

void Peers::set_device_counts(const std::vector<int64_t>& counts) {
  constexpr int64_t most_devices = 1024;
  require(counts.size() == names_.size(), "each task needs a count of devices");
  for (size_t task = 0; task < counts.size(); ++task)
    task_of_device_.insert(task_of_device_.end(),
                           std::clamp<int64_t>(counts[task], 0, most_devices), task);
}

std::string Peers::name_of(size_t task) const {
  if (node_.options().spec.empty()) return "local";
  return TaskName::parse(names_.at(task)).job == "localhost" ? "client" : names_[task];
}

size_t Peers::number_of(size_t device) const {
  return device -
         (std::ranges::lower_bound(task_of_device_, task_of(device)) - task_of_device_.begin());
}

void Peers::connect(size_t task, const std::stop_token& stop) {
  const std::lock_guard dialling{dial_mutex_};
  if (link(task) || task < own_) return;
  try {
    const auto deadline = Messenger::Clock::now() + node_.options().peer_timeout;
    const LinkPtr dialled = node_.messenger().dial(addresses_[task], deadline, stop);
    node_.messenger().ask(dialled, message_of(Verb::greet, {session_, own_})).get();
    bind(task, dialled);
  } catch (const Error& error) {
    throw error.at("cannot reach " + names_[task]);
  }
}

void Peers::bind(size_t task, const LinkPtr& link) {
  const std::lock_guard lock{mutex_};
  links_.at(task) = link;
}

LinkPtr Peers::link(size_t task) const {
  const std::lock_guard lock{mutex_};
  return links_.at(task);
}

std::optional<size_t> Peers::task_on(const Link& link) const {
  const std::lock_guard lock{mutex_};
  const auto found = std::ranges::find(links_, &link, &LinkPtr::get);
  return found == links_.end() ? std::nullopt : std::optional<size_t>{found - links_.begin()};
}

Error Peers::lost(size_t task, std::string_view reason) const {
  return make_error(ErrorCode::unavailable, "lost {}: {}",
                    describe_task(TaskName::parse(names_[task]), addresses_[task]), reason);
}

}  // namespace actorflow
