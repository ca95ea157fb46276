#include "kernels/cpu/family.hpp"
#include "kernels/cpu/text.hpp"
#include "ops/example_spec.hpp"
#include "schema/memory.hpp"
#include "storage/tensorflow/example.hpp"

namespace actorflow::cpu {
namespace {

using tensorflow::ExampleReader;
using Feature = ExampleReader::Feature;

/// One feature's values in all of the examples, one after another.
class Column {
 public:
  explicit Column(DType dtype) : dtype_{dtype} {}

  void append(KernelContext& c, const Feature& feature) {
    const int64_t used = splits_.back();
    splits_.push_back(used + feature.count);
    longest_ = std::max(longest_, feature.count);
    if (splits_.back() > values_.size()) {
      Tensor larger = c.temporary(dtype_, {2 * splits_.back()});
      if (dtype_ == DType::string && used > 0) {
        std::move(strings(values_), strings(values_) + used, strings(larger));
      } else {
        copy_elements(dtype_, values_.data(), larger.mutable_data(), used);
      }
      values_ = std::move(larger);
    }
    if (feature.count > 0) feature.copy_to(advance(values_.mutable_data(), dtype_, used));
  }

  /// Where each example's values begin, and where the last one's end.
  const std::vector<int64_t>& splits() const { return splits_; }
  int64_t longest() const { return longest_; }
  Tensor values() const {
    return values_.has_value() ? values_.rows(0, splits_.back()) : Tensor{dtype_, {0}};
  }

 private:
  static std::string* strings(Tensor& tensor) {
    return tensor.mutable_values<std::string>().data();
  }

  DType dtype_;
  Tensor values_;
  std::vector<int64_t> splits_{0};
  int64_t longest_ = 0;
};

/// Checks that the strings of a default can be repeated so often.
void require_room_for_copies(KernelContext& c, const Tensor& fallback, int64_t copies) {
  if (fallback.dtype() != DType::string) return;
  int64_t bytes = 0;
  for (const std::string& text : fallback.values<std::string>()) bytes += std::ssize(text);
  require_room_for_text(c, copies, bytes);
}

class ExampleParser {
 public:
  explicit ExampleParser(const KernelSetup& setup)
      : spec_{ExampleSpec::of(setup)},
        keys_{spec_.keys(setup)},
        reader_{std::make_shared<ExampleReader>(keys_)},
        dtypes_{spec_.sparse} {
    for (const TensorType& type : spec_.dense) dtypes_.push_back(type.dtype);
    dtypes_.insert(dtypes_.end(), spec_.ragged.begin(), spec_.ragged.end());
  }

  void operator()(KernelContext& c) const {
    const std::vector<Column> columns = read(c);
    const size_t sparse = spec_.sparse.size();
    for (size_t i = 0; i < sparse; ++i) write_sparse(c, i, columns[i]);
    for (size_t i = 0; i < spec_.dense.size(); ++i) write_dense(c, i, columns[sparse + i]);
    for (size_t i = 0; i < spec_.ragged.size(); ++i) {
      const size_t feature = sparse + spec_.dense.size() + i;
      const size_t port = 2 * sparse + feature;
      c.set_output(port, columns[feature].values());
      const Tensor splits = Tensor::of(columns[feature].splits()).cast(spec_.ragged_splits[i]);
      c.set_output(port + spec_.ragged.size(),
                   spec_.batch.rank() == 0 ? splits.rows(0, 0) : splits);
    }
  }

 private:
  std::vector<Column> read(KernelContext& c) const {
    std::vector<Column> columns(dtypes_.begin(), dtypes_.end());
    const auto examples = c.input(0).values<std::string>();
    for (size_t row = 0; row < examples.size(); ++row) {
      try {
        const std::vector<Feature>& features = reader_->read(examples[row]);
        for (size_t i = 0; i < features.size(); ++i) {
          check(c, i, features[i]);
          columns[i].append(c, features[i]);
        }
      } catch (const Error& error) {
        throw error.at(fmt::format("example {}", row));
      }
    }
    return columns;
  }

  void check(const KernelContext& c, size_t index, const Feature& feature) const {
    const std::string& key = keys_[index];
    require(!feature.present || feature.dtype == dtypes_[index], "the feature {:?} is {}, not {}",
            key, feature.dtype, dtypes_[index]);
    const size_t dense = index - spec_.sparse.size();
    if (index < spec_.sparse.size() || dense >= spec_.dense.size()) return;
    const Shape& shape = spec_.dense[dense].shape;
    if (shape.is_known() && !feature.present) {
      require(c.input(spec_.first_default + dense).size() > 0,
              "the feature {:?} is missing, and has no default", key);
      return;
    }
    const int64_t row_size = shape.is_known() ? 0 : extent(shape, 1, shape.rank());
    const bool fits = row_size > 0 ? feature.count % row_size == 0
                                   : feature.count == std::max<int64_t>(shape.element_count(), 0);
    require(fits, "the feature {:?} has {} values, which do not make the shape {}", key,
            feature.count, shape);
  }

  void write_sparse(KernelContext& c, size_t index, const Column& column) const {
    const std::vector<int64_t>& splits = column.splits();
    const bool batched = spec_.batch.rank() == 1;
    Tensor indices = c.temporary(DType::int64, {splits.back(), batched ? 2 : 1});
    int64_t* next = indices.mutable_values<int64_t>().data();
    for (int64_t row = 0; row + 1 < std::ssize(splits); ++row) {
      for (int64_t i = 0; i < splits[row + 1] - splits[row]; ++i) {
        if (batched) *next++ = row;
        *next++ = i;
      }
    }
    const Shape shape = spec_.batch.followed_by({column.longest()});
    c.set_output(index, std::move(indices));
    c.set_output(spec_.sparse.size() + index, column.values());
    c.set_output(2 * spec_.sparse.size() + index,
                 Tensor::of<int64_t>({shape.begin(), shape.end()}));
  }

  /// What an example lacks is filled with copies of the default: one whole, or many of a scalar.
  void write_dense(KernelContext& c, size_t index, const Column& column) const {
    const DType dtype = spec_.dense[index].dtype;
    Shape shape = spec_.dense[index].shape;
    if (!shape.is_known())
      shape.set(0, column.longest() / std::max<int64_t>(extent(shape, 1, shape.rank()), 1));
    Tensor dense = c.temporary(dtype, spec_.batch.followed_by(shape));
    const Tensor& fallback = c.input(spec_.first_default + index);
    const Tensor values = column.values();
    require_room_for_copies(c, fallback,
                            (dense.size() - values.size()) / std::max<int64_t>(fallback.size(), 1));
    const std::vector<int64_t>& splits = column.splits();
    const int64_t size = shape.element_count();
    for (int64_t row = 0; row + 1 < std::ssize(splits); ++row) {
      void* target = advance(dense.mutable_data(), dtype, row * size);
      const int64_t count = splits[row + 1] - splits[row];
      copy_elements(dtype, advance(values.data(), dtype, splits[row]), target, count);
      for (int64_t at = count; at < size; at += fallback.size())
        copy_elements(dtype, fallback.data(), advance(target, dtype, at), fallback.size());
    }
    c.set_output(3 * spec_.sparse.size() + index, std::move(dense));
  }

  ExampleSpec spec_;
  std::vector<std::string> keys_;
  std::shared_ptr<ExampleReader> reader_;
  std::vector<DType> dtypes_;
};

Kernel parse(const KernelSetup& setup) { return ExampleParser{setup}; }

}  // namespace

std::vector<KernelDef> example_kernels() {
  return {{"ParseExample", parse}, {"ParseExampleV2", parse}, {"ParseSingleExample", parse}};
}

}  // namespace actorflow::cpu
