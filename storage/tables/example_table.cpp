// TFRecords of tf.Example as a table. A feature that is absent, empty or of no kind is missing.
#include "schema/fail.hpp"
#include "storage/records/tfrecord.hpp"
#include "storage/tables/keyed_table.hpp"

namespace actorflow {
namespace {

using tensorflow::ExampleReader;
using Feature = ExampleReader::Feature;

/// Unpacks one feature after another into the same memory.
class Unpacker {
 public:
  /// Calls `use` with each value, as a string view, a float or an int64, until it returns false.
  template <class Use>
  bool all_of(const Feature& feature, const Use& use) {
    const auto room = [&](auto& values) {
      values.resize(feature.count);
      return values.data();
    };
    if (feature.dtype == DType::string) {
      feature.view_strings(room(strings_));
      return std::all_of(strings_.begin(), strings_.end(), use);
    }
    if (feature.dtype == DType::float32) {
      feature.copy_to(room(floats_));
      return std::all_of(floats_.begin(), floats_.end(), use);
    }
    feature.copy_to(room(integers_));
    return std::all_of(integers_.begin(), integers_.end(), use);
  }

 private:
  std::vector<std::string_view> strings_;
  std::vector<float> floats_;
  std::vector<int64_t> integers_;
};

bool add(RowBuilder& rows, size_t column, std::string_view text) {
  return rows.add_text(column, text);
}
bool add(RowBuilder& rows, size_t column, float value) { return rows.add_number(column, value); }
bool add(RowBuilder& rows, size_t column, int64_t value) { return rows.add_integer(column, value); }

class ExampleTable final : public TFRecords<TableFile> {
 public:
  ExampleTable(const DataFile& file, const std::vector<TableColumn>& columns,
               const TableOptions& options)
      : TFRecords{file, options.read}, columns_{columns}, missing_{options} {
    names_ = {*this, columns, options.read.max_record_bytes};
  }

  TableSurvey describe() const override {
    if (file().compression() == Compression::none) return {.format = "TFRecords of tf.Example"};
    return {.format = fmt::format("TFRecords of tf.Example, {}", to_string(file().compression()))};
  }

  bool is_unordered() const override { return true; }

  Decoded decode(std::span<const RawRecord> records) const override {
    ExampleReader reader;
    std::vector<std::span<const size_t>> columns_by_key;
    Unpacker unpacker;
    RowBuilder rows{columns_, missing_, records.size()};
    Decoded decoded;
    for (size_t i = 0; i < records.size(); ++i) {
      if (const std::string_view problem = read_example(records[i], reader); !problem.empty()) {
        decoded.damage.push_back(damage_of(records, i, problem));
      } else if (!add_row(rows, reader, columns_by_key, unpacker)) {
        const std::string& key = columns_[rows.problem_column()].name;
        decoded.damage.push_back({i, fmt::format("{}, feature {}: {}", place(records[i]),
                                                 quote_value(key), rows.problem())});
        rows.drop_row();
      }
    }
    decoded.rows = std::move(rows).finish();
    return decoded;
  }

  TableSurvey survey(std::span<const RawRecord> records,
                     std::vector<Damage>& damage) const override {
    ExampleReader reader;
    Unpacker unpacker;
    TableSurvey table;
    // The reader also learns the keys of malformed records, which are no columns.
    std::unordered_map<uint32_t, size_t> numbers;
    for (size_t i = 0; i < records.size(); ++i) {
      if (const std::string_view problem = read_example(records[i], reader); !problem.empty()) {
        damage.push_back(damage_of(records, i, problem));
        continue;
      }
      ++table.rows;
      for (const uint32_t key : reader.named()) {
        const auto [found, is_new] = numbers.try_emplace(key, table.columns.size());
        if (is_new) table.columns.push_back({.name = std::string{reader.key(key)}});
        count(table.columns[found->second], reader.features()[key], records[i], unpacker);
      }
    }
    return table;
  }

 private:
  bool add_row(RowBuilder& rows, const ExampleReader& reader,
               std::vector<std::span<const size_t>>& columns_by_key, Unpacker& unpacker) const {
    while (columns_by_key.size() < reader.features().size())
      columns_by_key.push_back(names_.columns_of(reader.key(columns_by_key.size())));
    for (const uint32_t key : reader.named()) {
      for (const size_t column : columns_by_key[key]) {
        const auto add_value = [&](auto value) { return add(rows, column, value); };
        if (!unpacker.all_of(reader.features()[key], add_value)) return false;
      }
    }
    return rows.end_row();
  }

  CellKind kind_of(std::string_view text) const { return kind_of_string(text, missing_); }
  CellKind kind_of(float value) const { return kind_of_number(value, missing_); }
  CellKind kind_of(int64_t value) const { return kind_of_number(value, missing_); }

  void count(ColumnSurvey& column, const Feature& feature, const RawRecord& record,
             Unpacker& unpacker) const {
    CellKind kind = CellKind::missing;
    unpacker.all_of(feature, [&](auto value) {
      kind = std::max(kind, kind_of(value));
      return true;
    });
    std::string* example = count_cell(column, kind, feature.count);
    if (example == nullptr) return;
    unpacker.all_of(feature, [&](auto value) {
      *example = fmt::format("{} at {}", quote_value(fmt::to_string(value)), place(record));
      return kind_of(value) != kind;
    });
  }

  std::vector<TableColumn> columns_;
  MissingValues missing_;
  ColumnNames names_;
};

}  // namespace

std::shared_ptr<const TableFile> open_example_table(const DataFile& file,
                                                    const std::vector<TableColumn>& columns,
                                                    const TableOptions& options) {
  return std::make_shared<ExampleTable>(file, columns, options);
}

}  // namespace actorflow
