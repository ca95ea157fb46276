#include "actors/cluster/master/copy_holders.hpp"

#include <algorithm>
#include <tuple>

namespace actorflow {
namespace {

std::string_view host_of(std::string_view address) { return address.substr(0, address.rfind(':')); }

}  // namespace

std::vector<size_t> copy_holders(const std::vector<TaskPlace>& tasks, size_t owner) {
  std::vector<size_t> holders;
  for (size_t distance = 1; distance < tasks.size(); ++distance) {
    const size_t task = (owner + distance) % tasks.size();
    if (!tasks[task].address.empty()) holders.push_back(task);
  }
  std::ranges::stable_sort(holders, {}, [&](size_t holder) {
    const auto& job = tasks[holder].task.job;
    return std::tuple{host_of(tasks[holder].address) == host_of(tasks[owner].address), job != "ps",
                      job == "evaluator"};
  });
  return holders;
}

}  // namespace actorflow
