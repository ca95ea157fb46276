#include "actors/cluster/master/roster.hpp"

#include <random>

#include "actors/cluster/host/hosted_session.hpp"
#include "schema/fail.hpp"

namespace actorflow {

uint64_t unique_number() {
  std::random_device entropy;
  return std::uniform_int_distribution<uint64_t>{1}(entropy);
}

Roster::Roster(detail::ClusterState& node, const Graph& graph, const SessionOptions& options,
               const std::vector<TaskName>& tasks)
    : node_{node}, session_{unique_number()} {
  for (const TaskName& task : tasks.empty() ? node.options().spec.tasks() : tasks)
    seats_.push_back({task, node.directory().find(task).address});
  if (is_client()) seats_.push_back({node.name(), ""});
  own_ = std::ranges::find(seats_, node.name(), &Seat::name) - seats_.begin();
  tasks.empty() ? dial() : take_open_links();
  try {
    open(graph, options);
  } catch (...) {
    close();
    throw;
  }
}

void Roster::dial() {
  constexpr std::chrono::seconds before_telling{3};
  const auto start = Messenger::Clock::now();
  const auto deadline = start + node_.options().patience;
  for (Seat& seat : seats_) {
    try {
      const auto soon = std::min(deadline, Messenger::Clock::now() + before_telling);
      seat.link = node_.link_to(seat.name, soon, node_.stop_token());
    } catch (const Error& error) {
      if (error.code() != ErrorCode::unavailable || node_.stop_token().stop_requested() ||
          Messenger::Clock::now() >= deadline) {
        throw;
      }
      node_.warn(fmt::format("waiting for {} to start", describe_task(seat.name, seat.address)));
      seat.link = node_.link_to(seat.name, deadline, node_.stop_token());
    }
    if (!seat.address.empty()) seat.address = node_.directory().find(seat.name).address;
  }
}

void Roster::take_open_links() {
  for (Seat& seat : seats_) {
    seat.link = seat.name == node_.name() ? node_.messenger().self()
                                          : node_.messenger().dialled(seat.address);
    if (!seat.link) fail(ErrorCode::unavailable, "lost {}", describe_task(seat.name, seat.address));
  }
}

void Roster::open(const Graph& graph, const SessionOptions& options) {
  std::vector<std::string> names;
  std::vector<std::string> addresses;
  std::vector<LinkPtr> links;
  for (const Seat& seat : seats_) {
    names.push_back(seat.name.to_string());
    addresses.push_back(seat.address);
    links.push_back(seat.link);
  }
  const std::filesystem::path& folder = options.checkpoints;
  const Attrs fields{{"tasks", names},
                     {"addresses", addresses},
                     {"folder", folder.empty() ? "" : std::filesystem::absolute(folder).string()},
                     {"batch_ops", options.batch_ops},
                     {"optimize", options.optimize},
                     {"check_numerics", options.check_numerics}};
  Messages requests;
  for (size_t task = 0; task < seats_.size(); ++task)
    requests[task] = message(Verb::open, {task, own_}, fields);
  for (const auto& [task, answer] : ask(std::move(requests))) {
    Seat& seat = seats_[task];
    const auto& kernels = answer.fields.get<std::vector<std::string>>("kernels");
    seat.kernels.insert(kernels.begin(), kernels.end());
    seat.device_count = static_cast<int64_t>(answer.numbers.at(0));
    for (int number = 0; number < seat.device_count; ++number) {
      devices_.push_back(seat.name.device(number));
      task_of_device_.push_back(task);
    }
  }
  node_.hosted(session_)->share_with_master(graph, links, options.on_warning);
}

WireMessage Roster::message(Verb verb, std::vector<uint64_t> numbers, Attrs fields) const {
  numbers.insert(numbers.begin(), session_);
  return message_of(verb, std::move(numbers), std::move(fields));
}

Roster::Messages Roster::for_each_task(const WireMessage& request) const {
  Messages requests;
  for (size_t task = 0; task < seats_.size(); ++task) requests[task] = request;
  return requests;
}

std::map<size_t, Result<WireMessage>> Roster::try_asking(Messages requests,
                                                         bool until_a_loss) const {
  std::map<size_t, std::future<WireMessage>> pending;
  while (!requests.empty()) {
    auto entry = requests.extract(requests.begin());
    pending[entry.key()] =
        node_.messenger().ask(seats_[entry.key()].link, std::move(entry.mapped()));
  }
  std::map<size_t, Result<WireMessage>> answers;
  const auto is_any_lost = [&] {
    return std::ranges::any_of(answers, [&](const auto& entry) {
      return !entry.second && !seats_[entry.first].link->is_open();
    });
  };
  const auto take = [&](size_t task, std::future<WireMessage>& answer) {
    try {
      answers.emplace(task, answer.get());
    } catch (const Error& error) {
      const bool is_lost = !seats_[task].link->is_open();
      answers.emplace(
          task, task == own_ ? error : error.at((is_lost ? "lost " : "on ") + describe(task)));
    }
  };
  while (!pending.empty() && !(until_a_loss && is_any_lost())) {
    pending.begin()->second.wait_for(std::chrono::milliseconds{20});
    for (auto next = pending.begin(); next != pending.end();) {
      const bool is_ready =
          next->second.wait_for(std::chrono::seconds{0}) == std::future_status::ready;
      if (is_ready) take(next->first, next->second);
      next = is_ready ? pending.erase(next) : std::next(next);
    }
  }
  return answers;
}

Roster::Messages Roster::ask(Messages requests) const {
  Messages answers;
  for (auto& [task, answer] : try_asking(std::move(requests), true))
    answers[task] = std::move(answer).value();
  return answers;
}

WireMessage Roster::ask(size_t task, WireMessage request) const {
  Messages requests;
  requests[task] = std::move(request);
  return std::move(ask(std::move(requests))[task]);
}

void Roster::close() {
  std::call_once(closed_, [this] { try_asking(for_each_task(message(Verb::close))); });
}

}  // namespace actorflow
