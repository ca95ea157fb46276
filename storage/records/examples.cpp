// `read_examples`: the features of tf.Example records, parsed straight into stacked tensors.
#include "schema/fail.hpp"
#include "schema/memory.hpp"
#include "storage/records/tfrecord.hpp"

namespace actorflow {
namespace {

using tensorflow::ExampleReader;
using Feature = ExampleReader::Feature;

/// A feature that was asked for, once it has been checked.
struct Wanted {
  explicit Wanted(const ExampleFeature& feature);

  /// Empty if `found` will do.
  std::string objection(const Feature& found) const;

  std::string name;
  DType dtype;
  Shape shape;
  bool is_list;
  /// The values of the feature, or of each row of a list.
  int64_t size;
  /// Flat, with the values of a whole feature.
  Tensor fallback;
};

Wanted::Wanted(const ExampleFeature& feature)
    : name{feature.name}, dtype{feature.dtype}, shape{feature.shape}, is_list{!shape.is_known()} {
  require(dtype == DType::float32 || dtype == DType::int64 || dtype == DType::string,
          "the feature {:?} must be float32, int64 or string, not {}", name, dtype);
  require(shape.has_rank() && shape.rank() < Shape::max_rank &&
              (!is_list || shape.slice(1, shape.rank()).element_count() > 0),
          "the feature {:?} cannot have the shape {}: only its first size may be unknown, and its "
          "rank must be below {}",
          name, shape, Shape::max_rank);
  size = shape.slice(is_list ? 1 : 0, shape.rank()).element_count();
  const Tensor& given = feature.fallback;
  if (!given.has_value()) return;
  const bool scalar = given.shape().rank() == 0;
  require(given.dtype() == dtype && (scalar || shape.is_compatible_with(given.shape())),
          "the fallback of the feature {:?} is {} {}, but must be a {} scalar or of shape {}", name,
          given.dtype(), given.shape(), dtype, shape);
  fallback = scalar ? Tensor{dtype, {size}} : given.reshaped({given.size()});
  for (int64_t i = 0; scalar && i < size; ++i)
    copy_elements(dtype, given.data(), advance(fallback.mutable_data(), dtype, i), 1);
}

std::string Wanted::objection(const Feature& found) const {
  if (!found.present) {
    if (is_list || size == 0 || fallback.has_value()) return {};
    return fmt::format("the feature {:?} is missing, and has no fallback", name);
  }
  if (found.dtype != dtype)
    return fmt::format("the feature {:?} is {}, not {}", name, found.dtype, dtype);
  if (is_list ? found.count % size == 0 : found.count == size) return {};
  return fmt::format("the feature {:?} has {} values, which do not make the shape {}", name,
                     found.count, shape);
}

/// One feature of some records.
class ColumnBuilder {
 public:
  ColumnBuilder(const Wanted& wanted, int64_t most_rows)
      : wanted_{wanted}, row_bytes_{wanted.size * static_cast<int64_t>(size_of(wanted.dtype))} {
    if (wanted.is_list) {
      lists_.resize(most_rows);
    } else {
      stacked_ = Tensor::uninitialized(wanted.dtype, Shape{most_rows}.followed_by(wanted.shape));
      data_ = static_cast<char*>(stacked_.mutable_data());
    }
  }

  /// A row may be set again. False if `found` does not fit.
  bool set(int64_t row, const Feature& found) {
    const bool is_usual =
        found.present && found.dtype == wanted_.dtype && found.count == wanted_.size;
    if (!is_usual && !wanted_.objection(found).empty()) return false;
    if (wanted_.is_list) {
      lists_[row] = found;
    } else {
      copy(found, data_ + row * row_bytes_);
    }
    return true;
  }

  /// The records must still be there. Lists are views of one tensor.
  Column finish(int64_t rows) const {
    if (!wanted_.is_list) return {.stacked = stacked_.rows(0, rows)};
    const std::span<const Feature> lists{lists_.data(), static_cast<size_t>(rows)};
    Shape shape = wanted_.shape;
    int64_t total = 0;
    for (const Feature& list : lists) total += length_of(list);
    shape.set(0, total);
    Tensor all = Tensor::uninitialized(wanted_.dtype, shape);
    auto* data = static_cast<char*>(all.mutable_data());
    Column column;
    column.items.reserve(lists.size());
    int64_t begin = 0;
    for (const Feature& list : lists) {
      copy(list, data + begin * row_bytes_);
      column.items.push_back(all.rows(begin, begin + length_of(list)));
      begin += length_of(list);
    }
    return column;
  }

 private:
  int64_t length_of(const Feature& list) const {
    return (list.present ? list.count : wanted_.fallback.size()) / wanted_.size;
  }

  void copy(const Feature& found, void* target) const {
    if (found.present) return found.copy_to(target);
    copy_elements(wanted_.dtype, wanted_.fallback.data(), target, wanted_.fallback.size());
  }

  const Wanted& wanted_;
  int64_t row_bytes_;
  Tensor stacked_;
  char* data_ = nullptr;
  std::vector<Feature> lists_;
};

struct Request {
  std::vector<std::string> keys;
  std::vector<Wanted> features;
};

class ExampleFile final : public TFRecords<RecordFile> {
 public:
  ExampleFile(const DataFile& file, const ReadOptions& options,
              std::shared_ptr<const Request> request)
      : TFRecords{file, options}, request_{std::move(request)} {}

  Decoded decode(std::span<const RawRecord> records) const override {
    ExampleReader reader{request_->keys};
    std::vector<ColumnBuilder> columns;
    columns.reserve(request_->features.size());
    for (const Wanted& wanted : request_->features)
      columns.emplace_back(wanted, std::ssize(records));
    Decoded decoded;
    for (size_t i = 0; i < records.size(); ++i) {
      const std::string problem = set_row(decoded.rows.count, records[i], reader, columns);
      if (problem.empty()) {
        ++decoded.rows.count;
      } else {
        decoded.damage.push_back(damage_of(records, i, problem));
      }
    }
    for (const ColumnBuilder& column : columns)
      decoded.rows.columns.push_back(column.finish(decoded.rows.count));
    return decoded;
  }

 private:
  /// Gives what is wrong with the record, or else nothing.
  std::string set_row(int64_t row, const RawRecord& record, ExampleReader& reader,
                      std::span<ColumnBuilder> columns) const {
    if (const std::string_view problem = read_example(record, reader); !problem.empty())
      return std::string{problem};
    const std::span<const Feature> found = reader.features();
    for (size_t i = 0; i < columns.size(); ++i) {
      if (!columns[i].set(row, found[i])) return request_->features[i].objection(found[i]);
    }
    return {};
  }

  std::shared_ptr<const Request> request_;
};

}  // namespace

Dataset read_examples(const Files& files, const std::vector<ExampleFeature>& features,
                      const ReadOptions& options) {
  require(!features.empty(), "read_examples needs at least one feature");
  const auto request = std::make_shared<Request>();
  Components components;
  for (const ExampleFeature& feature : features) {
    request->keys.push_back(feature.name);
    request->features.emplace_back(feature);
    components.push_back({feature.name, {feature.dtype, feature.shape}});
  }
  const auto open = [request, options](const DataFile& file) {
    return std::make_shared<ExampleFile>(file, options, request);
  };
  return record_dataset(files, std::move(components), open, options);
}

}  // namespace actorflow
