#include "kernels/cpu/float_product.hpp"

#include "kernels/cpu/sectioned_product.hpp"
#include "kernels/cpu/sparse_product.hpp"
#include "kernels/invocation.hpp"
#include "kernels/team.hpp"

namespace actorflow::cpu {
namespace {

class FloatProduct {
 public:
  FloatProduct(const Product& p, const StridedWalk<2>& batches, int budget)
      : p_{p}, batches_{batches}, product_{p.m, p.k, p.n} {
    const int64_t count = batches.count();
    threads_ = threads_for_products(p.work() * static_cast<double>(count), budget);
    const bool shares_out_evenly = count % threads_ == 0 || count >= 4 * threads_;
    shares_ = product_.share_out(shares_out_evenly ? 1 : threads_);
    // Beside more rows, packing takes too little of the time to be worth the memory.
    constexpr int64_t most_rows = 256;
    may_keep_packed_ = count == 1 && p.m <= most_rows && shares_[0].rows.size() == p.m &&
                       (p.m > most_strip_rows || p.transpose_b);
  }

  bool needs_result() const { return product_.needs_result(); }

  void operator()(KernelContext& c, float* result, const Finisher* finish) {
    if (may_skip_zeros_ && multiply_skipping_zeros(c, p_, threads_, result, finish)) return;
    MatrixProduct::Operands operands{p_.left(c), p_.right(c), result, finish};
    operands.goes_backwards = went_backwards_ = !went_backwards_;
    const detail::Invocation& invocation = KernelAccess::invocation(c);
    if (may_keep_packed_ && invocation.loop_entry != 0 && invocation.inputs[1].is_invariant) {
      if (!packed_.has_value()) packed_ = c.temporary(DType::float32, {product_.packed_size()});
      operands.packed = packed_.mutable_values<float>().data();
      operands.packs = packed_in_ != invocation.loop_entry;
    }
    const int64_t shares = std::ssize(shares_);
    share_balanced(c, batches_.count() * shares, threads_,
                   [&](int64_t i) { multiply(operands, i / shares, shares_[i % shares]); });
    packed_in_ = invocation.loop_entry;
  }

 private:
  void multiply(MatrixProduct::Operands operands, int64_t batch,
                const MatrixProduct::Share& share) const {
    if (batches_.count() == 1) return product_.multiply(operands, share);
    const auto matrices_of = [&, a = operands.a.data, b = operands.b.data](int64_t index) {
      std::array<const float*, 2> matrices{};
      batches_.visit(index, index + 1, [&](const auto& at, int64_t /*length*/) {
        matrices = {a + at[0] * p_.m * p_.k, b + at[1] * p_.k * p_.n};
      });
      return matrices;
    };
    const int64_t size = p_.m * p_.n;
    // A small product is over before it could fetch its own operands.
    constexpr int64_t most_fetched = 32 * 1024;
    if (batch + 1 < batches_.count() && (p_.m + p_.n) * p_.k + size <= most_fetched) {
      const auto [a, b] = matrices_of(batch + 1);
      operands.upcoming = {std::span{a, a + p_.m * p_.k}, std::span{b, b + p_.k * p_.n}};
      if (const float* result = operands.result)
        operands.upcoming[2] = {result + (batch + 1) * size, result + (batch + 2) * size};
    }
    const auto [a, b] = matrices_of(batch);
    operands.a.data = a;
    operands.b.data = b;
    operands.first_offset = batch * size;
    product_.multiply(operands, share);
  }

  Product p_;
  StridedWalk<2> batches_;
  MatrixProduct product_;
  std::vector<MatrixProduct::Share> shares_;
  int threads_ = 1;
  bool went_backwards_ = true;
  bool may_keep_packed_ = false;
  bool may_skip_zeros_ = batches_.count() == 1 && may_skip_zeros(p_);
  /// The right operand of a loop, which is packed in the first iteration alone.
  Tensor packed_;
  uint64_t packed_in_ = 0;
};

}  // namespace

Producer float_product(const Product& product, const StridedWalk<2>& batches, int thread_budget) {
  if (batches.count() == 1 && suits_sections(product))
    return sectioned_product(product, thread_budget);
  FloatProduct kernel{product, batches, thread_budget};
  const bool needs_result = kernel.needs_result();
  return {std::move(kernel), needs_result};
}

}  // namespace actorflow::cpu
