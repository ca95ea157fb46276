#include <deque>
#include <future>
#include <set>
#include <unordered_map>

#include "schema/fail.hpp"
#include "storage/records/record_reader.hpp"
#include "storage/tables/cells.hpp"
#include "storage/tables/table_file.hpp"

namespace actorflow {
namespace {

constexpr int64_t most_warnings = 10;

struct ChunkSurvey {
  TableSurvey counts{};
  /// In the order of the file.
  std::vector<std::string> damage{};
};

ChunkSurvey survey_chunk(const TableFile& table, const RecordChunk& chunk) {
  std::vector<RawRecord> whole;
  std::vector<std::pair<uint64_t, std::string>> found;
  for (const RawRecord& record : chunk.records) {
    if (record.damage == nullptr) {
      whole.push_back(record);
    } else {
      found.emplace_back(record.offset, fmt::format("{}: {}", table.place(record), record.damage));
    }
  }
  std::vector<Damage> damage;
  ChunkSurvey survey{.counts = table.survey(whole, damage)};
  for (Damage& each : damage) found.emplace_back(whole[each.index].offset, std::move(each.message));
  std::sort(found.begin(), found.end());
  for (auto& each : found) survey.damage.push_back(std::move(each.second));
  return survey;
}

void add_counts(ColumnSurvey& total, const ColumnSurvey& part) {
  if (part.values > 0) {
    total.least_width =
        total.values == 0 ? part.least_width : std::min(total.least_width, part.least_width);
    total.most_width = std::max(total.most_width, part.most_width);
  }
  using Column = ColumnSurvey;
  for (const auto count :
       {&Column::numbers, &Column::integers, &Column::texts, &Column::missing_words,
        &Column::long_integers, &Column::codes, &Column::amounts, &Column::values}) {
    total.*count += part.*count;
  }
  for (const auto example : {&Column::first_number, &Column::first_text, &Column::first_code}) {
    if ((total.*example).empty()) total.*example = part.*example;
  }
}

void settle(ColumnSurvey& column, int64_t rows) {
  if (column.texts - column.amounts > column.numbers + column.amounts) {
    column.texts += column.missing_words;
    column.values += std::exchange(column.missing_words, 0);
  }
  column.missing = rows - column.numbers - column.texts;
  if (column.first_number.empty()) column.first_number = column.first_code;
}

void check_same_columns(const TableFile& first, const TableFile& other) {
  const TableSurvey a = first.describe();
  const TableSurvey b = other.describe();
  if (a.columns.empty() || b.columns.empty()) return;
  const auto check = [](const TableSurvey& has, const TableFile& file, const TableSurvey& lacks,
                        const TableFile& lacking) {
    std::set<std::string> names;
    for (const ColumnSurvey& column : lacks.columns) names.insert(fold_name(column.name));
    for (const ColumnSurvey& column : has.columns) {
      require(names.contains(fold_name(column.name)),
              "the files have different columns: {} has {}, but {} ({}) does not",
              file.file().name(), quote_value(column.name), lacking.file().name(), lacks.format);
    }
  };
  check(a, first, b, other);
  check(b, other, a, first);
}

/// Surveys chunks side by side, and joins the results in order.
class Surveyor {
 public:
  Surveyor(const TableSurvey& described, const TableOptions& options,
           const IteratorOptions& reading)
      : total_{.format = described.format, .has_names = described.has_names},
        options_{options},
        reading_{reading},
        threads_{reading.threads > 0 ? static_cast<size_t>(reading.threads)
                                     : std::max(std::thread::hardware_concurrency(), 1U)} {
    add_columns(described.columns);
  }

  void read(const std::shared_ptr<const TableFile>& table) {
    RecordReader reader{table, table->first(), end_of_file, options_.read.max_record_bytes};
    for (RecordChunk chunk; !(chunk = reader.next()).records.empty();) {
      if (reading_.stop.stop_requested()) fail(ErrorCode::cancelled, "the survey was cancelled");
      // The first chunk is often the only one, and not worth a thread.
      const bool is_parallel = threads_ > 1 && !pending_.empty();
      pending_.push_back(
          std::async(is_parallel ? std::launch::async : std::launch::deferred,
                     [table, chunk = std::move(chunk)] { return survey_chunk(*table, chunk); }));
      if (pending_.size() >= threads_ + (threads_ > 1 ? 1 : 0)) join_oldest();
    }
    while (!pending_.empty()) join_oldest();
  }

  TableSurvey finish() && {
    for (ColumnSurvey& column : total_.columns) settle(column, total_.rows);
    return std::move(total_);
  }

 private:
  void join_oldest() {
    const ChunkSurvey chunk = pending_.front().get();
    pending_.pop_front();
    for (const std::string& message : chunk.damage) {
      if (!options_.read.skip_damaged) {
        fail(ErrorCode::data_loss, "{}. To pass over damaged rows, use --skip-damaged", message);
      }
      if (++total_.skipped <= most_warnings && reading_.on_warning) {
        reading_.on_warning("skipped a damaged record: " + message);
      }
    }
    total_.rows += chunk.counts.rows;
    add_columns(chunk.counts.columns);
  }

  /// Names that differ only in case are one column, unless they are met side by side.
  void add_columns(const std::vector<ColumnSurvey>& columns) {
    std::set<size_t> taken;
    for (const ColumnSurvey& column : columns) {
      if (const auto at = exact_.find(column.name); at != exact_.end()) taken.insert(at->second);
    }
    for (const ColumnSurvey& column : columns) {
      const auto exact = exact_.find(column.name);
      size_t at = total_.columns.size();
      if (exact != exact_.end()) {
        at = exact->second;
      } else if (const size_t like = folded_.try_emplace(fold_name(column.name), at).first->second;
                 taken.insert(like).second) {
        at = like;
      }
      if (at == total_.columns.size()) {
        total_.columns.push_back({.name = column.name});
        exact_.emplace(column.name, at);
      }
      add_counts(total_.columns[at], column);
    }
  }

  TableSurvey total_;
  const TableOptions& options_;
  const IteratorOptions& reading_;
  size_t threads_;
  std::unordered_map<std::string, size_t> exact_;
  std::unordered_map<std::string, size_t> folded_;
  std::deque<std::future<ChunkSurvey>> pending_;
};

void check_one_kind(const ColumnSurvey& survey) {
  const std::string name = quote_value(survey.name);
  const std::string as_strings = fmt::format("read the column as strings (--categorical {})", name);
  const int64_t other_texts = survey.texts - survey.amounts;
  require(survey.amounts == 0 || other_texts > 0,
          "the column {} holds numbers that are not plain, such as {}. Write them without units or "
          "brackets; or give the decimal mark (--decimal), if that is in doubt; or {}",
          name, survey.first_text, as_strings);
  require(
      survey.texts == 0 || other_texts >= survey.numbers + survey.amounts,
      "the column {} holds mostly numbers{}, but also text, such as {} ({} of {} rows). Correct "
      "the text; or {}; or skip those rows (--numeric {} --skip-damaged)",
      name, survey.first_number.empty() ? "" : ", such as " + survey.first_number,
      survey.first_text, survey.texts, survey.texts + survey.numbers, as_strings, name);
}

}  // namespace

TableSurvey survey_table(const Files& files, const TableOptions& options,
                         const IteratorOptions& reading) {
  return survey_table(files, options, reading, {});
}

TableSurvey survey_table(const Files& files, const TableOptions& options,
                         const IteratorOptions& reading, const TableHints& hints) {
  const LeadingTable leading = open_leading_table(files, {}, options, hints);
  Surveyor surveyor{leading.table->describe(), options, reading};
  for (const auto& path : files.paths()) {
    const DataFile file{path};
    const bool is_leading = file.name() == leading.table->file().name();
    const auto table =
        is_leading ? leading.table : open_table(file, {}, leading.options, leading.hints);
    check_same_columns(*leading.table, *table);
    surveyor.read(table);
  }
  TableSurvey survey = std::move(surveyor).finish();
  if (leading.table->is_unordered()) std::ranges::sort(survey.columns, {}, &ColumnSurvey::name);
  return survey;
}

TableColumn infer_column(const ColumnSurvey& survey) {
  const std::string name = quote_value(survey.name);
  require(survey.least_width == survey.most_width,
          "the column {} holds lists of {} to {} values, but a column must have one width", name,
          survey.least_width, survey.most_width);
  check_one_kind(survey);
  TableColumn column{.name = survey.name, .width = std::max<int64_t>(survey.most_width, 1)};
  const bool is_whole = survey.numbers > 0 && survey.integers + survey.codes == survey.numbers;
  if (survey.texts > 0) {
    column.dtype = DType::string;
  } else if (is_whole && survey.codes > 0) {
    require(survey.codes * 100 >= survey.numbers,
            "the column {0} holds integers, but also what looks like a code: {1}. Say whether it "
            "holds numbers (--numeric {0}) or strings (--categorical {0})",
            name, survey.first_code);
    column.dtype = DType::string;
  } else if (is_whole && survey.missing == 0) {
    column.dtype = DType::int64;
  } else if (is_whole && survey.long_integers > 0) {
    column.dtype = DType::string;
  }
  return column;
}

}  // namespace actorflow
