#include <dnnl.hpp>

#include "kernels/cpu/convolution.hpp"
#include "kernels/invocation.hpp"
#include "kernels/team.hpp"

namespace actorflow::cpu {
namespace {

using dnnl::memory;
using Role = Convolution::Role;
using Tag = memory::format_tag;

/// Never destroyed, since oneDNN's own cache of primitives refers to it until the process ends.
const dnnl::engine& cpu_engine() {
  static const auto* const engine = new dnnl::engine{dnnl::engine::kind::cpu, 0};
  return *engine;
}

/// The three operands, by role.
std::array<memory::desc, 3> describe(const Window& w, Tag filter_layout) {
  constexpr auto f32 = memory::data_type::f32;
  memory::dims filter{w.output_channels / w.groups, w.input_channels / w.groups, w.rows.size,
                      w.columns.size};
  if (w.groups > 1) filter.insert(filter.begin(), w.groups);
  return {{{{w.batch, w.input_channels, w.rows.input, w.columns.input}, f32, Tag::nhwc},
           {filter, f32, filter_layout},
           {{w.batch, w.output_channels, w.rows.output, w.columns.output}, f32, Tag::nhwc}}};
}

/// Working space comes from the device's pool, which also lets any thread run the primitive.
dnnl::primitive_attr own_scratchpad() {
  dnnl::primitive_attr attributes;
  attributes.set_scratchpad_mode(dnnl::scratchpad_mode::user);
  return attributes;
}

/// Images stay channels-last, so that no reordering lies between layers. The filter is small, and
/// goes in whatever layout oneDNN likes best.
dnnl::primitive_desc choose_primitive(const Convolution& convolution) {
  const Window& w = convolution.window;
  const auto [images, filter, result] = describe(w, Tag::any);
  const memory::dims strides{w.rows.stride, w.columns.stride};
  const memory::dims gaps{w.rows.dilation - 1, w.columns.dilation - 1};
  const memory::dims before{w.rows.pad_before, w.columns.pad_before};
  const memory::dims after{w.rows.pad_after, w.columns.pad_after};
  constexpr auto direct = dnnl::algorithm::convolution_direct;
  const dnnl::convolution_forward::primitive_desc forward{
      {dnnl::prop_kind::forward_training, direct, images, filter, result, strides, gaps, before,
       after},
      own_scratchpad(),
      cpu_engine()};
  if (convolution.wanted == Role::images) {
    return dnnl::convolution_backward_data::primitive_desc{
        {direct, images, filter, result, strides, gaps, before, after},
        own_scratchpad(),
        cpu_engine(),
        forward};
  }
  if (convolution.wanted == Role::filter) {
    return dnnl::convolution_backward_weights::primitive_desc{
        {direct, images, filter, result, strides, gaps, before, after},
        own_scratchpad(),
        cpu_engine(),
        forward};
  }
  return forward;
}

/// oneDNN's names for the operands, by the role wanted and then by role.
constexpr std::array<std::array<int, 3>, 3> argument_names{{
    {DNNL_ARG_DIFF_SRC, DNNL_ARG_WEIGHTS, DNNL_ARG_DIFF_DST},
    {DNNL_ARG_SRC, DNNL_ARG_DIFF_WEIGHTS, DNNL_ARG_DIFF_DST},
    {DNNL_ARG_SRC, DNNL_ARG_WEIGHTS, DNNL_ARG_DST},
}};

memory unbound(const memory::desc& layout) { return {layout, cpu_engine(), DNNL_MEMORY_NONE}; }

/// Points `target` at new memory from the pool, which lasts as long as the result.
Tensor back(const memory& target, KernelContext& c) {
  Tensor bytes = c.temporary(DType::uint8, {static_cast<int64_t>(target.get_desc().get_size())});
  target.set_data_handle(bytes.mutable_data());
  return bytes;
}

class OneDnnConvolution {
 public:
  OneDnnConvolution(const Convolution& convolution, int threads)
      : wanted_{convolution.wanted}, threads_{threads} {
    const TeamSize team{threads_};
    const dnnl::primitive_desc chosen = choose_primitive(convolution);
    primitive_ = dnnl::primitive{chosen};
    const auto plain =
        describe(convolution.window, convolution.window.groups > 1 ? Tag::hwigo : Tag::hwio);
    const auto& names = argument_names[wanted_];
    for (size_t role = 0; role < plain.size(); ++role) {
      arguments_[names[role]] = operands_[role] = unbound(plain[role]);
    }
    arguments_[names[Role::filter]] = packed_filter_ =
        unbound(chosen.query_md(dnnl::query::exec_arg_md, names[Role::filter]));
    arguments_[DNNL_ARG_SCRATCHPAD] = scratchpad_ = unbound(chosen.scratchpad_desc());
    repack_ = wanted_ == Role::filter ? dnnl::reorder{packed_filter_, operands_[Role::filter]}
                                      : dnnl::reorder{operands_[Role::filter], packed_filter_};
  }

  void operator()(KernelContext& c, float* result, const Finisher* finish) {
    const TeamSize team{threads_};
    if (threads_ > 1) KernelAccess::invocation(c).used_team = true;
    for (size_t role = 0; role < operands_.size(); ++role) {
      operands_[role].set_data_handle(role == wanted_ ? result
                                                      : const_cast<void*>(c.input(role).data()));
    }
    const std::array borrowed{back(packed_filter_, c), back(scratchpad_, c)};
    if (wanted_ != Role::filter) repack_.execute(stream_, operands_[Role::filter], packed_filter_);
    primitive_.execute(stream_, arguments_);
    if (wanted_ == Role::filter) repack_.execute(stream_, packed_filter_, operands_[Role::filter]);
    stream_.wait();
    const size_t bytes = operands_[wanted_].get_desc().get_size();
    finish_whole(c, result, static_cast<int64_t>(bytes / sizeof(float)), finish);
  }

 private:
  Role wanted_;
  int threads_;
  dnnl::stream stream_{cpu_engine()};
  dnnl::primitive primitive_;
  dnnl::reorder repack_;
  std::array<memory, 3> operands_;
  memory packed_filter_;
  memory scratchpad_;
  std::unordered_map<int, memory> arguments_;
};

}  // namespace

Producer onednn_convolution(const Convolution& convolution, int thread_budget) {
  // With few channels in a group, it is the loads that take the time.
  const double slowdown = convolution.window.groups > 1 ? 4 : 1;
  const int threads = threads_for_products(convolution.work() * slowdown, thread_budget);
  return {OneDnnConvolution{convolution, threads}};
}

}  // namespace actorflow::cpu
