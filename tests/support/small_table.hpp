#pragma once

#include <actorflow/model.hpp>
#include <actorflow/table_job.hpp>

#include "tests/support/support.hpp"

namespace actorflow::test {

/// The lines of CSV that has no quoted commas, cut into fields.
std::vector<std::vector<std::string>> split_csv(const std::string& text);

/// Tables of customers in a scratch folder. Whether one buys, and what one spends, follow from the
/// age and the colour.
struct SmallTable {
  static constexpr std::string_view header = "id,age,colour,balance,country,notes,spend,buys\n";
  /// Without the header.
  static std::string rows(int count, unsigned seed);

  SmallTable();
  TrainResult run(TrainOptions options = {});
  /// Trains for no step, on this text.
  const InferredTable& infer(const std::string& text, const std::string& label);
  const InferredColumn& column(const std::string& name) const;
  /// What the model in `folder` writes for this text.
  std::string predict(const std::string& text, PredictOptions options = {});

  Scratch scratch;
  std::filesystem::path folder = scratch / "run";
  TableJob job{{scratch / "train.csv"}, {scratch / "test.csv"}, "buys"};
  /// Of the last `run` or `predict`.
  InferredTable inferred;
  std::string warnings;
};

}  // namespace actorflow::test
