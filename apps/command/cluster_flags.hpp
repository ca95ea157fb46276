// The flags of clusters. The arguments must outlive the app.
#pragma once

#include "apps/command/cluster.hpp"

namespace CLI {
class App;
}

namespace actorflow::command {

inline constexpr auto cluster_group = "On a cluster";

/// --local-cluster, and how to reach another: --cluster, its security and its timeouts.
void add_session_flags(CLI::App& app, ClusterArguments& arguments);
/// Those, --listen, and the flags that set the job's [cluster] table.
void add_training_flags(CLI::App& app, ClusterArguments& arguments,
                        std::vector<std::string>& overrides);
/// Takes the value of --task.
void set_task(ClusterArguments& arguments, const std::string& text);

// Once the flags are parsed, these take what they left open from ACTORFLOW_* variables, and then
// from `TF_CONFIG`.
void read_client_environment(CLI::App& app, ClusterArguments& arguments);
/// With the task, if one is named.
void read_task_environment(CLI::App& app, ClusterArguments& arguments);

void add_node(CLI::App& app, NodeArguments& arguments);
void add_cluster(CLI::App& app, ControlArguments& arguments);

}  // namespace actorflow::command
