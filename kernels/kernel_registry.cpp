#include "kernels/kernel_registry.hpp"

#include <mutex>

#include "kernels/cpu/families.hpp"
#include "schema/fail.hpp"

namespace actorflow {
namespace {

struct Registry {
  Registry() {
    for (const auto family : cpu::kernel_families) {
      for (KernelDef& kernel : family()) add("CPU", std::move(kernel));
    }
  }

  void add(const std::string& device_type, KernelDef kernel) {
    const std::string op = kernel.op;
    require(kernel.factory || kernel.async_factory, "the kernel factory for {} is empty", op);
    const std::lock_guard lock{mutex};
    if (!kernels.emplace(std::pair{op, device_type}, std::move(kernel)).second) {
      fail(ErrorCode::already_exists, "{} already has a {} kernel", op, device_type);
    }
  }

  std::mutex mutex;
  std::map<std::pair<std::string, std::string>, KernelDef> kernels;
};

/// Never destroyed, since sessions with static lifetimes point into it.
Registry& registry() {
  static auto* const instance = new Registry;
  return *instance;
}

}  // namespace

void register_kernel(const std::string& op, KernelFactory factory, const std::string& device_type) {
  registry().add(device_type, {op, std::move(factory)});
}

void register_async_kernel(const std::string& op, AsyncKernelFactory factory,
                           const std::string& device_type) {
  registry().add(device_type, {op, {}, std::move(factory)});
}

const KernelDef* find_kernel(const std::string& op, const std::string& device_type) {
  const std::lock_guard lock{registry().mutex};
  const auto found = registry().kernels.find({op, device_type});
  return found == registry().kernels.end() ? nullptr : &found->second;
}

}  // namespace actorflow
