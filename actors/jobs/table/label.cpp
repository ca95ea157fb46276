#include "actors/jobs/table/label.hpp"

#include <cmath>
#include <set>

#include "schema/fail.hpp"
#include "storage/tables/cells.hpp"

namespace actorflow {
namespace {

/// 1 for a word of assent, -1 for one of denial, and else 0.
int assent_of(std::string_view text) {
  static const std::set<std::string> yes{"1", "pos", "positive", "t", "true", "y", "yes"};
  static const std::set<std::string> no{"0", "false", "n", "neg", "negative", "no", "none"};
  const std::string word = fold_name(text);
  if (yes.contains(word)) return 1;
  return no.contains(word) || word.starts_with("not ") || word.starts_with("no ") ? -1 : 0;
}

bool are_numbers(const std::vector<std::string>& texts) {
  return std::ranges::all_of(texts,
                             [](const auto& text) { return numeric_value(text).has_value(); });
}

bool is_code(const Category& category) {
  const std::string& text = category.text;
  return text.size() > 1 && text[0] == '0' && text[1] >= '0' && text[1] <= '9';
}

void fit_scale(const NumberProfile& values, LabelEncoding& label) {
  require(values.infinite == 0, "the label {} is infinite in {} rows", quote_value(label.name),
          values.infinite);
  require(values.least < values.most,
          "the label {} is {} in every row, so there is nothing to learn", quote_value(label.name),
          values.least);
  label.center = static_cast<double>(values.mean);
  label.spread = static_cast<double>(
      std::sqrt(values.squared_deviations / static_cast<long double>(values.finite)));
}

Vocabulary fit_classes(const TableSpec& spec, const CategoryCounter& texts) {
  const std::string name = quote_value(spec.label().name);
  require(texts.is_complete(), "the label {} has over {} different values, too many for classes",
          name, most_classes);
  const std::vector<Category> found = find_classes(texts, spec.reading, spec.exact_classes);
  std::vector<std::string> classes = texts_of(found);
  require(classes.size() > 1, "the label {} is {} in every row, so there is nothing to learn", name,
          list_values(classes, 1));
  if (spec.task != TableTask::binary) return Vocabulary{classes};
  require(classes.size() == 2, "the task is binary, but the label {} has {} classes: {}", name,
          classes.size(), list_values(classes, 10));
  const std::optional<size_t> positive =
      spec.positive.empty() ? guess_positive(found)
                            : std::optional<size_t>{Vocabulary{classes}.find(spec.positive)};
  require(positive.has_value(), "{}: the positive class is {}, but the label {} has only {}",
          spec.place, quote_value(spec.positive), name, list_values(classes, 2));
  return Vocabulary{{classes[1 - *positive], classes[*positive]}};
}

std::string objection_to(std::string_view text, const Vocabulary& classes) {
  std::string problem = fmt::format("is not a label of the training data, which has {}",
                                    list_values(classes.words(), 10));
  if (const std::string* similar = classes.resembling(text)) {
    problem += fmt::format(". It differs from {} only by {}: correct the file",
                           quote_value(*similar), describe_difference(text, *similar));
  } else if (numeric_value(text) && are_numbers(classes.words())) {
    problem += ". If the label is a quantity, pass --task regression";
  }
  return quote_value(text) + " " + problem;
}

}  // namespace

bool is_blank(const Tensor& values, int64_t index) {
  return values.dtype() == DType::string ? values.values<std::string>()[index].empty()
                                         : std::isnan(values.values<double>()[index]);
}

std::vector<Category> find_classes(const CategoryCounter& texts, const TableOptions& reading,
                                   bool exact) {
  const MissingValues missing{reading};
  std::vector<Category> classes = texts.commonest();
  const bool keeps_spellings = exact || std::ranges::any_of(classes, is_code);
  std::map<std::pair<long double, std::string>, Category> by_value;
  for (const Category& category : classes) {
    if (!exact && missing.among_numbers(category.text)) continue;
    if (const auto value = numeric_value(category.text)) {
      const std::pair<long double, std::string> key{*value, keeps_spellings ? category.text : ""};
      by_value.try_emplace(key, Category{category.text}).first->second.count += category.count;
    } else {
      by_value.clear();
      break;
    }
  }
  if (by_value.empty()) {
    std::sort(classes.begin(), classes.end(),
              [](const Category& a, const Category& b) { return a.text < b.text; });
    return classes;
  }
  classes.clear();
  for (const auto& entry : by_value) classes.push_back(entry.second);
  return classes;
}

size_t guess_positive(const std::vector<Category>& classes) {
  if (are_numbers(texts_of(classes))) return 1;
  const int lead = assent_of(classes[1].text) - assent_of(classes[0].text);
  if (lead != 0) return lead > 0 ? 1 : 0;
  return classes[1].count <= classes[0].count ? 1 : 0;
}

std::vector<std::string> texts_of(const std::vector<Category>& categories) {
  std::vector<std::string> texts;
  texts.reserve(categories.size());
  for (const Category& category : categories) texts.push_back(category.text);
  return texts;
}

LabelEncoding LabelEncoding::fit(const TableSpec& spec, const ColumnProfile& profile) {
  LabelEncoding label{spec.label().name, spec.task};
  if (spec.task == TableTask::regression) {
    fit_scale(profile.numbers[0], label);
  } else {
    label.classes = fit_classes(spec, profile.categories);
  }
  return label;
}

TableColumn LabelEncoding::column(const TableOptions& reading) const {
  if (task == TableTask::regression) return {name, DType::float64};
  return {.name = name,
          .dtype = DType::string,
          .objection = [known = classes, numeric = are_numbers(classes.words()),
                        missing = MissingValues{reading}](std::string_view text) {
            const bool accepted = known.find(text) || (numeric && missing.among_numbers(text));
            return accepted ? "" : objection_to(text, known);
          }};
}

bool LabelEncoding::is_present(const Tensor& labels, int64_t row) const {
  if (task == TableTask::regression) return !is_blank(labels, row);
  return classes.find(labels.values<std::string>()[row]).has_value();
}

Tensor LabelEncoding::encode(const Tensor& labels) const {
  Tensor encoded = Tensor::uninitialized(DType::float32, labels.shape());
  float* next = encoded.mutable_values<float>().data();
  if (task == TableTask::regression) {
    for (const double value : labels.values<double>())
      *next++ = static_cast<float>((value - center) / spread);
    return encoded;
  }
  for (const std::string& text : labels.values<std::string>()) {
    const std::optional<int32_t> number = classes.find(text);
    *next++ = number ? static_cast<float>(*number) : NAN;
  }
  return encoded;
}

}  // namespace actorflow
