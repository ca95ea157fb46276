#include "actors/jobs/table/infer.hpp"

#include <charconv>
#include <cmath>
#include <regex>

#include "actors/jobs/table/label.hpp"
#include "actors/jobs/table/number_scale.hpp"
#include "actors/jobs/table/table_layout.hpp"
#include "schema/fail.hpp"
#include "storage/tables/cells.hpp"
#include "storage/tables/table_file.hpp"

namespace actorflow {
namespace {

/// A label with more different whole numbers is taken for a quantity.
constexpr size_t most_numbered_classes = 20;
/// Fewer rows do not show that a column never repeats itself.
constexpr int64_t least_rows_of_ids = 10;

bool is_named_like_an_id(const std::string& name) {
  static const std::regex own_name{"#|id|idx|index|key|no\\.?|row ?(number)?|unnamed.*|.*[-_. ]id",
                                   std::regex::icase};
  static const std::regex camel_case{".*[a-z]I[Dd]"};
  return name.size() < 100 &&
         (std::regex_match(name, own_name) || std::regex_match(name, camel_case));
}

bool is_whole(const Category& category) {
  const std::optional<long double> value = numeric_value(category.text);
  return value && *value == std::floor(*value);
}

std::string describe_classes(const std::vector<Category>& classes) {
  constexpr size_t most_shown = 5;
  std::vector<std::string> parts;
  for (size_t i = 0; i < std::min(classes.size(), most_shown); ++i)
    parts.push_back(fmt::format("{} ({})", quote_value(classes[i].text), classes[i].count));
  return fmt::format("{} classes: {}{}", classes.size(), fmt::join(parts, ", "),
                     classes.size() > most_shown ? ", ..." : "");
}

std::string describe_numbers(const std::vector<NumberProfile>& numbers) {
  double least = numbers[0].least;
  double most = numbers[0].most;
  int64_t infinite = 0;
  for (const NumberProfile& profile : numbers) {
    least = std::min(least, profile.least);
    most = std::max(most, profile.most);
    infinite += profile.infinite;
  }
  const bool skewed = numbers.size() == 1 && NumberScale::fit(numbers[0]).unit != 0;
  return fmt::format("{:.7g} to {:.7g}{}{}", least, most, skewed ? ", on a logarithmic scale" : "",
                     infinite > 0 ? fmt::format(", and {} infinite", infinite) : "");
}

class Inference {
 public:
  Inference(const TableJob& job, int threads)
      : job_{job},
        files_{job.data},
        survey_{survey_table(files_, job.reading, {.threads = threads}, {.label = job.label})},
        table_{survey_.format, survey_.rows},
        threads_{threads} {}

  InferredTable run() && {
    require(survey_.rows > 0, "{} has no {}rows", files_.description(),
            survey_.skipped > 0 ? "undamaged " : "");
    for (const ColumnSurvey& column : survey_.columns) names_.push_back(column.name);
    label_ = place_of(job_.label);
    chosen_[label_] = ColumnRole::label;
    choose(job_.numeric, ColumnRole::numeric);
    choose(job_.categorical, ColumnRole::categorical);
    choose(job_.ignore, ColumnRole::ignore);
    for (size_t c = 0; c < names_.size(); ++c) table_.columns.push_back(by_type(c));
    look_at_values();
    require_features();
    note_test_format();
    return std::move(table_);
  }

 private:
  size_t place_of(const std::string& name) {
    size_t position = 0;
    const char* end = name.data() + name.size();
    const bool is_position = std::from_chars(name.data(), end, position).ptr == end &&
                             position >= 1 && position <= names_.size();
    const std::optional<size_t> named = find_column(names_, name);
    if (!named && !is_position) {
      fail_for_column(fmt::format("{} ({})", files_.paths()[0].string(), survey_.format), names_,
                      name, survey_.format.starts_with("CSV"));
    }
    if (named && is_position && *named != position - 1) {
      table_.notes.push_back(fmt::format("{} is taken as the name of column {}, not as a position",
                                         quote_value(name), *named + 1));
    }
    return named.value_or(position - 1);
  }

  void choose(const std::vector<std::string>& names, ColumnRole role) {
    for (const std::string& name : names) {
      const size_t place = place_of(name);
      const bool types_label = place == label_ && role != ColumnRole::ignore;
      if (types_label && !label_role_) label_role_ = role;
      const ColumnRole first =
          types_label ? *label_role_ : chosen_.try_emplace(place, role).first->second;
      require(first == role, "the column {} cannot be given to both --{} and --{}",
              quote_value(name), to_string(first), to_string(role));
    }
  }

  /// Throws for a mixture of numbers and text.
  static bool holds_numbers(const ColumnSurvey& survey) {
    return infer_column(survey).dtype != DType::string;
  }

  InferredColumn by_type(size_t c) const {
    const ColumnSurvey& survey = survey_.columns[c];
    InferredColumn column{survey.name, ColumnRole::ignore, 1, survey.missing};
    const auto chosen = chosen_.find(c);
    const bool is_chosen = chosen != chosen_.end();
    const std::string name = quote_value(survey.name);
    if (is_chosen && chosen->second == ColumnRole::ignore) {
      column.detail = "as asked";
    } else if (survey.missing == survey_.rows) {
      require(!is_chosen, "{} has no value in the column {}", files_.description(), name);
      column.detail = "it has no values";
    } else if (survey.least_width != survey.most_width) {
      column.detail =
          fmt::format("its lists have {} to {} values", survey.least_width, survey.most_width);
      require(!is_chosen, "the column {} cannot be used, since {}", name, column.detail);
    } else if (is_chosen) {
      column.role = chosen->second;
      column.width = survey.most_width;
      require(c != label_ || column.width == 1, "the label {} must be one value, not a list of {}",
              name, column.width);
    } else {
      column.role = holds_numbers(survey) ? ColumnRole::numeric : ColumnRole::categorical;
      column.width = survey.most_width;
    }
    return column;
  }

  void look_at_values() {
    std::vector<size_t> features;
    std::vector<TableColumn> columns;
    for (size_t c = 0; c < names_.size(); ++c) {
      const InferredColumn& column = table_.columns[c];
      if (c == label_ || column.role == ColumnRole::ignore) continue;
      features.push_back(c);
      columns.push_back(raw_column({column.name, column.role, column.width}));
    }
    columns.push_back({names_[label_], DType::string});
    const TableProfile profile =
        profile_table(read_table(files_, columns, job_.reading, {.label = job_.label}),
                      default_max_categories, threads_);
    require(profile.rows > 0, "{} has no undamaged row with a label", files_.description());
    infer_task(profile.columns.back().categories, profile.rows);
    // The survey counts words such as "None" among numbers as missing, but here they are classes.
    if (label_role_ == ColumnRole::categorical)
      table_.columns[label_].missing -= survey_.columns[label_].missing_words;
    for (size_t i = 0; i < features.size(); ++i) {
      InferredColumn& column = table_.columns[features[i]];
      const ColumnProfile& values = profile.columns[i];
      const bool numeric = column.role == ColumnRole::numeric;
      const std::string flaw = numeric ? flaw_of_numbers(features[i], values.numbers)
                                       : flaw_of_categories(values, profile.rows * column.width);
      if (!flaw.empty() && !chosen_.contains(features[i])) {
        column = {column.name, ColumnRole::ignore, 1, column.missing, flaw};
        continue;
      }
      column.detail =
          numeric ? describe_numbers(values.numbers) : describe_categories(values.categories);
      if (column.width > 1)
        column.detail = fmt::format("lists of {}, {}", column.width, column.detail);
    }
  }

  void note_test_format() {
    if (job_.test.empty()) return;
    std::vector<TableColumn> columns;
    for (const InferredColumn& column : table_.columns) {
      if (column.role != ColumnRole::ignore)
        columns.push_back({column.name, DType::string, column.width});
    }
    TableOptions reading = job_.reading;
    reading.names = names_;
    const LeadingTable test =
        open_leading_table(Files{job_.test}, columns, reading, {.label = job_.label});
    table_.notes.push_back("the test data is " + test.table->describe().format);
  }

  static std::string describe_categories(const CategoryCounter& counter) {
    const std::vector<std::string> texts = texts_of(counter.commonest());
    return fmt::format("{}{} categor{}, most often {}", counter.is_complete() ? "" : "over ",
                       texts.size(), texts.size() == 1 ? "y" : "ies",
                       texts.empty() ? "none" : quote_value(texts[0]));
  }

  /// Why the column is of no use; empty if it may be.
  std::string flaw_of_numbers(size_t c, const std::vector<NumberProfile>& numbers) const {
    const bool constant = std::ranges::all_of(numbers, [](const NumberProfile& profile) {
      return profile.finite == 0 ||
             (profile.least == profile.most && profile.missing + profile.infinite == 0);
    });
    if (constant) return "it never changes";
    const ColumnSurvey& survey = survey_.columns[c];
    const std::vector<double> sample = numbers[0].sorted_sample();
    const bool are_keys =
        numbers.size() == 1 && std::ssize(sample) >= least_rows_of_ids &&
        std::adjacent_find(sample.begin(), sample.end()) == sample.end() &&
        std::ranges::all_of(sample, [](double value) { return value == std::floor(value); });
    if (!are_keys) return "";
    const bool numbers_rows =
        !survey_.has_names && c == 0 && names_.size() > 2 && numbers[0].counts_up;
    return numbers_rows || is_named_like_an_id(survey.name) ? "it looks like an id" : "";
  }

  static std::string flaw_of_categories(const ColumnProfile& profile, int64_t values) {
    const std::vector<Category> categories = profile.categories.commonest();
    if (categories.size() + (profile.missing_texts > 0 ? 1 : 0) < 2) return "it never changes";
    const int64_t present = values - profile.missing_texts;
    int64_t repeated = 0;
    for (const Category& category : categories) repeated += category.count > 1 ? category.count : 0;
    const bool is_id = present >= least_rows_of_ids && repeated < present / 10;
    return is_id ? "its values hardly repeat, as with ids or free text" : "";
  }

  TableTask guess_task(const std::vector<Category>& classes, bool all_counted, int64_t rows) {
    const std::string name = quote_value(names_[label_]);
    const auto count = static_cast<int64_t>(classes.size());
    if (label_role_ == ColumnRole::numeric) return TableTask::regression;
    if (label_role_ == ColumnRole::categorical)
      return count == 2 ? TableTask::binary : TableTask::multiclass;
    if (!holds_numbers(survey_.columns[label_])) {
      require(
          all_counted && (classes.size() <= most_numbered_classes || count <= rows / 2),
          "the label {} is text that hardly repeats, such as {}, so it holds neither classes nor "
          "numbers. Is it the right column?",
          name, quote_value(classes[0].text));
      return count == 2 ? TableTask::binary : TableTask::multiclass;
    }
    if (count <= 2) return TableTask::binary;
    if (!all_counted || !std::ranges::all_of(classes, is_whole)) return TableTask::regression;
    const bool few = classes.size() <= most_numbered_classes && count <= rows / 2;
    if (count <= 1000) {
      table_.notes.push_back(fmt::format(
          "the label {} has {} different whole numbers, which are taken for {}", name, count,
          few ? "classes. If they are quantities, pass --task regression"
              : "quantities. If they are classes, pass --task multiclass"));
    }
    return few ? TableTask::multiclass : TableTask::regression;
  }

  void infer_task(const CategoryCounter& texts, int64_t rows) {
    const std::vector<Category> classes =
        find_classes(texts, job_.reading, label_role_ == ColumnRole::categorical);
    const std::string name = quote_value(names_[label_]);
    require(classes.size() > 1,
            "the label {} is {} in every row of {}, so there is nothing to learn", name,
            list_values(texts_of(classes), 1), files_.description());
    table_.task = job_.task ? *job_.task : guess_task(classes, texts.is_complete(), rows);
    if (table_.task == TableTask::regression) {
      table_.columns[label_].detail = "a quantity";
      return;
    }
    table_.classes = std::ssize(classes);
    table_.columns[label_].detail = describe_classes(classes);
    if (table_.task == TableTask::binary && classes.size() == 2)
      table_.positive = classes[guess_positive(classes)].text;
    const Vocabulary known{texts_of(classes)};
    note_merged_classes(texts, known);
    for (const std::string& word : known.words()) {
      const std::string& first = *known.resembling(word);
      if (first == word) continue;
      table_.notes.push_back(fmt::format("{} and {} are two classes, though they differ only by {}",
                                         quote_value(first), quote_value(word),
                                         describe_difference(word, first)));
      break;
    }
  }

  void note_merged_classes(const CategoryCounter& texts, const Vocabulary& known) {
    for (const Category& category : texts.commonest()) {
      const std::optional<int32_t> number = known.find(category.text);
      if (!number || known.words()[*number] == category.text) continue;
      table_.notes.push_back(
          fmt::format("{} and {} are one class, since they are one value. To keep them apart, pass "
                      "--categorical {}",
                      quote_value(known.words()[*number]), quote_value(category.text),
                      quote_value(names_[label_])));
      return;
    }
  }

  void require_features() const {
    std::string reasons;
    for (const InferredColumn& column : table_.columns) {
      if (column.role == ColumnRole::label) continue;
      if (column.role != ColumnRole::ignore) return;
      if (reasons.size() < 500)
        reasons += fmt::format("; {} is left out: {}", quote_value(column.name), column.detail);
    }
    fail(ErrorCode::invalid_argument, "{} ({}) has no column to learn from, besides the label{}",
         files_.description(), survey_.format, reasons);
  }

  const TableJob& job_;
  Files files_;
  TableSurvey survey_;
  InferredTable table_;
  int threads_;
  std::vector<std::string> names_;
  size_t label_ = 0;
  /// Whether the job says that the label is numeric, or categorical.
  std::optional<ColumnRole> label_role_;
  /// The roles that the job gives, by position.
  std::map<size_t, ColumnRole> chosen_;
};

}  // namespace

bool is_label_categorical(const TableJob& job, const InferredTable& table) {
  std::vector<std::string> names;
  names.reserve(table.columns.size());
  for (const InferredColumn& column : table.columns) names.push_back(column.name);
  return std::ranges::any_of(job.categorical, [&](const std::string& name) {
    const std::optional<size_t> named = find_column(names, name);
    return table.columns.at(named ? *named : std::stoul(name) - 1).role == ColumnRole::label;
  });
}

InferredTable infer_table(const TableJob& job, int threads) {
  return Inference{job, threads}.run();
}

}  // namespace actorflow
