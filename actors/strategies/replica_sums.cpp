#include "actors/strategies/replica_sums.hpp"

#include <actorflow/ops.hpp>

#include "actors/strategies/replica_layout.hpp"

namespace actorflow {
namespace {

/// Smaller quantities are packed together, up to about four times this.
constexpr int64_t own_bucket_bytes = 256 << 10;
/// A smaller piece would cost more as a message than it saves.
constexpr int64_t least_piece_bytes = 32 << 10;

Graph::Scope on(const DeviceName& device, const Output& beside) {
  return beside.graph().device_scope(device.to_string());
}

Output brought_to(const DeviceName& device, const ReplicaTerm& term, bool compress) {
  if (!compress || on_one_task(device, term.device)) return term.values;
  const auto there = on(term.device, term.values);
  const Output narrow = narrowed_for_wire(term.values);
  const auto here = on(device, narrow);
  return cast(narrow, term.values.dtype());
}

ReplicaTerm tree_sum(const DeviceName& target, std::span<const ReplicaTerm> terms, bool compress) {
  if (terms.size() == 1) return terms[0];
  const bool is_local = std::ranges::all_of(
      terms, [&](const ReplicaTerm& term) { return on_one_task(term.device, terms[0].device); });
  const DeviceName& device = is_local ? terms[0].device : target;
  const size_t half = (terms.size() + 1) / 2;
  const Output left = brought_to(device, tree_sum(target, terms.first(half), compress), compress);
  const Output right =
      brought_to(device, tree_sum(target, terms.subspan(half), compress), compress);
  const auto here = on(device, left);
  return {left + right, {}, device};
}

/// Quantities that are reduced as one list.
struct Bucket {
  DType dtype;
  std::vector<size_t> members{};
  std::vector<int64_t> sizes{};
  int64_t size = 0;

  int64_t bytes() const { return size * static_cast<int64_t>(size_of(dtype)); }
};

class AllReduce {
 public:
  AllReduce(const std::vector<Summand>& summands, const std::vector<DeviceName>& devices,
            bool compress)
      : summands_{summands},
        devices_{devices},
        compress_{compress},
        sums_(devices.size(), ReplicaTerms(summands.size())) {}

  std::vector<ReplicaTerms> run() && {
    std::map<DType, Bucket> open;
    for (size_t i = 0; i < summands_.size(); ++i) {
      const ReplicaTerm& first = summands_[i].terms[0];
      const DType dtype = first.values.dtype();
      const int64_t size = summands_[i].shape.element_count();
      if (first.rows) {
        gather_rows(i);
      } else if (size == any) {
        share_out(i);
      } else if (const Bucket alone{dtype, {i}, {size}, size}; alone.bytes() >= own_bucket_bytes) {
        reduce(alone);
      } else {
        Bucket& bucket = open.try_emplace(dtype, Bucket{dtype}).first->second;
        bucket.members.push_back(i);
        bucket.sizes.push_back(size);
        bucket.size += size;
        if (bucket.bytes() >= 4 * own_bucket_bytes) reduce(open.extract(dtype).mapped());
      }
    }
    for (const auto& entry : open) reduce(entry.second);
    return std::move(sums_);
  }

 private:
  /// Every device gets the rounded values, the one that has the exact ones too.
  Output for_all(const ReplicaTerm& term) const {
    const auto there = on(term.device, term.values);
    return compress_ ? narrowed_for_wire(term.values) : term.values;
  }

  const DeviceName& next_owner() { return devices_[owners_chosen_++ % devices_.size()]; }

  void gather_rows(size_t index) {
    ReplicaTerms terms = summands_[index].terms;
    const DType dtype = terms[0].values.dtype();
    for (ReplicaTerm& term : terms) term.values = for_all(term);
    for (size_t d = 0; d < devices_.size(); ++d) {
      ReplicaTerm& sum = sums_[d][index] = sum_on(devices_[d], terms);
      const auto here = on(devices_[d], sum.values);
      sum.values = cast(sum.values, dtype);
    }
  }

  /// For a quantity whose size is not known, and so cannot be cut.
  void share_out(size_t index) {
    const ReplicaTerm sum = sum_on(next_owner(), summands_[index].terms, compress_);
    const Output sent = for_all(sum);
    for (size_t d = 0; d < devices_.size(); ++d) {
      const auto here = on(devices_[d], sent);
      sums_[d][index] = {cast(sent, sum.values.dtype()), {}, devices_[d]};
    }
  }

  /// By piece, a term from each replica.
  std::vector<ReplicaTerms> cut_into_pieces(const Bucket& bucket) const {
    const int64_t count =
        std::clamp<int64_t>(bucket.bytes() / least_piece_bytes, 1, std::ssize(devices_));
    std::vector<int64_t> sizes(count);
    for (int64_t piece = 0; piece < count; ++piece) sizes[piece] = (bucket.size + piece) / count;
    std::vector<ReplicaTerms> pieces(count);
    const ReplicaTerms& firsts = summands_[bucket.members[0]].terms;
    for (size_t replica = 0; replica < firsts.size(); ++replica) {
      const auto there = on(firsts[replica].device, firsts[replica].values);
      Outputs lists;
      for (size_t i = 0; i < bucket.members.size(); ++i) {
        const Output& values = summands_[bucket.members[i]].terms[replica].values;
        lists.push_back(reshape(values, Shape{bucket.sizes[i]}));
      }
      const Output packed = lists.size() == 1 ? lists[0] : concat(lists, 0);
      const Outputs parts = count == 1 ? Outputs{packed} : split_into(packed, sizes);
      for (int64_t piece = 0; piece < count; ++piece)
        pieces[piece].push_back({parts[piece], {}, firsts[replica].device});
    }
    return pieces;
  }

  void reduce(const Bucket& bucket) {
    Outputs reduced;
    for (const ReplicaTerms& piece : cut_into_pieces(bucket))
      reduced.push_back(for_all(sum_on(next_owner(), piece, compress_)));
    for (size_t d = 0; d < devices_.size(); ++d) {
      const auto here = on(devices_[d], reduced[0]);
      Outputs pieces;
      for (const Output& piece : reduced) pieces.push_back(cast(piece, bucket.dtype));
      const Output whole = pieces.size() == 1 ? pieces[0] : concat(pieces, 0);
      const Outputs lists =
          bucket.members.size() == 1 ? Outputs{whole} : split_into(whole, bucket.sizes);
      for (size_t i = 0; i < lists.size(); ++i) {
        const size_t member = bucket.members[i];
        sums_[d][member] = {reshape(lists[i], summands_[member].shape), {}, devices_[d]};
      }
    }
  }

  const std::vector<Summand>& summands_;
  const std::vector<DeviceName>& devices_;
  bool compress_;
  std::vector<ReplicaTerms> sums_;
  size_t owners_chosen_ = 0;
};

}  // namespace

ReplicaTerm with_distinct_rows(const ReplicaTerm& term) {
  if (!term.rows) return term;
  const auto here = on(term.device, term.values);
  const Selection distinct = unique(term.rows);
  return {unsorted_segment_sum(term.values, distinct.indices, size_of(distinct.values)),
          distinct.values, term.device};
}

ReplicaTerm weighted(const ReplicaTerm& term, const Output& weight) {
  const auto here = on(term.device, term.values);
  return {multiply_no_nan(term.values, cast(weight, term.values.dtype())), term.rows, term.device};
}

Output narrowed_for_wire(const Output& values) {
  constexpr int64_t least_elements = 256;
  const int64_t size = values.shape().element_count();
  const bool narrows = values.dtype() == DType::float32 && (size == any || size >= least_elements);
  return narrows ? cast(values, DType::bfloat16) : values;
}

ReplicaTerm sum_on(const DeviceName& device, const ReplicaTerms& terms, bool compress) {
  if (!terms[0].rows) return tree_sum(device, terms, compress);
  Outputs values;
  Outputs rows;
  for (const ReplicaTerm& term : terms) {
    values.push_back(brought_to(device, term, compress));
    rows.push_back(term.rows);
  }
  const auto here = on(device, values[0]);
  return {concat(values, 0), concat(rows, 0), device};
}

std::vector<ReplicaTerms> all_reduce(const std::vector<Summand>& summands,
                                     const std::vector<DeviceName>& devices, bool compress) {
  return AllReduce{summands, devices, compress}.run();
}

}  // namespace actorflow
