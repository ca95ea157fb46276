#include <actorflow/placement.hpp>

#include "ops/families/family.hpp"
#include "ops/node.hpp"

namespace actorflow {
namespace {

constexpr int64_t most_parts = 1 << 16;

/// Rows in runs whose lengths differ by at most one, the longer ones first.
struct RowRuns {
  int64_t rows;
  int64_t count;

  int64_t shorter_length() const { return rows / count; }
  int64_t longer_runs() const { return rows % count; }
  int64_t start(int64_t run) const { return run * shorter_length() + std::min(run, longer_runs()); }
};

RowRuns runs_for(std::string_view name, const TensorType& type, const Partitioning& partitioning) {
  const Shape& shape = type.shape;
  require(shape.is_known() && shape.rank() >= 1 && shape[0] > 0,
          "\"{}\" needs a known shape with rows to be partitioned, not {}", name, shape);
  require(partitioning.parts >= 0 && (partitioning.parts > 0) != (partitioning.most_bytes > 0),
          "\"{}\" needs either a number of parts, or the most bytes that one may have", name);
  int64_t count = partitioning.parts;
  if (count == 0) {
    const auto row_elements = static_cast<size_t>(shape.slice(1, shape.rank()).element_count());
    const size_t fitting = partitioning.most_bytes / std::max<size_t>(size_of(type.dtype), 1) /
                           std::max<size_t>(row_elements, 1);
    require(fitting > 0, "a row of \"{}\", which is {} {}, takes more than {} bytes", name,
            type.dtype, shape, partitioning.most_bytes);
    count = static_cast<int64_t>((static_cast<size_t>(shape[0]) - 1) / fitting + 1);
  }
  count = std::min(count, shape[0]);
  require(count <= most_parts, "\"{}\" would have {} parts, but can have only {}", name, count,
          most_parts);
  return {shape[0], count};
}

/// A part's gather would name a row of that part, and not the one that was asked for.
Output checked_rows(const PartitionedVariable& variable, const Output& indices) {
  Graph graph = indices.graph();
  const int64_t rows = variable.shape()[0];
  const Output least = min(indices);
  const Output greatest = max(indices);
  const Output message = graph.constant(
      fmt::format("an index is out of range for the variable \"{}\" of {} rows; the least and the "
                  "greatest are",
                  variable.name(), rows));
  const auto checked = graph.control_dependencies(
      {assert_that(logical_and(least >= 0, greatest < rows), {message, least, greatest})});
  return identity(indices);
}

}  // namespace

PartitionedVariable::PartitionedVariable(Graph graph, std::string_view name, const TensorType& type,
                                         const Partitioning& partitioning,
                                         const nn::Initializer& initializer, bool trainable)
    : PartitionedVariable{graph,
                          name,
                          type,
                          partitioning,
                          trainable,
                          [&](int64_t, const Shape& part) {
                            return initializer(graph, type.dtype, part); }} {}

PartitionedVariable::PartitionedVariable(Graph graph, std::string_view name, const Tensor& initial,
                                         const Partitioning& partitioning, bool trainable)
    : PartitionedVariable{graph,
                          name,
                          {initial.dtype(), initial.shape()},
                          partitioning,
                          trainable,
                          [&](int64_t first, const Shape& part) {
                            return graph.constant(initial.rows(first, first + part[0]));
                          }} {}

PartitionedVariable::PartitionedVariable(Graph graph, std::string_view name, const TensorType& type,
                                         const Partitioning& partitioning, bool trainable,
                                         const PartValue& initial)
    : shape_{type.shape} {
  const RowRuns runs = runs_for(name, type, partitioning);
  const auto named = graph.name_scope(name);
  const std::string prefix = name_prefix(graph);
  const auto independent = independent_scope(graph, prefix);
  name_ = prefix.substr(0, prefix.size() - 1);
  for (int64_t run = 0; run < runs.count; ++run) {
    Shape part = shape_;
    part.set(0, runs.start(run + 1) - runs.start(run));
    const Output value = initial(runs.start(run), part);
    require(value.dtype() == type.dtype && value.shape() == part,
            "a part of \"{}\" is {} {}, but its initializer gives {} {}", name_, type.dtype, part,
            value.dtype(), value.shape());
    parts_.push_back(graph.variable(fmt::format("part_{}", run), value, {.trainable = trainable}));
  }
}

const std::vector<Variable>& PartitionedVariable::parts() const {
  require(!parts_.empty(), "an empty PartitionedVariable was used");
  return parts_;
}

Output PartitionedVariable::read() const {
  Outputs values;
  for (const Variable& part : parts()) values.push_back(part.read());
  return values.size() == 1 ? values[0] : concat(values, 0);
}

Output gather_rows(const PartitionedVariable& variable, const Output& indices) {
  const std::vector<Variable>& parts = variable.parts();
  require(is_integer(indices.dtype()), "the rows of \"{}\" are named by integers, but \"{}\" is {}",
          variable.name(), indices.name(), indices.dtype());
  Graph graph = indices.graph();
  const auto scope = graph.name_scope("gather_rows");
  const RowRuns runs{variable.shape()[0], std::ssize(parts)};
  // A repeated row travels once, and so does its gradient.
  const Selection distinct = unique(reshape(cast(indices, DType::int64), Shape{any}));
  const Output rows = checked_rows(variable, distinct.values);

  const Output owners = maximum(floor_div(rows, runs.shorter_length() + 1),
                                floor_div(rows - runs.longer_runs(), runs.shorter_length()));
  const Output starts = owners * runs.shorter_length() + minimum(owners, runs.longer_runs());
  const Output numbers = cast(owners, DType::int32);
  const Outputs wanted = dynamic_partition(rows - starts, numbers, runs.count);
  Outputs found;
  found.reserve(parts.size());
  for (size_t i = 0; i < parts.size(); ++i) found.push_back(gather_rows(parts[i], wanted[i]));
  const Outputs positions = dynamic_partition(range(0, size_of(rows)), numbers, runs.count);
  return gather(dynamic_stitch(positions, found), reshape(distinct.indices, shape_of(indices)));
}

Output nn::PartitionedEmbedding::operator()(const Output& ids) {
  require(vocabulary > 0 && units > 0,
          "{} needs a vocabulary and units of at least 1, not {} and {}", name, vocabulary, units);
  Graph graph = ids.graph();
  const auto scope = graph.name_scope(name);
  if (!table) table = {graph, "table", {dtype, {vocabulary, units}}, partitioning, initializer};
  return gather_rows(table, ids);
}

}  // namespace actorflow
