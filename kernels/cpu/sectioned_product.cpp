#include "kernels/cpu/sectioned_product.hpp"

#include <bit>
#include <numeric>

#include "kernels/cpu/sparse_product.hpp"
#include "kernels/team.hpp"

namespace actorflow::cpu {
namespace {

int64_t sections_of(const Product& p) {
  constexpr int64_t least_depth = 256;
  constexpr int64_t most = 16;
  if (!p.transpose_a || p.transpose_b) return 1;
  // The sections' sums must be small beside the operands.
  const int64_t room = p.k * (p.m + p.n) / 4 / (p.m * p.n);
  return std::bit_floor<uint64_t>(std::clamp<int64_t>(std::min(room, p.k / least_depth), 1, most));
}

class SectionedProduct {
 public:
  SectionedProduct(const Product& p, int budget)
      : p_{p},
        sections_{sections_of(p)},
        depth_{parts_of(p.k, sections_)},
        threads_{threads_for_products(p.work(), budget)},
        whole_{p.m, depth_, p.n},
        last_{p.m, p.k - (sections_ - 1) * depth_, p.n},
        shares_{
            whole_.share_out(static_cast<int>(threads_ / std::gcd<int64_t>(threads_, sections_)))} {
  }

  void operator()(KernelContext& c, float* result, const Finisher* finish) const {
    if (may_skip_zeros(p_) && multiply_skipping_zeros(c, p_, threads_, result, finish)) return;
    const int64_t size = p_.m * p_.n;
    Tensor space = c.temporary(DType::float32, {sections_ - 1, size});
    float* others = space.mutable_values<float>().data();
    const MatrixView a = p_.left(c);
    const MatrixView b = p_.right(c);
    const int64_t shares = std::ssize(shares_);
    share_balanced(c, sections_ * shares, threads_, [&](int64_t i) {
      const int64_t section = i / shares;
      (section + 1 < sections_ ? whole_ : last_)
          .multiply({a.from(0, section * depth_), b.from(section * depth_, 0),
                     section == 0 ? result : others + (section - 1) * size},
                    shares_[i % shares]);
    });
    c.parallel_for(size, sections_, [&](int64_t begin, int64_t end) {
      for (int64_t section = 1; section < sections_; ++section) {
        std::transform(result + begin, result + end, others + (section - 1) * size + begin,
                       result + begin, std::plus{});
      }
      if (finish != nullptr) (*finish)(begin, end - begin, result + begin);
    });
  }

 private:
  Product p_;
  int64_t sections_;
  int64_t depth_;
  int threads_;
  MatrixProduct whole_;
  MatrixProduct last_;
  std::vector<MatrixProduct::Share> shares_;
};

}  // namespace

bool suits_sections(const Product& product) { return sections_of(product) > 1; }

Producer sectioned_product(const Product& product, int thread_budget) {
  return {SectionedProduct{product, thread_budget}};
}

}  // namespace actorflow::cpu
