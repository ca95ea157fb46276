// docs/ops.md is made here, from the registries. An op's dtypes are found by offering each one to
// its shape rule and its kernel factory, on the shapes of its rows in the op table.
#include <fmt/format.h>

#include <set>

#include "actors/plan/survey.hpp"
#include "ops/families/families.hpp"
#include "tests/ops/op_table.hpp"

namespace actorflow::test {
namespace {

using DTypes = std::set<DType>;

const std::vector<std::pair<std::string, DTypes>> groups{
    {"floating", {DType::float16, DType::bfloat16, DType::float32, DType::float64}},
    {"integer",
     {DType::int8, DType::int16, DType::int32, DType::int64, DType::uint8, DType::uint16,
      DType::uint32, DType::uint64}},
    {"complex", {DType::complex64, DType::complex128}},
    {"bool", {DType::boolean}},
    {"string", {DType::string}}};

/// One node, with all that a step would know of its inputs.
struct Sample {
  Sample(const Graph& graph, const Node& node, const Feeds& feeds) : def{node.def}, op{node.op} {
    Session session{graph};
    for (const Edge edge : node.inputs) {
      ValueInfo& info = inputs.emplace_back(edge.info());
      if (size_of(info.dtype) == 0 || edge.node->gives_dead()) continue;
      const Output input = GraphAccess::operation(graph, *edge.node).output(edge.port);
      info.value = session.run(feeds, {input})[0];
      info.shape = info.value.shape();
    }
    std::vector<DType> seen;
    for (const auto& infos : {inputs, node.outputs}) {
      for (const ValueInfo& info : infos) {
        const bool has_type = info.resource && !info.resource->components.empty();
        seen.push_back(has_type ? info.resource->components[0].dtype : info.dtype);
      }
    }
    std::erase_if(seen, [](DType dtype) { return size_of(dtype) == 0; });
    // The table's own data is float64.
    if (!seen.empty())
      main = std::ranges::count(seen, DType::float64) > 0 ? DType::float64 : seen[0];
  }

  void retype(DType& dtype, DType to) const { dtype = dtype == main ? to : dtype; }
  void retype(Tensor& value, DType to) const {
    if (!value.has_value() || value.dtype() != main || to == main) return;
    value =
        to == DType::string || main == DType::string ? Tensor{to, value.shape()} : value.cast(to);
  }
  void retype(std::vector<DType>& dtypes, DType to) const {
    for (DType& dtype : dtypes) retype(dtype, to);
  }
  template <class Other>
  void retype(Other& /*attribute*/, DType /*to*/) const {}

  bool takes(DType dtype) const try {
    NodeDef other = def;
    for (const auto& entry : def.attrs) {
      Attr attr = entry.second;
      std::visit([&](auto& held) { retype(held, dtype); }, attr);
      other.attrs.set(entry.first, attr);
    }
    std::vector<ValueInfo> given = inputs;
    for (ValueInfo& info : given) {
      retype(info.dtype, dtype);
      retype(info.value, dtype);
      if (!info.resource) continue;
      auto resource = std::make_shared<ResourceInfo>(*info.resource);
      for (TensorType& type : resource->components) retype(type.dtype, dtype);
      info.resource = resource;
    }
    ShapeContext shapes{other, given};
    op->shape_rule(shapes);
    const std::vector<ValueInfo> outputs = shapes.take_outputs();
    const KernelDef* kernel = find_kernel(def.op, "CPU");
    if (kernel != nullptr && kernel->factory) kernel->factory({other, given, outputs, 1});
    return true;
  } catch (const Error&) {
    return false;
  }

  NodeDef def;
  const OpDef* op;
  std::vector<ValueInfo> inputs;
  std::optional<DType> main;
};

struct Entry {
  DTypes dtypes;
  bool is_routed = false;
};

void probe(const OpRow& row, Entry& entry) {
  Graph graph;
  Outputs inputs;
  Feeds feeds;
  for (const Tensor& value : row.inputs) {
    inputs.push_back(row.on_variables ? graph.variable("x", value)
                                      : graph.placeholder("x", value.dtype(), value.shape()));
    if (!row.on_variables) feeds.push_back({inputs.back(), value});
  }
  const std::vector<const Node*> nodes = ancestry({edge_of(row.build(inputs)).node});
  const Node& node = **std::find_if(nodes.rbegin(), nodes.rend(),
                                    [&](const Node* found) { return found->def.op == row.op; });
  entry.is_routed = instruction_kind(node) != Instruction::Kind::compute;
  const Sample sample{graph, node, feeds};
  for (const auto& group : groups) {
    for (const DType dtype : group.second) {
      if (sample.main && sample.takes(dtype)) entry.dtypes.insert(dtype);
    }
  }
}

std::string describe(const DTypes& dtypes) {
  std::vector<std::string> names;
  size_t whole_groups = 0;
  for (const auto& [name, group] : groups) {
    const bool whole = std::ranges::includes(dtypes, group);
    whole_groups += whole ? 1 : 0;
    if (whole) names.push_back(name);
    for (const DType dtype : group) {
      if (!whole && dtypes.contains(dtype)) names.emplace_back(to_string(dtype));
    }
  }
  return whole_groups == groups.size() ? "any" : fmt::format("{}", fmt::join(names, ", "));
}

std::string table_text() {
  std::map<std::string, Entry> entries;
  for (const OpRow& row : op_table()) {
    if (entries[row.op].dtypes.empty()) probe(row, entries[row.op]);
  }
  std::string text = "| op | dtypes | gradient | devices |\n| --- | --- | --- | --- |\n";
  for (const OpDef* op : registered_ops()) {
    if (!is_built_in(*op) || !entries.contains(op->name)) continue;
    const Entry& entry = entries[op->name];
    const Gradient::Kind kind = op->gradient.kind;
    std::string devices = find_kernel(op->name, "CPU") != nullptr ? "CPU" : "any";
    if (entry.is_routed || op->effect == Effect::queue) devices = "any";
    text += fmt::format(
        "| `{}` | {} | {} | {} |\n", op->name, describe(entry.dtypes),
        kind == Gradient::Kind::rule ? "yes" : (kind == no_gradient ? "none" : "not built"),
        devices);
  }
  return text;
}

TEST_CASE("docs/ops.md is that of the registry") {
  const auto path = source_folder / "docs/ops.md";
  const std::string page = contents_of(path);
  const std::string made = page.substr(0, page.find("| op | dtypes")) + table_text();
  if (std::getenv("ACTORFLOW_WRITE_DOCS") != nullptr) put_file(path, made);
  INFO("`make docs` writes it anew");
  CHECK((contents_of(path) == made));
  CHECK_THAT(made, Contains("| `MatMul` | floating, integer, complex | yes | CPU |"));
}

}  // namespace
}  // namespace actorflow::test
