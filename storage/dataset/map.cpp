// The stages that call a function on each element.
#include "schema/fail.hpp"
#include "storage/dataset/read_ahead.hpp"
#include "storage/dataset/stage.hpp"

namespace actorflow {
namespace {

/// Enough to be worth another thread's while, and few enough to share out costly elements.
constexpr int64_t rows_per_job = 32;

using BlockMaker = std::shared_ptr<const std::function<RowBlock(const Rows&)>>;

class CallingStream final : public ParallelStream {
 public:
  CallingStream(PositionReader position, const DatasetStage& input, const StreamContext& context,
                BlockMaker make)
      : ParallelStream{context}, input_{input.open(context, position)}, make_{std::move(make)} {}

 private:
  Work next_work(InputPosition& after) override {
    Rows rows = input_->next(rows_per_job);
    if (rows.count == 0) return nullptr;
    input_->save(after);
    return [rows = std::move(rows), make = make_] { return (*make)(rows); };
  }

  std::unique_ptr<Stream> input_;
  BlockMaker make_;
};

Transform::Opener calling(std::function<RowBlock(const Rows&)> function) {
  const BlockMaker make = std::make_shared<decltype(function)>(std::move(function));
  return [make](const DatasetStage& input, const StreamContext& context, PositionReader position) {
    return BlockStream::open<CallingStream>(position, input, context, make);
  };
}

/// Returns the failure that stopped it, if any.
template <class Visit>
std::exception_ptr visit_rows(const Rows& rows, std::string_view stage, const Visit& visit) {
  try {
    for (int64_t row = 0; row < rows.count; ++row) visit(row);
    return nullptr;
  } catch (...) {
    return std::make_exception_ptr(Error::from_current_exception().at(stage));
  }
}

}  // namespace

Dataset Dataset::map(std::function<Tensors(Tensors)> function, Components components) const {
  require(function != nullptr, "map needs a function");
  if (components.empty()) components = this->components();
  require_usable(components);
  const auto map_rows = [function = std::move(function), components](const Rows& rows) {
    RowBlock block{{0, std::vector<Column>(components.size())}};
    block.failure = visit_rows(rows, "map", [&](int64_t row) {
      Tensors element = function(rows.element(row));
      require_fits(element, components, "its function");
      for (size_t i = 0; i < element.size(); ++i)
        block.rows.columns[i].items.push_back(std::move(element[i]));
      ++block.rows.count;
    });
    return block;
  };
  return Dataset{Transform{components, {"map"}, calling(map_rows)}.over(stage_)};
}

Dataset Dataset::filter(std::function<bool(const Tensors&)> keep) const {
  require(keep != nullptr, "filter needs a function");
  const auto filter_rows = [keep = std::move(keep)](const Rows& rows) {
    std::vector<RowPlace> kept;
    const std::exception_ptr failure = visit_rows(rows, "filter", [&](int64_t row) {
      if (keep(rows.element(row))) kept.push_back({0, static_cast<uint32_t>(row)});
    });
    return RowBlock{std::ssize(kept) == rows.count ? rows : gather({&rows, 1}, kept), failure};
  };
  return Dataset{Transform{components(), {"filter"}, calling(filter_rows)}.over(stage_)};
}

}  // namespace actorflow
