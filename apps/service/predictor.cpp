#include "apps/service/predictor.hpp"

#include "apps/service/json_answers.hpp"
#include "apps/service/reports.hpp"

namespace actorflow::service {
namespace {

struct Asked {
  Call* call;
  Query query;
};

template <class Answer>
void answer_with(Call& call, const Answer& answer) {
  HttpResponse response;
  try {
    response.body = answer();
  } catch (...) {
    response = failure_response(Error::from_current_exception());
  }
  call.respond(std::move(response));
}

std::string answer_to(const Query& query, const NamedTensors& outputs) {
  return query.is_by_column ? columns_answer(outputs) : rows_answer(outputs);
}

void answer_alone(Asked& asked, const Servable& servable, ServiceMetrics& metrics) {
  answer_with(*asked.call, [&] {
    const NamedTensors outputs = servable.predict(asked.query);
    metrics.count_batch(asked.query.instances.size());
    return answer_to(asked.query, outputs);
  });
}

/// False, with none answered, if the step fails.
bool answer_together(std::span<Asked> group, const Servable& servable, ServiceMetrics& metrics) {
  Query all{group[0].query.signature};
  for (Asked& asked : group)
    std::ranges::move(asked.query.instances, std::back_inserter(all.instances));
  NamedTensors outputs;
  try {
    outputs = servable.predict(all);
  } catch (const std::exception&) {
    auto next = all.instances.begin();
    for (Asked& asked : group) {
      for (Instance& instance : asked.query.instances) instance = std::move(*next++);
    }
    return false;
  }
  metrics.count_batch(all.instances.size());
  int64_t first = 0;
  for (Asked& asked : group) {
    const int64_t end = first + std::ssize(asked.query.instances);
    answer_with(*asked.call, [&] {
      NamedTensors own;
      for (const auto& named : outputs) own[named.first] = named.second.rows(first, end);
      return answer_to(asked.query, own);
    });
    first = end;
  }
  return true;
}

}  // namespace

void answer_predictions(std::vector<Call>& calls, const Servable& servable,
                        ServiceMetrics& metrics) {
  // A SavedModel's columns need not have rows.
  const bool splits_columns = servable.model() != nullptr;
  std::map<std::string, std::vector<Asked>> by_signature;
  std::vector<Asked> alone;
  for (Call& call : calls) {
    try {
      Asked asked{&call, parse_query(std::move(call.request.body), splits_columns)};
      const bool has_rows = splits_columns || !asked.query.is_by_column;
      (has_rows ? by_signature[asked.query.signature] : alone).push_back(std::move(asked));
    } catch (...) {
      call.respond(failure_response(Error::from_current_exception()));
    }
  }
  for (auto& [signature, group] : by_signature) {
    if (group.size() > 1 && answer_together(group, servable, metrics)) continue;
    std::ranges::move(group, std::back_inserter(alone));
  }
  for (Asked& asked : alone) answer_alone(asked, servable, metrics);
}

}  // namespace actorflow::service
