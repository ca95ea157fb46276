#pragma once

namespace actorflow {

/// Registers the kernels of `Save` and `Restore`, unless it has. They wait for the disk on a thread
/// of their own, which is why they are not in kernels/.
void register_file_kernels();

}  // namespace actorflow
