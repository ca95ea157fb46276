// A fusion runs its parts' own loops, a tile at a time, so that their results stay in the cache.
#include "kernels/fusion.hpp"

#include <cstring>
#include <numeric>

#include "kernels/cpu/elementwise.hpp"
#include "kernels/cpu/producer.hpp"
#include "kernels/invocation.hpp"
#include "kernels/prefetch.hpp"
#include "kernels/spread.hpp"

namespace actorflow {
namespace cpu {
namespace {

constexpr size_t tile_bytes = 2048;
constexpr size_t most_registers = 24;
constexpr size_t most_values = 64;

/// One of a tile's operands. With a step of 0 it is one element, repeated.
struct Run {
  const void* data;
  int64_t step;
};

/// Copies into `spare` only if the elements are not in one piece.
template <class T>
Run spread_out(const T* input, const Spread& spread, int64_t offset, int64_t count, T* spare) {
  const auto [repeat, period] = spread;
  if (repeat == 1) {
    int64_t at = offset < period ? offset : offset % period;
    if (at + count <= period) return {input + at, 1};
    for (int64_t done = 0; done < count; done += period - std::exchange(at, 0)) {
      std::copy_n(input + at, std::min(period - at, count - done), spare + done);
    }
    return {spare, 1};
  }
  if (period == 1) return {input, 0};
  int64_t at = offset / repeat % period;
  int64_t length = repeat - offset % repeat;
  if (count <= length) return {input + at, 0};
  for (int64_t done = 0; done < count; done += std::exchange(length, repeat)) {
    std::fill_n(spare + done, std::min(length, count - done), input[at]);
    at = at + 1 == period ? 0 : at + 1;
  }
  return {spare, 1};
}

template <class T>
class FusedKernel {
 public:
  static Kernel build(std::span<const FusedPart> parts, std::span<const Shape> inputs,
                      const Shape& result) {
    FusedKernel kernel{inputs.size(), parts.size(), result.element_count()};
    const bool suits = kernel.size_ > 0 && inputs.size() + parts.size() <= most_values &&
                       kernel.add_steps(parts, inputs, result) &&
                       kernel.add_loads(inputs, result) && kernel.assign_registers();
    return suits ? Kernel{std::move(kernel)} : Kernel{};
  }

  void operator()(KernelContext& c) const {
    Arrays arrays;
    for (const Load& load : loads_) arrays.inputs[load.input] = c.in<T>(load.input);
    for (const View& view : views_) arrays.inputs[view.input] = c.in<T>(view.input);
    for (const Store& store : stores_) arrays.outputs[store.value] = allocate(c, store);
    find_streams(arrays);
    if constexpr (std::is_same_v<T, float>) {
      if (head_.produce) {
        const Finisher finish{[this, &arrays](int64_t offset, int64_t count, const T* values) {
                                run(arrays, offset, count, values);
                              },
                              [this, &arrays](int64_t offset, int64_t count, Lookahead& ahead) {
                                foresee(arrays, offset, count, ahead);
                              }};
        return head_.produce(c, head_space_ ? arrays.outputs[*head_space_] : nullptr, &finish);
      }
    }
    c.parallel_for(size_, cost_,
                   [&](int64_t begin, int64_t end) { run(arrays, begin, end - begin, nullptr); });
  }

 private:
  static constexpr int64_t tile = tile_bytes / sizeof(T);

  struct Step {
    UnaryLoop unary{};
    BinaryLoop binary{};
    uint32_t first = 0;
    uint32_t second = 0;
    uint32_t value = 0;
    /// Where a value that is not kept goes.
    std::optional<size_t> spare{};
    /// For a join, the piece that it fills.
    Pieces pieces{};
    int64_t piece = 0;
  };
  /// A value that is read from an input: a piece of it, or else all of it, broadcast.
  struct View {
    uint32_t input = 0;
    uint32_t value = 0;
    Pieces pieces{};
    int64_t piece = 0;
    std::optional<Spread> spread{};
    size_t spare = 0;
  };
  struct Load {
    uint32_t input = 0;
    Spread spread{};
    size_t spare = 0;
  };
  struct Store {
    uint32_t value = 0;
    /// The inputs that are done with by the time that it is first written.
    std::vector<size_t> reusable{};
  };
  /// An array, or a piece of one, that is passed through once.
  struct Stream {
    const T* at(int64_t offset) const {
      return data + (pieces == nullptr ? offset : pieces->place(piece, offset));
    }

    const T* data;
    const Pieces* pieces;
    int64_t piece;
  };
  struct Arrays {
    // These two are by value.
    std::array<const T*, most_values> inputs;
    std::array<T*, most_values> outputs;
    std::array<Stream, most_values> streams;
    size_t stream_count = 0;
  };

  FusedKernel(size_t inputs, size_t parts, int64_t size)
      : input_count_{static_cast<uint32_t>(inputs)},
        last_use_(inputs + parts),
        size_{size},
        run_{size} {}

  static void copy_run(const void* in, void* out, int64_t count) {
    std::memcpy(out, in, count * sizeof(T));
  }

  bool add_view(const FusedPart& part, uint32_t value, const Shape& input, const Shape& result) {
    View& view = views_.emplace_back(View{part.operands[0], value, part.pieces, part.piece});
    if (part.is_kept) add_step({copy_run, {}, value, value, value}, 1);
    if (part.role == FusionRole::split) {
      run_ = std::gcd(run_, part.pieces.run);
      return true;
    }
    view.spread = Spread::of(input, result);
    view.spare = registers_++;
    return view.spread.has_value();
  }

  void add_join(const FusedPart& part, uint32_t value) {
    run_ = std::gcd(run_, part.pieces.run);
    for (int64_t piece = 0; const uint32_t operand : part.operands)
      add_step({copy_run, {}, operand, operand, value, {}, part.pieces, piece++}, 1);
  }

  bool add_steps(std::span<const FusedPart> parts, std::span<const Shape> inputs,
                 const Shape& result) {
    for (uint32_t value = input_count_; const FusedPart& part : parts) {
      const auto& operands = part.operands;
      if (part.is_kept) stores_.push_back({value});
      if (part.role == FusionRole::broadcast || part.role == FusionRole::split) {
        if (!add_view(part, value, inputs[operands[0]], result)) return false;
      } else if (part.role == FusionRole::join) {
        add_join(part, value);
      } else if (const auto* head = part.kernel.target<Producer>()) {
        head_ = *head;
        head_inputs_ = operands.size();
        if (head->needs_result) head_space_ = input_count_ + parts.size() - 1;
        if (part.is_kept) head_space_ = value;
      } else if (const auto* unary = part.kernel.target<UnaryKernel>()) {
        add_step({unary->loop, {}, operands[0], operands[0], value}, unary->cost);
      } else if (const auto* binary = part.kernel.target<BinaryKernel>()) {
        add_step({{}, binary->loop, operands[0], operands[1], value}, binary->cost);
      } else if (part.def->op == "AddN" && operands.size() > 1) {
        add_sum(operands, value);
      } else {
        return false;
      }
      ++value;
    }
    // The last part would overwrite a head that a later step of the same part still needs.
    if (head_space_ && *head_space_ != input_count_)
      return last_use_[input_count_].value_or(0) <= first_step_of(*head_space_);
    return true;
  }

  void add_sum(std::span<const uint32_t> terms, uint32_t value) {
    for (size_t i = 1; i < terms.size(); ++i)
      add_step({{}, binary_loop<T>(std::plus{}), i == 1 ? terms[0] : value, terms[i], value}, 1);
  }

  void add_step(Step step, int64_t cost) {
    last_use_[step.first] = last_use_[step.second] = steps_.size();
    steps_.push_back(std::move(step));
    cost_ += cost;
  }

  size_t first_step_of(uint32_t value) const {
    return std::ranges::find(steps_, value, &Step::value) - steps_.begin();
  }

  bool add_loads(std::span<const Shape> inputs, const Shape& result) {
    for (uint32_t input = 0; input < input_count_; ++input) {
      if (!last_use_[input]) continue;
      const std::optional<Spread> spread = Spread::of(inputs[input], result);
      if (!spread) return false;
      const bool is_whole = spread->period == size_;
      loads_.push_back({input, *spread, is_whole || spread->period == 1 ? 0 : registers_++});
      for (Store& store : stores_) {
        if (is_whole && input >= head_inputs_ && store.value != head_space_ &&
            std::ranges::count(views_, input, &View::input) == 0 &&
            *last_use_[input] <= first_step_of(store.value)) {
          store.reusable.push_back(input);
        }
      }
    }
    return true;
  }

  bool assign_registers() {
    std::vector<size_t> unused;
    std::map<uint32_t, size_t> held;
    for (size_t i = 0; i < steps_.size(); ++i) {
      Step& step = steps_[i];
      for (const uint32_t operand : {step.first, step.second}) {
        if (operand == step.value || last_use_[operand] != i || !held.contains(operand)) continue;
        unused.push_back(held.extract(operand).mapped());
      }
      if (std::ranges::count(stores_, step.value, &Store::value) > 0) continue;
      if (unused.empty()) unused.push_back(registers_++);
      if (held.emplace(step.value, unused.back()).second) unused.pop_back();
      step.spare = held.at(step.value);
    }
    return registers_ <= most_registers;
  }

  /// Once an output has taken an input, that is no longer exclusive, so no other takes it.
  T* allocate(KernelContext& c, const Store& store) const {
    const size_t port = store.value - input_count_;
    const detail::Invocation& invocation = KernelAccess::invocation(c);
    for (const size_t input : store.reusable) {
      if (invocation.inputs[input].last_use && c.input(input).is_exclusive() &&
          c.input(input).shape() == invocation.output_types[port].shape) {
        return c.out<T>(port, {input});
      }
    }
    return c.out<T>(port);
  }

  static const T* look(const View& view, const T* input, int64_t at, int64_t length, T* spare) {
    if (!view.spread) return input + view.pieces.place(view.piece, at);
    const Run run = spread_out(input, *view.spread, at, length, spare);
    if (run.step == 1) return static_cast<const T*>(run.data);
    std::fill_n(spare, length, *static_cast<const T*>(run.data));
    return spare;
  }

  /// Leaves out what the head works in, and an output that is written over an input.
  void find_streams(Arrays& arrays) const {
    const T* head_space = head_space_ ? arrays.outputs[*head_space_] : nullptr;
    const auto add = [&](const T* data, const Pieces& pieces, int64_t piece) {
      const std::span known{arrays.streams.data(), arrays.stream_count};
      const bool is_whole = pieces.count == 1;
      if (data == head_space || known.size() == most_values ||
          (is_whole && std::ranges::count(known, data, &Stream::data) > 0))
        return;
      arrays.streams[arrays.stream_count++] = {data, is_whole ? nullptr : &pieces, piece};
    };
    if (size_ <= tile) return;
    for (const Load& load : loads_) {
      if (load.spread.period == size_) add(arrays.inputs[load.input], {}, 0);
    }
    for (const View& view : views_) {
      if (!view.spread) add(arrays.inputs[view.input], view.pieces, view.piece);
    }
    for (const Step& step : steps_) {
      if (!step.spare) add(arrays.outputs[step.value], step.pieces, step.piece);
    }
  }

  /// How much of `most` elements from `at` lies in one piece in every array.
  int64_t run_from(int64_t at, int64_t most) const {
    return run_ == size_ ? most : std::min(most, run_ - at % run_);
  }

  void foresee(const Arrays& arrays, int64_t offset, int64_t count, Lookahead& ahead) const {
    for (int64_t at = offset, length = 0; at < offset + count; at += length) {
      length = run_from(at, offset + count - at);
      for (size_t i = 0; i < arrays.stream_count; ++i) ahead.add(arrays.streams[i].at(at), length);
    }
  }

  static void fetch(std::span<const Stream> streams, int64_t at, int64_t length) {
    constexpr int64_t line = 64 / sizeof(T);
    for (const Stream& stream : streams) {
      const T* first = stream.at(at);
      for (int64_t i = 0; i < length; i += line) prefetch(first + i);
    }
  }

  /// Some of the next tile is fetched before each step, so that memory works while the steps do.
  void run(const Arrays& arrays, int64_t offset, int64_t count, const T* head) const {
    alignas(64) std::array<std::array<T, tile>, most_registers> spares;
    std::array<Run, most_values> values;
    const std::span<const Stream> streams{arrays.streams.data(), arrays.stream_count};
    const size_t streams_a_step = (streams.size() + steps_.size() - 1) / steps_.size();
    // A head foresees a short piece of its result.
    const bool fetches = head == nullptr || count > 8 * tile;
    const int64_t end = offset + count;
    const auto length_from = [&](int64_t at) { return run_from(at, std::min(tile, end - at)); };
    int64_t length = length_from(offset);
    if (fetches) fetch(streams, offset, length);
    for (int64_t at = offset; at < end;) {
      if (head != nullptr) values[input_count_] = {head + (at - offset), 1};
      for (const Load& load : loads_) {
        values[load.input] = spread_out(arrays.inputs[load.input], load.spread, at, length,
                                        spares[load.spare].data());
      }
      for (const View& view : views_)
        values[view.value] = {
            look(view, arrays.inputs[view.input], at, length, spares[view.spare].data()), 1};
      const int64_t next_length = length_from(at + length);
      std::span<const Stream> unfetched = streams.first(fetches ? streams.size() : 0);
      for (const Step& step : steps_) {
        const size_t now = std::min(streams_a_step, unfetched.size());
        fetch(unfetched.first(now), at + length, next_length);
        unfetched = unfetched.subspan(now);
        const int64_t place = step.pieces.count == 1 ? at : step.pieces.place(step.piece, at);
        T* out = step.spare ? spares[*step.spare].data() : arrays.outputs[step.value] + place;
        const Run a = values[step.first];
        const Run b = values[step.second];
        step.unary ? step.unary(a.data, out, length)
                   : step.binary(a.data, a.step, b.data, b.step, out, length);
        values[step.value] = {out, 1};
      }
      at += std::exchange(length, next_length);
    }
  }

  uint32_t input_count_;
  /// For each value, the last step that reads it.
  std::vector<std::optional<size_t>> last_use_;
  int64_t size_;
  /// No tile crosses a multiple of this, where a piece breaks off.
  int64_t run_;
  int64_t cost_ = 0;
  size_t registers_ = 0;
  Producer head_;
  size_t head_inputs_ = 0;
  /// The value whose output the head works in.
  std::optional<uint32_t> head_space_;
  std::vector<Load> loads_;
  std::vector<View> views_;
  std::vector<Step> steps_;
  std::vector<Store> stores_;
};

}  // namespace
}  // namespace cpu

Kernel fuse_kernels(std::span<const FusedPart> parts, std::span<const Shape> inputs,
                    const ValueInfo& result) {
  return dispatch(float_types, result.dtype, [&]<class T>() {
    return cpu::FusedKernel<T>::build(parts, inputs, result.shape);
  });
}

}  // namespace actorflow
