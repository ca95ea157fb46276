// Running this program again.
#pragma once

#include <sys/types.h>

#include <actorflow/cluster.hpp>

namespace actorflow::command {

/// Whether the spec has another task on this one's host.
bool shares_its_machine(const ClusterOptions& options);

/// Makes idle OpenMP threads sleep, and not spin on cores that other tasks need, unless the user
/// has chosen. OpenMP reads its settings as it is loaded, so this starts the process over: call it
/// before anything is read or written.
void wait_passively();

/// Starts the program as a child that inherits `socket`, and no cluster from the environment. It
/// waits passively, gets no signal from the terminal, and is killed if the calling thread ends.
pid_t start_child(std::vector<std::string> arguments, int socket);

}  // namespace actorflow::command
