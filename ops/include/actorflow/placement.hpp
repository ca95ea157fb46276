// Telling where nodes are to run. See also `Graph::device_scope`.
#pragma once

#include <functional>

#include <actorflow/cluster_spec.hpp>
#include <actorflow/layers.hpp>

namespace actorflow {

/// Puts nodes on the device that `operation` will have, whatever device scopes say. A `Variable`
/// stands for the place where it lives.
Graph::Scope colocate_with(const Operation& operation);

/// Is given each new node, whose `device` is what the scopes within have made of it.
using DeviceFunction = std::function<DeviceName(const NodeDef&)>;

/// Gives each node the device that `choose` returns. Outer scopes fill the fields left unset.
Graph::Scope device_scope(const Graph& graph, DeviceFunction choose);

/// Makes it an error to add a node that names a job or a task which the cluster lacks.
Graph::Scope cluster_scope(const Graph& graph, const ClusterSpec& cluster);

/// Chooses one of `ps_tasks` servers for a variable. Copies of the two below share their counts, so
/// one strategy can span several scopes.
using PsStrategy = std::function<int(const NodeDef& variable, int ps_tasks)>;

/// Each server in turn, from task 0.
PsStrategy round_robin();
/// The server that it has given the fewest bytes so far.
PsStrategy balance_bytes();

/// The arguments of `tf.train.replica_device_setter`.
struct DeviceSetterOptions {
  /// With none, the setter places nothing.
  int ps_tasks = 0;
  std::string ps_device = "/job:ps";
  std::string worker_device = "/job:worker";
  /// If false, a node that has any device from an inner scope keeps just that.
  bool merge_devices = true;
  /// Takes the place of `ps_tasks`, and is checked against as in a `cluster_scope`.
  std::optional<ClusterSpec> cluster{};
  /// The ops that go to the servers. By default, variables and mutable tables.
  std::optional<std::vector<std::string>> ps_ops{};
  /// By default, `round_robin`.
  PsStrategy ps_strategy{};
};

/// Puts variables on the servers and all else on `worker_device`. Fields that an inner scope sets
/// win. An optimizer's slots stay with their variables, and take no turn.
Graph::Scope replica_device_setter(const Graph& graph, const DeviceSetterOptions& options);

/// Into how many parts a variable is cut: set one of the two. No part has less than a row.
struct Partitioning {
  int64_t parts = 0;
  /// Of one part's value, without the slots that an optimizer adds.
  size_t most_bytes = 0;
};

/// A table too big for one server. Its parts are ordinary variables, "NAME/part_0" and so on, which
/// hold consecutive rows, as nearly equal in number as can be.
class PartitionedVariable {
 public:
  PartitionedVariable() = default;
  /// `initializer` is called for each part, with that part's shape.
  PartitionedVariable(Graph graph, std::string_view name, const TensorType& type,
                      const Partitioning& partitioning, const nn::Initializer& initializer,
                      bool trainable = true);
  PartitionedVariable(Graph graph, std::string_view name, const Tensor& initial,
                      const Partitioning& partitioning, bool trainable = true);

  explicit operator bool() const { return !parts_.empty(); }
  const std::string& name() const { return name_; }
  const Shape& shape() const { return shape_; }
  /// Throws if it is empty.
  const std::vector<Variable>& parts() const;
  /// The whole table, brought to one device.
  Output read() const;

 private:
  using PartValue = std::function<Output(int64_t first_row, const Shape& part)>;
  PartitionedVariable(Graph graph, std::string_view name, const TensorType& type,
                      const Partitioning& partitioning, bool trainable, const PartValue& initial);

  std::string name_;
  Shape shape_;
  std::vector<Variable> parts_;
};

/// As for a `Variable`. Each distinct row travels once, and each part's gradient is sparse.
Output gather_rows(const PartitionedVariable& variable, const Output& indices);

namespace nn {

/// An `Embedding` whose table is partitioned.
struct PartitionedEmbedding {
  int64_t vocabulary = 0;
  int64_t units = 0;
  Partitioning partitioning{};
  Initializer initializer = uniform(-0.05, 0.05);
  DType dtype = DType::float32;
  std::string name = "embedding";
  PartitionedVariable table{};

  Output operator()(const Output& ids);
};

}  // namespace nn
}  // namespace actorflow
