#include <actorflow/model.hpp>

#include <cmath>

#include "actors/jobs/stored_model.hpp"
#include "actors/jobs/table/doubts.hpp"
#include "ops/import/variables.hpp"
#include "schema/fail.hpp"

namespace actorflow {

struct detail::ModelState {
  int64_t step;
  LossSpec::Labels labels;
  std::optional<TableEncoding> table;
  Session session;
  WarningHandler on_warning;
  Outputs placeholders{};
  Feeds switches{};
  Output output{};
  Components inputs{};
  std::vector<std::string> classes{};
};

namespace {

using Labels = LossSpec::Labels;

Shape record_shape(const Shape& batch) { return batch.slice(1, batch.rank()); }

Checkpoint choose_checkpoint(const std::filesystem::path& folder, const ModelOptions& options) {
  if (options.checkpoint) return read_checkpoint(folder, *options.checkpoint, options.on_warning);
  Checkpoint newest = read_checkpoint(folder, {}, options.on_warning);
  const StoredModel model =
      located_at(folder.string(), [&] { return StoredModel::restore(newest.metadata); });
  if (!model.prefers_best) return newest;
  return read_best_checkpoint(folder, options.on_warning).value_or(std::move(newest));
}

Session open_session(const GraphDef& def, const NamedTensors& variables,
                     const ModelOptions& options) {
  Graph graph;
  graph.import(def);
  Feeds values;
  Targets assignments;
  for (const NodeDef& node : def.nodes) {
    const auto stored =
        node.op == "VarHandleOp" ? variables.find(variable_name(node)) : variables.end();
    if (stored == variables.end()) continue;
    const Tensor& value = stored->second;
    values.push_back({graph.placeholder("stored", value.dtype(), value.shape()), value});
    assignments.push_back(graph.add("AssignVariableOp",
                                    {graph.output(node.name), values.back().tensor},
                                    {{"dtype", value.dtype()}}));
  }
  Session session{
      graph, {.initialize = false, .runtime = options.runtime, .on_warning = options.on_warning}};
  if (!assignments.empty()) session.run(values, {}, assignments);
  return session;
}

Components raw_inputs(const detail::ModelState& model) {
  if (!model.table)
    return {{"row", {model.placeholders[0].dtype(), record_shape(model.placeholders[0].shape())}}};
  Components inputs;
  for (const TableColumn& column : model.table->raw_columns())
    inputs.push_back(
        {column.name, {column.dtype, column.width > 1 ? Shape{column.width} : Shape{}}});
  return inputs;
}

std::vector<std::string> numbered_classes(const StoredModel& model) {
  if (model.labels == Labels::numbers) return {};
  std::vector<std::string> classes(model.labels == Labels::classes ? model.output_shape[-1] : 2);
  for (size_t i = 0; i < classes.size(); ++i) classes[i] = std::to_string(i);
  return classes;
}

/// An array of single numbers may be stored without their axis.
bool array_fits(const TensorType& record, const Shape& wanted) {
  return record.dtype != DType::string && !is_complex(record.dtype) &&
         (record.shape == wanted || (record.shape.rank() == 0 && wanted == Shape{1}));
}

void require_fit(const detail::ModelState& model, const Tensors& batch) {
  require(batch.size() == model.inputs.size(), "the model takes {} inputs, not {}",
          model.inputs.size(), batch.size());
  for (size_t i = 0; i < batch.size(); ++i) {
    const TensorType& wanted = model.inputs[i].type;
    const Shape& shape = batch[i].shape();
    const auto fits = [&](const TensorType& record) {
      return model.table ? record == wanted : array_fits(record, wanted.shape);
    };
    require(batch[i].has_value() && shape.rank() > 0 && shape[0] == batch[0].shape()[0] &&
                fits({batch[i].dtype(), record_shape(shape)}),
            "the input {:?} must be {} {}, with as many rows as the others, but it is {} {}",
            model.inputs[i].name, wanted.dtype, Shape{any}.followed_by(wanted.shape),
            batch[i].dtype(), shape);
  }
}

/// By the softmax of each run of `classes` logits. `shape` is that of the predicted classes.
Predictions classify(std::vector<double> scores, const Shape& shape, int64_t classes) {
  std::vector<int64_t> likeliest;
  for (auto first = scores.begin(); first != scores.end(); first += classes) {
    const std::span<double> row{first, first + classes};
    likeliest.push_back(std::max_element(row.begin(), row.end()) - row.begin());
    const double top = row[likeliest.back()];
    double total = 0;
    for (double& score : row) total += score = std::exp(score - top);
    for (double& score : row) score /= total;
  }
  return {Tensor::of(likeliest, shape), Tensor::of(scores, shape.followed_by({classes}))};
}

Predictions interpret(const detail::ModelState& model, const Tensor& outputs) {
  std::vector<double> values = outputs.cast(DType::float64).to_vector<double>();
  const Shape& shape = outputs.shape();
  if (model.labels == Labels::classes)
    return classify(std::move(values), shape.slice(0, shape.rank() - 1), shape[-1]);
  const Shape each = record_shape(shape).element_count() == 1 ? Shape{shape[0]} : shape;
  if (model.labels == Labels::probabilities) {
    std::vector<double> pairs;
    for (const double logit : values) pairs.insert(pairs.end(), {0, logit});
    return classify(std::move(pairs), each, 2);
  }
  if (model.table) {
    for (double& value : values)
      value = model.table->label.center + model.table->label.spread * value;
  }
  return {Tensor::of(values, each)};
}

}  // namespace

Model Model::load(const std::filesystem::path& folder, const ModelOptions& options) {
  const Checkpoint checkpoint = choose_checkpoint(folder, options);
  return located_at(folder.string(), [&] {
    const StoredModel stored = StoredModel::restore(checkpoint.metadata);
    auto state = std::make_shared<detail::ModelState>(detail::ModelState{
        checkpoint.step, stored.labels, TableEncoding::restore(checkpoint.metadata),
        open_session(stored.graph, checkpoint.variables, options), options.on_warning});
    const Graph& graph = state->session.graph();
    for (const std::string& name : stored.inputs) state->placeholders.push_back(graph.output(name));
    for (const auto& entry : stored.switches)
      state->switches.push_back({graph.output(entry.first), entry.second});
    state->output = graph.output(stored.output);
    state->inputs = raw_inputs(*state);
    state->classes = state->table ? state->table->label.classes.words() : numbered_classes(stored);
    return Model{std::move(state)};
  });
}

int64_t Model::step() const { return state_->step; }
const Runtime& Model::runtime() const { return state_->session.runtime(); }
bool Model::is_of_table() const { return state_->table.has_value(); }
const Components& Model::inputs() const { return state_->inputs; }
const std::vector<std::string>& Model::classes() const { return state_->classes; }

Dataset Model::read(const Files& files, const TableOptions& options,
                    const std::vector<std::string>& keep) const {
  if (const std::optional<TableEncoding>& table = state_->table) {
    std::vector<TableColumn> columns = table->raw_columns();
    for (const std::string& name : keep) columns.push_back({name, DType::string});
    TableOptions reading = options;
    if (!reading.missing) reading.missing = table->missing;
    const std::vector<std::string> optional = table->optional_columns();
    Dataset rows = table->layout.read(files, columns, reading, {.optional = optional});
    report_doubts(
        *table, files, reading,
        {.optional = optional, .on_doubt = state_->on_warning, .counts_empty_rows = true});
    return rows;
  }
  require(keep.empty(), "the model was trained on arrays, which have no columns to keep");
  Dataset rows = read_array_rows(files, options.read);
  const TensorType& found = rows.components()[0].type;
  require(array_fits(found, state_->inputs[0].type.shape),
          "{}: its records are {} {}, but the model takes real numbers in the shape {}",
          files.description(), found.dtype, found.shape, state_->inputs[0].type.shape);
  return rows;
}

Predictions Model::predict(const Tensors& batch) const {
  require_fit(*state_, batch);
  UnseenValues unseen;
  const Tensors features = state_->table ? state_->table->encode(batch, &unseen) : batch;
  Feeds feeds = state_->switches;
  for (size_t i = 0; i < features.size(); ++i) {
    const Output& input = state_->placeholders[i];
    const Shape shape = Shape{batch[0].shape()[0]}.followed_by(record_shape(input.shape()));
    feeds.push_back({input, features[i].reshaped(shape).cast(input.dtype())});
  }
  const auto [outputs] = state_->session.run(feeds, {state_->output});
  Predictions predictions = interpret(*state_, outputs);
  predictions.unseen = std::move(unseen);
  return predictions;
}

}  // namespace actorflow
