// Growing tables. A table's settings are attributes of the node that declares its rows, from where
// each op on it copies them.
#include "ops/families/growing.hpp"

#include <actorflow/gradients.hpp>
#include <actorflow/growing_table.hpp>

#include <cmath>

#include "ops/add_variable.hpp"
#include "ops/families/family.hpp"
#include "ops/families/updates.hpp"
#include "ops/families/variables.hpp"
#include "ops/graph_state.hpp"
#include "ops/growing_layout.hpp"
#include "ops/placement/scopes.hpp"

namespace actorflow {
namespace {

constexpr size_t index_count = growing::index_variables.size();
constexpr std::array settings{growing::key_attribute, "_initial_spread", "_admit_after",
                              "_max_keys", "_max_age"};

DType key_dtype_of(const NodeView& node) {
  const auto dtype = node.attrs().get<DType>("key_dtype");
  require(dtype == DType::int64 || dtype == DType::string, "keys are int64 or strings, not {}",
          dtype);
  return dtype;
}

void gather_shape(ShapeContext& c) {
  check_growing_index(c);
  c.output(DType::float32, c.shape(1).followed_by({check_growing_keys(c, 1)}));
}

void gather_gradient(GradientContext& g) {
  g.set(0, [&] {
    const int64_t units = edge_of(g.input(0)).info().resource->components[0].shape[1];
    return densify({reshape(g.input(1), Shape{any}), reshape(g.upstream(), Shape{any, units})},
                   row_count(g.input(0)));
  });
}

void keys_shape(ShapeContext& c) {
  check_growing_index(c);
  c.output(key_dtype_of(c), {any});
}

const Attrs& declared_attrs(const Variable& rows) { return edge_of(rows.handle()).node->def.attrs; }

Output index_handle(const Variable& rows, std::string_view name) {
  return rows.graph().output(fmt::format("{}/{}", rows.handle().operation().name(), name));
}

Operation add_on_table(const Variable& rows, std::string_view op, Outputs inputs,
                       Attrs attrs = {}) {
  for (const auto& index : growing::index_variables)
    inputs.push_back(index_handle(rows, index.name));
  for (const auto& [name, value] : declared_attrs(rows)) {
    if (std::ranges::count(settings, name) > 0) attrs.set(name.substr(1), value);
  }
  return rows.graph().add(op, inputs, std::move(attrs));
}

void require_sound(std::string_view name, const GrowingTableOptions& options) {
  constexpr int64_t most_parts = 4096;
  constexpr int64_t most_items = int64_t{1} << 30;
  require(options.key_dtype == DType::int64 || options.key_dtype == DType::string,
          "the keys of \"{}\" must be int64 or strings, not {}", name, options.key_dtype);
  const auto within = [&](std::string_view what, int64_t value, int64_t least, int64_t most) {
    require(value >= least && value <= most, "the {} of \"{}\" must be from {} to {}, not {}", what,
            name, least, most, value);
  };
  within("units", options.units, 1, most_items);
  within("parts", options.parts, 1, most_parts);
  within("admit_after", options.admit_after, 1, growing::largest_count);
  within("candidates", options.candidates, 1, most_items);
  within("max_age", options.max_age, 0, INT64_MAX);
  if (options.max_keys != 0) within("max_keys", options.max_keys, options.parts, INT64_MAX);
  require(std::isfinite(static_cast<float>(options.initial_spread)),
          "the initial_spread of \"{}\" must be finite", name);
}

Variable add_part(Graph& graph, const std::string& name, const GrowingTableOptions& options) {
  const auto zeros = [&](DType dtype, const Shape& shape) {
    return fill(sizes(graph, shape), graph.constant(Tensor{dtype, {}}));
  };
  const Variable rows =
      add_variable(graph, name, {DType::float32, {any, options.units}},
                   zeros(DType::float32, {0, options.units}), {.trainable = options.trainable},
                   {{growing::key_attribute, options.key_dtype},
                    {"_initial_spread", options.initial_spread},
                    {"_admit_after", options.admit_after},
                    {"_max_keys", options.max_keys / options.parts},
                    {"_max_age", options.max_age}});
  const auto scope = independent_scope(graph, rows.handle().operation().name() + "/");
  const auto place = placed_with(rows);
  const int64_t candidate_rows =
      (options.candidates - 1) / (options.parts * growing::candidates_in_row) + 1;
  const std::array<int64_t, index_count> heights{0, 1, 0,
                                                 options.admit_after > 1 ? candidate_rows : 0};
  for (size_t i = 0; i < index_count; ++i) {
    const auto [index, width] = growing::index_variables[i];
    add_variable(graph, index, {DType::int64, {any, width}},
                 zeros(DType::int64, {heights[i], width}), {.slot_of = rows},
                 {{growing::index_attribute, true}});
  }
  return rows;
}

/// For each of a list of keys, the number of its part.
Output owners_of(const Output& keys, int64_t parts) {
  // So that ids which are all even, say, still spread out.
  constexpr int64_t prime = 1'000'003;
  return cast(keys.dtype() == DType::string ? string_to_hash_bucket(keys, parts)
                                            : floor_mod(floor_mod(keys, prime), parts),
              DType::int32);
}

Output gather_part(const Variable& rows, const Output& keys) {
  return add_on_table(rows, "GrowingGather", {rows.handle(), keys}).output();
}

}  // namespace

void check_growing_index(const NodeView& node) {
  for (size_t i = 0; i < index_count; ++i) {
    const auto [name, width] = growing::index_variables[i];
    const TensorType type = node.variable_type(node.input_count() - index_count + i);
    require(type.dtype == DType::int64 && type.shape.rank() == 2 && type.shape[1] == width,
            "a growing table's {} must be int64 {}, not {} {}", name, Shape{any, width}, type.dtype,
            type.shape);
  }
}

int64_t check_growing_keys(const NodeView& node, size_t keys) {
  const TensorType rows = node.variable_type(0);
  require(rows.dtype == DType::float32 && rows.shape.rank() == 2 && rows.shape[1] > 0,
          "a growing table's rows must be a float32 matrix, not {} {}", rows.dtype, rows.shape);
  require(node.dtype(keys) == key_dtype_of(node), "the table's keys are {}, not {}",
          key_dtype_of(node), node.dtype(keys));
  return rows.shape[1];
}

std::vector<OpDef> growing_ops() {
  const auto apply_shape = [](ShapeContext& c) { check_keyed_update(c); };
  return {
      {"GrowingGather", 2 + index_count, gather_shape, gather_gradient, Effect::reads},
      {"GrowingKeys", index_count, keys_shape, no_gradient, Effect::reads},
      {"GrowingApply", Arity::at_least(4 + index_count), apply_shape, no_gradient, Effect::commits},
  };
}

bool is_growing(const Variable& variable) {
  return declared_attrs(variable).contains(growing::key_attribute);
}

Operation growing_apply(const Variable& rows, const std::string& rule, Outputs inputs,
                        std::vector<double> slot_values, Attrs attrs) {
  // An update resets only the slots that it is given when a row changes hands.
  const Node* declaration = edge_of(rows.handle()).node;
  for (const Node* node : nodes_of(rows.graph())) {
    require(
        !rows.trainable() || node->def.op != "GrowingApply" || node->inputs[0].node != declaration,
        "the growing table \"{}\" already has an optimizer", rows.name());
  }
  attrs.set("rule", rule);
  attrs.set("slot_values", std::move(slot_values));
  return add_on_table(rows, "GrowingApply", std::move(inputs), std::move(attrs));
}

GrowingTable::GrowingTable(Graph graph, std::string_view name, const GrowingTableOptions& options) {
  require_sound(name, options);
  const auto named = graph.name_scope(name);
  const auto independent = independent_scope(graph, name_prefix(graph));
  for (int64_t part = 0; part < options.parts; ++part)
    parts_.push_back(add_part(graph, fmt::format("part_{}", part), options));
}

GrowingTable GrowingTable::find(const Graph& graph, std::string_view name) {
  GrowingTable table;
  for (const Variable& variable : graph.variables()) {
    const bool is_next = variable.name() == fmt::format("{}/part_{}", name, table.parts_.size());
    if (is_next && is_growing(variable)) table.parts_.push_back(variable);
  }
  if (!table) fail(ErrorCode::not_found, "the graph has no growing table \"{}\"", name);
  return table;
}

const std::vector<Variable>& GrowingTable::parts() const {
  require(!parts_.empty(), "an empty GrowingTable was used");
  return parts_;
}

Output GrowingTable::as_keys(const Output& keys) const {
  const auto dtype = declared_attrs(parts()[0]).get<DType>(growing::key_attribute);
  return dtype == DType::int64 && is_integer(keys.dtype()) ? cast(keys, dtype) : keys;
}

Output GrowingTable::lookup(const Output& keys) const {
  const int64_t count = std::ssize(parts());
  if (count == 1) return gather_part(parts_[0], as_keys(keys));
  Graph graph = keys.graph();
  const auto scope = graph.name_scope("lookup");
  // A repeated key travels once, and so does its gradient.
  const Selection distinct = unique(reshape(as_keys(keys), Shape{any}));
  const Output owners = owners_of(distinct.values, count);
  Outputs found = dynamic_partition(distinct.values, owners, count);
  for (int64_t part = 0; part < count; ++part) found[part] = gather_part(parts_[part], found[part]);
  const Outputs positions = dynamic_partition(range(0, size_of(distinct.values)), owners, count);
  return gather(dynamic_stitch(positions, found), reshape(distinct.indices, shape_of(keys)));
}

Operation GrowingTable::add(const Output& keys, const Output& values) const {
  require(!parts()[0].trainable(), "only an optimizer may change \"{}\", since it is trainable",
          parts_[0].name());
  Graph graph = keys.graph();
  const auto scope = graph.name_scope("add");
  const int64_t count = std::ssize(parts_);
  const Selection distinct = unique(as_keys(keys));
  const Output sums = unsorted_segment_sum(values, distinct.indices, size_of(distinct.values));
  const Output owners = owners_of(distinct.values, count);
  const Outputs part_keys = dynamic_partition(distinct.values, owners, count);
  const Outputs part_sums = dynamic_partition(sums, owners, count);
  std::vector<Operation> updates;
  for (int64_t i = 0; i < count; ++i) {
    const Outputs inputs{parts_[i].handle(), graph.constant(-1.0F), part_sums[i], part_keys[i]};
    updates.push_back(growing_apply(parts_[i], "GradientDescent", inputs, {}));
  }
  return group(updates);
}

Output GrowingTable::keys() const {
  Outputs lists;
  for (const Variable& part : parts())
    lists.push_back(add_on_table(part, "GrowingKeys", {}).output());
  return lists.size() == 1 ? lists[0] : concat(lists, 0);
}

Output GrowingTable::size() const {
  Outputs counts;
  for (const Variable& part : parts()) {
    const Output counters = add_op("ReadVariableOp", {index_handle(part, "counters")});
    counts.push_back(sum(slice(counters, {0, growing::counter::keys}, {1, 1})));
  }
  return add_n(counts);
}

}  // namespace actorflow
