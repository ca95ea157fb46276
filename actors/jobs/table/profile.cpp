#include "actors/jobs/table/profile.hpp"

#include <cmath>

#include <actorflow/random_stream.hpp>

#include "actors/jobs/examples.hpp"
#include "actors/jobs/table/label.hpp"

namespace actorflow {
namespace {

/// A row of a batch, and the place in the sample that it takes, if any.
struct ChosenRow {
  int64_t row;
  std::optional<size_t> slot;
};

void add_numbers(const Tensor& batch, std::span<const ChosenRow> rows, ColumnProfile& column) {
  const auto values = batch.values<double>();
  const size_t width = column.numbers.size();
  for (const auto& [row, slot] : rows) {
    for (size_t i = 0; i < width; ++i) {
      NumberProfile& profile = column.numbers[i];
      const double value = values[row * width + i];
      profile.add(value);
      if (!slot) continue;
      if (*slot == profile.sample.size()) profile.sample.emplace_back();
      profile.sample[*slot] = value;
    }
  }
}

void add_texts(const Tensor& batch, std::span<const ChosenRow> rows, ColumnProfile& column) {
  const int64_t width = batch.size() / batch.shape()[0];
  for (const ChosenRow& chosen : rows) {
    for (const std::string& text : batch.values<std::string>().subspan(chosen.row * width, width)) {
      if (text.empty()) ++column.missing_texts;
      if (!text.empty()) column.categories.add(text);
    }
  }
}

}  // namespace

void CategoryCounter::add(const std::string& text) {
  if (++counts_[text] > 1) return;
  bytes_ += text.size();
  const size_t most_bytes = std::max<size_t>(size_t{16} << 20, 256 * limit_);
  if (std::ssize(counts_) <= 2 * limit_ && bytes_ <= most_bytes) return;
  std::vector<Category> kept = commonest();
  kept.resize(std::min(kept.size(), counts_.size() / 2));
  counts_.clear();
  bytes_ = 0;
  for (Category& category : kept) {
    bytes_ += category.text.size();
    counts_.emplace(std::move(category.text), category.count);
  }
  has_forgotten_ = true;
}

std::vector<Category> CategoryCounter::commonest() const {
  std::vector<Category> all;
  all.reserve(counts_.size());
  for (const auto& [text, count] : counts_) all.push_back({text, count});
  std::sort(all.begin(), all.end(), [](const Category& a, const Category& b) {
    return a.count != b.count ? a.count > b.count : a.text < b.text;
  });
  all.resize(std::min<size_t>(all.size(), limit_));
  return all;
}

void NumberProfile::add(double value) {
  if (!std::isfinite(value)) {
    ++(std::isnan(value) ? missing : infinite);
    return;
  }
  counts_up = counts_up && (finite == 0 || value == most + 1);
  least = std::min(least, value);
  most = std::max(most, value);
  const long double deviation = value - mean;
  mean += deviation / static_cast<long double>(++finite);
  squared_deviations += deviation * (value - mean);
}

std::vector<double> NumberProfile::sorted_sample() const {
  std::vector<double> values = sample;
  std::erase_if(values, [](double value) { return !std::isfinite(value); });
  std::sort(values.begin(), values.end());
  // A sample can miss the few rows that differ from the rest.
  if (finite > 0 && (values.empty() || values.front() > least))
    values.insert(values.begin(), least);
  if (finite > 0 && values.back() < most) values.push_back(most);
  return values;
}

TableProfile profile_table(const Dataset& rows, int64_t max_categories, int threads) {
  TableProfile table;
  int64_t numbers = 1;
  for (const Component& component : rows.components()) {
    const bool is_label = table.columns.size() + 1 == rows.components().size();
    ColumnProfile column{.categories = CategoryCounter{is_label ? most_classes : max_categories}};
    if (component.type.dtype != DType::string)
      column.numbers.resize(component.type.shape.element_count());
    numbers += std::ssize(column.numbers);
    table.columns.push_back(std::move(column));
  }
  const int64_t sample_size = std::clamp<int64_t>(4'000'000 / numbers, 500, 50'000);

  DatasetIterator pass = rows.batch(scan_batch_size(rows)).iterator({.threads = threads});
  while (const std::optional<Tensors> batch = pass.next()) {
    std::vector<ChosenRow> chosen;
    for (int64_t row = 0; row < batch->back().size(); ++row) {
      if (is_blank(batch->back(), row)) continue;
      const int64_t seen = table.rows++;
      const auto slot =
          seen < sample_size ? seen : static_cast<int64_t>(RandomStream{}.below(seen + 1, seen));
      chosen.push_back({row, slot < sample_size ? std::optional<size_t>{slot} : std::nullopt});
    }
    for (size_t c = 0; c < batch->size(); ++c) {
      const Tensor& values = (*batch)[c];
      (values.dtype() == DType::string ? add_texts : add_numbers)(values, chosen, table.columns[c]);
    }
  }
  return table;
}

}  // namespace actorflow
