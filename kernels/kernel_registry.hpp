#pragma once

#include <actorflow/kernel.hpp>

namespace actorflow {

/// One of the two factories is set.
struct KernelDef {
  std::string op;
  KernelFactory factory;
  AsyncKernelFactory async_factory{};
};

/// Null if there is none.
const KernelDef* find_kernel(const std::string& op, const std::string& device_type);

}  // namespace actorflow
