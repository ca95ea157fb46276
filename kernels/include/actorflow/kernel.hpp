// Computing ops. The op itself is defined through <actorflow/op_registry.hpp>.
#pragma once

#include <stop_token>

#include <actorflow/op_registry.hpp>
#include <actorflow/random_stream.hpp>

namespace actorflow {
namespace detail {
struct Invocation;
struct KernelAccess;
class AsyncCallState;
}  // namespace detail

/// A node with the exact dtypes and shapes of one step. Its shape rule has accepted them.
class KernelSetup : public NodeView {
 public:
  KernelSetup(const NodeDef& def, std::span<const ValueInfo> inputs,
              std::span<const ValueInfo> outputs, int threads)
      : NodeView{def, inputs}, inputs_{inputs}, outputs_{outputs}, threads_{threads} {}

  std::span<const ValueInfo> outputs() const { return outputs_; }
  /// The device's thread budget.
  int threads() const { return threads_; }

 private:
  friend struct detail::KernelAccess;
  std::span<const ValueInfo> inputs_;
  std::span<const ValueInfo> outputs_;
  int threads_;
};

/// One execution of a kernel, which must set every output.
class KernelContext {
 public:
  explicit KernelContext(detail::Invocation& invocation) : invocation_{invocation} {}

  const Tensor& input(size_t index) const;
  /// The input, to pass on or keep. It is moved if nothing else in the step needs it.
  Tensor take_input(size_t index);

  /// Allocates an output in the shape that the op's rule gave, for the kernel to fill.
  void* allocate(size_t port);
  /// Likewise, but reuses one of these inputs if nothing else needs it. An input's pointer stays
  /// valid, so the kernel must read each element before it writes the one in the same place.
  void* allocate_over(size_t port, std::initializer_list<size_t> inputs);
  void set_output(size_t port, Tensor value);
  /// Uninitialised memory from the device, for working space or for `set_output`.
  Tensor temporary(DType dtype, const Shape& shape);

  template <Element T>
  const T* in(size_t index) const {
    return input(index).values<T>().data();
  }
  template <Element T>
  T* out(size_t port = 0, std::initializer_list<size_t> reusable_inputs = {}) {
    expect_output(port, dtype_of<T>);
    return static_cast<T*>(allocate_over(port, reusable_inputs));
  }

  /// The variable behind a resource input. Throws if it has no value.
  const Tensor& variable(size_t input) const;
  bool is_initialized(size_t input) const;
  /// Its elements, to change in place. Only for ops whose effect is `writes` or `commits`.
  void* mutable_variable(size_t input);
  void assign_variable(size_t input, Tensor value);

  /// For ops whose effect is `random`.
  const RandomStream& random() const;

  /// Calls `body(begin, end)` on parts of 0 to `count`, on the device's threads if there is enough
  /// to do. `cost` is roughly the additions that one item is worth. The parts depend on nothing but
  /// these numbers and the thread budget.
  template <class Body>
  void parallel_for(int64_t count, int64_t cost, const Body& body) {
    run_in_parts(count, cost, &body, [](const void* erased, int64_t begin, int64_t end) {
      (*static_cast<const Body*>(erased))(begin, end);
    });
  }

 private:
  friend struct detail::KernelAccess;
  void expect_output(size_t port, DType dtype) const;
  void run_in_parts(int64_t count, int64_t cost, const void* body,
                    void (*call)(const void*, int64_t, int64_t));

  detail::Invocation& invocation_;
};

/// Computes a node for one set of shapes. It is never called from two threads at once, so it may
/// keep caches. It reports failure by throwing, which fails its step alone.
using Kernel = std::function<void(KernelContext&)>;
/// Does, once for each set of shapes, all that need not be done in every step.
using KernelFactory = std::function<Kernel(const KernelSetup&)>;

/// One execution of an asynchronous kernel. Copies are the same call, and may go to any thread. The
/// first answer counts; dropping every copy without one fails the step.
class AsyncCall {
 public:
  explicit AsyncCall(std::shared_ptr<detail::AsyncCallState> state) : state_{std::move(state)} {}

  const Tensors& inputs() const;
  /// Signals that the step has been cancelled and waits no longer.
  std::stop_token stop_token() const;
  void finish(Result<Tensors> outputs) const;

 private:
  std::shared_ptr<detail::AsyncCallState> state_;
};

/// Starts the work and returns at once. The step holds no thread and no variable while it waits.
using AsyncKernel = std::function<void(AsyncCall)>;
using AsyncKernelFactory = std::function<AsyncKernel(const KernelSetup&)>;

/// For the whole process, and for good. Throws `already_exists`. Thread-safe.
void register_kernel(const std::string& op, KernelFactory factory,
                     const std::string& device_type = "CPU");
void register_async_kernel(const std::string& op, AsyncKernelFactory factory,
                           const std::string& device_type = "CPU");

}  // namespace actorflow
