#include "apps/command/loss_curve.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

namespace actorflow::command {
namespace {

constexpr int64_t most_columns = 64;
constexpr size_t least_columns = 10;
constexpr int rows = 6;

}  // namespace

void LossCurve::add(int64_t step, double loss) {
  if (bins_.empty() || step < first_step_) {
    *this = {};
    first_step_ = step;
  }
  while ((step - first_step_) / steps_per_bin_ >= most_columns) {
    std::vector<Bin> merged(most_columns / 2);
    for (size_t i = 0; i < bins_.size(); ++i)
      merged[i / 2] = {merged[i / 2].sum + bins_[i].sum, merged[i / 2].count + bins_[i].count};
    bins_ = std::move(merged);
    steps_per_bin_ *= 2;
  }
  bins_.resize((step - first_step_) / steps_per_bin_ + 1);
  bins_.back() = {bins_.back().sum + loss, bins_.back().count + 1};
  last_step_ = step;
}

std::string LossCurve::draw() const {
  std::vector<double> means;
  for (const Bin& bin : bins_) {
    if (bin.count > 0) means.push_back(bin.sum / static_cast<double>(bin.count));
  }
  if (means.size() < least_columns) return {};
  const double least = *std::ranges::min_element(means);
  const double most = *std::ranges::max_element(means);
  std::vector<std::string> lines(rows, std::string(means.size(), ' '));
  // Each line has three heights.
  constexpr std::string_view marks = "'-.";
  for (size_t column = 0; column < means.size(); ++column) {
    const double depth = most > least ? (most - means[column]) / (most - least) : 1;
    const auto level = static_cast<size_t>(std::lround(depth * (3 * rows - 1)));
    lines[level / 3][column] = marks[level % 3];
  }
  std::string text;
  for (int row = 0; row < rows; ++row) {
    std::string label = row == rows / 2 ? "loss" : "";
    if (row == 0 || row == rows - 1) label = fmt::format("{:.4g}", row == 0 ? most : least);
    lines[row].erase(lines[row].find_last_not_of(' ') + 1);
    text += fmt::format("{:>9} |{}\n", label, lines[row]);
  }
  const std::string first = std::to_string(first_step_);
  return text + fmt::format("{:>9}  {} {:>{}}\n", "step", first, last_step_,
                            std::max(means.size(), first.size() + 1) - first.size() - 1);
}

}  // namespace actorflow::command
