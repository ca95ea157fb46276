#include <actorflow/model.hpp>

#include "actors/jobs/table/doubts.hpp"
#include "actors/messaging/worker_pool.hpp"
#include "actors/online/learner.hpp"
#include "actors/online/model_folder.hpp"
#include "schema/fail.hpp"

namespace actorflow {

class detail::ModelState {
 public:
  ModelState(std::filesystem::path folder, ModelOptions options)
      : folder{std::move(folder)}, options{std::move(options)} {}
  ModelState(const ModelState&) = delete;
  ModelState& operator=(const ModelState&) = delete;
  ~ModelState() {
    try {
      close();
    } catch (const std::exception& error) {
      if (options.on_warning) options.on_warning(error.what());
    }
  }

  /// Null if it has not begun to learn.
  std::shared_ptr<Learner> learner_if_any() {
    const std::lock_guard lock{mutex_};
    return learner_;
  }

  std::shared_ptr<Learner> learner() {
    const std::lock_guard lock{mutex_};
    if (is_closed_) fail(ErrorCode::cancelled, "the model is closed");
    if (options.checkpoint) {
      fail(ErrorCode::failed_precondition,
           "a model that was loaded from a chosen checkpoint only predicts: use roll_back");
    }
    if (!learner_) learner_ = std::make_shared<Learner>(folder, options, slot);
    return learner_;
  }

  void close() {
    const std::lock_guard alone{closing_};
    std::unique_lock lock{mutex_};
    is_closed_ = true;
    std::shared_ptr<Learner> ending = std::move(learner_);
    lock.unlock();
    // The other owners are calls that began before, which may be waiting for training.
    if (ending) ending->pause(false);
    while (ending.use_count() > 1) std::this_thread::sleep_for(std::chrono::milliseconds{1});
    std::optional<Error> failure;
    try {
      if (ending) ending->close();
    } catch (const Error& error) {
      failure = error;
    }
    ending.reset();
    if (const std::shared_ptr<LoadedModel> model = slot.get()) model->session().close();
    if (failure) throw Error{*failure};
  }

  Predictions predict(const std::function<Tensors(const RecordFormat&)>& features) {
    std::shared_ptr<LoadedModel> model = slot.get();
    try {
      return model->predict(features(model->format()));
    } catch (const Error& error) {
      if (!options.cluster || error.code() != ErrorCode::unavailable) throw;
      const LoadedModel* lost = std::exchange(model, nullptr).get();
      if (const std::shared_ptr<Learner> running = learner_if_any()) running->report_loss(lost);
      throw;
    }
  }

  const std::filesystem::path folder;
  const ModelOptions options;
  ModelSlot slot{nullptr};

 private:
  std::mutex closing_;
  std::mutex mutex_;
  std::shared_ptr<Learner> learner_;
  bool is_closed_ = false;
};

Model Model::load(const std::filesystem::path& folder, const ModelOptions& options) {
  ModelOptions settled = options;
  if (!settled.runtime) settled.runtime = Runtime{};
  // The last copy may be one that a callback held.
  const std::shared_ptr<detail::ModelState> state{new detail::ModelState{folder, settled},
                                                  destroy_where_it_may_block<detail::ModelState>};
  if (options.learning.at_once || options.cluster) {
    state->learner();
    return Model{state};
  }
  const Checkpoint checkpoint =
      options.checkpoint ? read_checkpoint(folder, *options.checkpoint, options.on_warning)
                         : read_served_checkpoint(folder, options.on_warning);
  state->slot.exchange(
      located_at(folder.string(), [&] { return LoadedModel::frozen(checkpoint, settled); }));
  return Model{state};
}

int64_t Model::step() const { return state_->slot.get()->step(); }
const Runtime& Model::runtime() const { return *state_->options.runtime; }
bool Model::is_of_table() const { return state_->slot.get()->format().table().has_value(); }
Components Model::inputs() const { return state_->slot.get()->format().inputs(); }
Component Model::label() const { return state_->slot.get()->format().label(); }
std::vector<std::string> Model::classes() const { return *state_->slot.get()->classes(); }

Dataset Model::read(const Files& files, const TableOptions& options,
                    const std::vector<std::string>& keep) const {
  const std::shared_ptr<LoadedModel> model = state_->slot.get();
  if (const std::optional<TableEncoding>& table = model->format().table()) {
    std::vector<TableColumn> columns = table->raw_columns();
    for (const std::string& name : keep) columns.push_back({name, DType::string});
    TableOptions reading = options;
    if (!reading.missing) reading.missing = table->missing;
    const std::vector<std::string> optional = table->optional_columns();
    Dataset rows = table->layout.read(files, columns, reading, {.optional = optional});
    report_doubts(
        *table, files, reading,
        {.optional = optional, .on_doubt = state_->options.on_warning, .counts_empty_rows = true});
    return rows;
  }
  require(keep.empty(), "the model was trained on arrays, which have no columns to keep");
  Dataset rows = read_array_rows(files, options.read);
  const TensorType& found = rows.components()[0].type;
  const Shape& wanted = model->format().inputs()[0].type.shape;
  require(array_fits(found, wanted),
          "{}: its records are {} {}, but the model takes real numbers in the shape {}",
          files.description(), found.dtype, found.shape, wanted);
  return rows;
}

Predictions Model::predict(const Instances& instances) const {
  return state_->predict([&](const RecordFormat& format) { return format.features_of(instances); });
}

Predictions Model::predict_columns(const Tensors& batch) const {
  return state_->predict([&](const RecordFormat& /*format*/) { return batch; });
}

LearnReceipt Model::learn(const Instances& examples, const std::string& key) const {
  require_may_block("Model::learn");
  const auto receipt = std::make_shared<std::promise<Result<LearnReceipt>>>();
  auto answer = receipt->get_future();
  learn_async(examples, key,
              [receipt](Result<LearnReceipt> result) { receipt->set_value(std::move(result)); });
  return answer.get().value();
}

void Model::learn_async(const Instances& examples, const std::string& key,
                        const LearnCallback& done) const {
  require(static_cast<bool>(done), "learn_async needs a callback");
  try {
    return state_->learner()->submit(examples, key, done);
  } catch (...) {
    done(Error::from_current_exception());
  }
}

void Model::wait_until_learned() const {
  require_may_block("Model::wait_until_learned");
  state_->learner()->wait_until_learned();
}

LearningStats Model::stats() const {
  if (const std::shared_ptr<Learner> learner = state_->learner_if_any()) return learner->stats();
  const std::shared_ptr<LoadedModel> model = state_->slot.get();
  const OnlineProgress progress = OnlineProgress::restore(model->metadata());
  return {.accepted = progress.position(),
          .trained = progress.trained,
          .rejected = progress.rejected,
          .skipped = progress.skipped,
          .step = model->step(),
          .checkpoint_step = model->step()};
}

void Model::pause(bool paused) const {
  require_may_block("Model::pause");
  state_->learner()->pause(paused);
}

void Model::set_learning_rate(std::optional<double> rate) const {
  require_may_block("Model::set_learning_rate");
  state_->learner()->set_learning_rate(rate);
}

void Model::save() const {
  require_may_block("Model::save");
  state_->learner()->save();
}

void Model::roll_back(int64_t step, LaterExamples later) const {
  require_may_block("Model::roll_back");
  const std::shared_ptr<Learner> learner = state_->learner();
  learner->roll_back(read_checkpoint(state_->folder, {.step = step}, state_->options.on_warning),
                     later);
}

void Model::swap_in(const std::filesystem::path& folder) const {
  require_may_block("Model::swap_in");
  const std::shared_ptr<Learner> learner = state_->learner();
  learner->swap(read_served_checkpoint(folder, state_->options.on_warning));
}

void Model::close() const {
  require_may_block("Model::close");
  state_->close();
}

}  // namespace actorflow
