#include <actorflow/passes.hpp>

#include "ops/passes/rewriter.hpp"

namespace actorflow {
namespace {

Program rewrite(const Program& program, const Rewriter::Rule& rule) {
  return prune(Rewriter::apply(program, {&rule, 1}));
}

}  // namespace

Program prune(const Program& program) { return Rewriter::apply(program, {}); }

Program remove_identities(const Program& program) { return rewrite(program, identity_removal()); }

Program eliminate_common_subexpressions(const Program& program) {
  return rewrite(program, subexpression_elimination());
}

Program fold_constants(const Program& program, const Evaluator& evaluate, size_t most_bytes) {
  return rewrite(program, constant_folding(evaluate, most_bytes));
}

Program optimize_leaving_unused(const Program& program, const Evaluator& evaluate) {
  const std::array rules{identity_removal(), constant_folding(evaluate, default_fold_limit),
                         subexpression_elimination()};
  return Rewriter::apply(program, rules);
}

Program optimize(const Program& program, const Evaluator& evaluate) {
  return prune(optimize_leaving_unused(program, evaluate));
}

}  // namespace actorflow
