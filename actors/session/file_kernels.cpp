#include "actors/session/file_kernels.hpp"

#include <actorflow/kernel.hpp>

#include "actors/messaging/worker_pool.hpp"
#include "schema/fail.hpp"
#include "storage/checkpoint_store.hpp"

namespace actorflow {
namespace {

constexpr int checkpoints_kept = 3;

Tensors save_tensors(const Tensors& inputs) {
  const std::filesystem::path folder = inputs[0].item<std::string>();
  Checkpoint checkpoint;
  size_t next = 2;
  for (const std::string& name : inputs[1].values<std::string>()) {
    require(checkpoint.variables.emplace(name, inputs[next++]).second, "\"{}\" is named twice",
            name);
  }
  CheckpointStore store{folder, checkpoints_kept, {}};
  if (const auto newest = store.restore()) {
    // A session's own saves hold more than tensors, and would be pushed out by these.
    require(newest->state.empty(), "{} holds the checkpoints of a session: use another folder",
            folder.string());
    checkpoint.step = newest->step + 1;
  }
  store.save(checkpoint);
  return {};
}

Tensors restore_tensor(const Tensors& inputs, DType dtype) {
  const auto folder = inputs[0].item<std::string>();
  const auto name = inputs[1].item<std::string>();
  NamedTensors tensors = read_checkpoint(folder).variables;
  if (!tensors.contains(name)) {
    fail(ErrorCode::not_found, "the checkpoint in {} has no tensor \"{}\"", folder, name);
  }
  require(tensors[name].dtype() == dtype, "\"{}\" in {} is {}, not {}", name, folder,
          tensors[name].dtype(), dtype);
  return {std::move(tensors[name])};
}

/// One thread serves them all, in order, so that two saves to one folder do not collide.
AsyncKernel on_disk_thread(std::function<Tensors(const Tensors&)> work) {
  return [work = std::move(work)](const AsyncCall& call) {
    static auto* const disk = new WorkerPool{1};  // It must outlast static sessions.
    disk->post([work, call] {
      try {
        if (!call.stop_token().stop_requested()) call.finish(work(call.inputs()));
      } catch (...) {
        call.finish(Error::from_current_exception());
      }
    });
  };
}

}  // namespace

void register_file_kernels() {
  static std::once_flag once;
  std::call_once(once, [] {
    register_async_kernel("Save", [](const KernelSetup&) { return on_disk_thread(save_tensors); });
    register_async_kernel("Restore", [](const KernelSetup& setup) {
      return on_disk_thread([dtype = setup.outputs()[0].dtype](const Tensors& inputs) {
        return restore_tensor(inputs, dtype);
      });
    });
  });
}

}  // namespace actorflow
