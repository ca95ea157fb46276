#include "actors/jobs/job_saver.hpp"

#include "schema/fail.hpp"

namespace actorflow {

void fail_for_divergence(int64_t step, const std::string& sign) {
  fail(ErrorCode::failed_precondition,
       "training diverged at step {}, which was not saved: {}. Lower optimizer.learning_rate, or "
       "set optimizer.clip_global_norm",
       step, sign);
}

bool is_divergence(const Error& error) {
  return std::string_view{error.what()}.starts_with("training diverged");
}

void JobSaver::note_restored() {
  const std::optional<Checkpoint>& restored = session_.restored();
  saved_step_ = restored ? std::optional{restored->step} : std::nullopt;
  saved_score_ = restored ? restored->score : std::nullopt;
  saved_whole_ = !is_on_cluster_;
}

std::optional<Error> JobSaver::await_save() {
  try {
    session_.wait_for_save();
    return std::nullopt;
  } catch (const Error& error) {
    const std::string text = error.what();
    if (error.code() == ErrorCode::failed_precondition && text.ends_with("or an infinity"))
      fail_for_divergence(*saved_step_, text.substr(text.rfind(": \"") + 2));
    saved_whole_ = false;
    return error;
  }
}

void JobSaver::warn_if_save_fails() {
  const std::optional<Error> failure = await_save();
  if (failure && warn_) warn_(fmt::format("{}; the next save will try again", failure->what()));
}

void JobSaver::save(int64_t step, Attrs metadata, std::optional<double> score, bool whole) {
  warn_if_save_fails();
  // A step's loss is from before its update, so it cannot vouch for the weights that are saved.
  session_.save(
      {.score = score, .metadata = std::move(metadata), .gather = whole, .require_finite = true});
  saved_step_ = step;
  saved_score_ = score;
  saved_whole_ = whole || !is_on_cluster_;
}

void JobSaver::save_now(int64_t step, const Attrs& metadata, bool whole, bool anew) {
  warn_if_save_fails();
  if (anew || !has_saved(step) || !saved_whole_)
    save(step, metadata, has_saved(step) && !anew ? saved_score_ : std::nullopt, whole);
  if (const std::optional<Error> failure = await_save()) throw Error{*failure};
}

}  // namespace actorflow
