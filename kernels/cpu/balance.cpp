#include "kernels/cpu/balance.hpp"

#include "kernels/invocation.hpp"
#include "kernels/team.hpp"

namespace actorflow::cpu {

void share_balanced(KernelContext& c, int64_t count, int threads,
                    const std::function<void(int64_t)>& body) {
  if (threads == 1 || count == 1) {
    for (int64_t i = 0; i < count; ++i) body(i);
    return;
  }
  constexpr int64_t most_pieces = 256;
  const int64_t pieces = std::min({count, most_pieces, int64_t{12} * threads});
  std::array<std::atomic<bool>, most_pieces> is_taken{};
  // Returns false on meeting those who come from the other end.
  const auto take = [&](int64_t piece) {
    if (is_taken[piece].exchange(true, std::memory_order_relaxed)) return false;
    for (int64_t i = count * piece / pieces; i < count * (piece + 1) / pieces; ++i) body(i);
    return true;
  };
  const auto work = [&](int64_t thread) {
    const auto start = [&](int64_t owner) { return pieces * owner / threads; };
    for (int64_t piece = start(thread); piece < start(thread + 1); ++piece) take(piece);
    const int64_t neighbour = (thread + 1) % threads;
    for (int64_t piece = start(neighbour + 1); piece > start(neighbour) && take(piece - 1);)
      --piece;
  };
  KernelAccess::invocation(c).used_team = true;
  run_on_team(threads, std::cref(work));
}

}  // namespace actorflow::cpu
