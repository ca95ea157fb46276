#include "actors/cluster/host/tenancies.hpp"

#include "schema/fail.hpp"

namespace actorflow {

Tenancies::Claim Tenancies::claim(const std::string& folder, uint64_t lineage, uint64_t session,
                                  uint64_t predecessor) {
  constexpr size_t most_remembered = 256;
  if (folder.empty()) return {};
  const std::lock_guard lock{mutex_};
  Tenancy& tenancy = by_folder_[folder];
  if (std::ranges::count(tenancy.superseded, lineage) > 0)
    fail(ErrorCode::already_exists, "another process has taken over the job in {}", folder);
  if (tenancy.lineage != lineage)
    tenancy.superseded.push_back(std::exchange(tenancy.lineage, lineage));
  if (tenancy.superseded.size() > most_remembered) tenancy.superseded.pop_front();
  Claim made{std::exchange(tenancy.session, session), std::exchange(tenancy.estate, std::nullopt)};
  made.datasets = std::exchange(tenancy.datasets, {});
  tenancy.master.reset();
  if (made.evicted != predecessor) made.estate.reset();
  return made;
}

void Tenancies::leave(const std::string& folder, uint64_t session, const LinkPtr& master,
                      Checkpoint estate, Datasets datasets) {
  const std::lock_guard lock{mutex_};
  const auto found = by_folder_.find(folder);
  if (found == by_folder_.end() || found->second.session != session || !master->is_open())
    fail(ErrorCode::unavailable, "the session no longer has the job in {}", folder);
  found->second.estate = std::move(estate);
  found->second.datasets = std::move(datasets);
  found->second.master = master;
}

void Tenancies::lose(const Link& link) {
  const std::lock_guard lock{mutex_};
  for (auto& entry : by_folder_) {
    if (entry.second.master.get() != &link) continue;
    entry.second.estate.reset();
    entry.second.datasets.clear();
    entry.second.master.reset();
  }
}

}  // namespace actorflow
