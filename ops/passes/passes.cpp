#include <actorflow/passes.hpp>

#include "ops/passes/rewriter.hpp"

namespace actorflow {
namespace {

Program rewrite(const Program& program, std::initializer_list<Rewriter::Rule> rules) {
  const Program result = Rewriter::apply(program, rules);
  const auto is_feed = [](const Node* node) { return node->def.op == "Placeholder"; };
  const std::vector<const Node*> needed = needed_nodes(result);
  const size_t used = needed.size() - std::ranges::count_if(needed, is_feed) + result.feeds.size();
  return used == result.graph.node_count() ? result : prune(result);
}

}  // namespace

Program prune(const Program& program) { return Rewriter::apply(program, {}); }

Program remove_identities(const Program& program) { return rewrite(program, {identity_removal()}); }

Program eliminate_common_subexpressions(const Program& program) {
  return rewrite(program, {subexpression_elimination()});
}

Program fold_constants(const Program& program, const Evaluator& evaluate, size_t most_bytes) {
  return rewrite(program, {constant_folding(evaluate, most_bytes)});
}

Program optimize(const Program& program, const Evaluator& evaluate) {
  return rewrite(program, {identity_removal(), constant_folding(evaluate, default_fold_limit),
                           subexpression_elimination()});
}

}  // namespace actorflow
