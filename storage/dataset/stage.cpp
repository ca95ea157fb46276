#include "storage/dataset/stage.hpp"

#include "schema/fail.hpp"
#include "schema/hash.hpp"

namespace actorflow {
namespace {

/// Streams call each other, so a pipeline takes stack in proportion to its length.
constexpr int most_stages = 1000;

class TransformStage final : public DatasetStage {
 public:
  TransformStage(const Transform& transform, Stage input)
      : DatasetStage{transform.components, transform.meaning, {input}},
        transform_{transform},
        input_{std::move(input)} {}

  std::unique_ptr<Stream> open(const StreamContext& context,
                               PositionReader position) const override {
    return transform_.open(*input_, context, position);
  }

  Stage distribute(Sharding& sharding) const override {
    if (transform_.distribute) return transform_.distribute(input_, transform_, sharding);
    return transform_.over(input_->distribute(sharding));
  }

  const FileSizes* listed_files() const override {
    return transform_.keeps_files ? input_->listed_files() : nullptr;
  }

 private:
  Transform transform_;
  Stage input_;
};

}  // namespace

detail::DatasetStage::DatasetStage(Components components, const Meaning& meaning,
                                   const std::vector<Stage>& inputs)
    : components_{std::move(components)} {
  std::string text = meaning.text;
  std::string exact = fmt::format("{} {}", text, meaning.adjustable);
  for (const Stage& input : inputs) {
    text += fmt::format(" {:x}", meaning.replays ? input->exact_fingerprint_ : input->fingerprint_);
    exact += fmt::format(" {:x}", input->exact_fingerprint_);
    depth_ = std::max(depth_, input->depth() + 1);
  }
  require(depth_ < most_stages, "a pipeline can have at most {} stages", most_stages);
  fingerprint_ = hash64(text);
  exact_fingerprint_ = hash64(exact);
}

Stage Transform::over(Stage input) const {
  return std::make_shared<TransformStage>(*this, std::move(input));
}

std::string describe_component(const Components& components, size_t index) {
  const std::string& name = components[index].name;
  return fmt::format("component {}{}", index, name.empty() ? "" : " (\"" + name + "\")");
}

void require_fits(const Tensors& element, const Components& components, std::string_view source) {
  require(element.size() == components.size(), "{} gave {} tensors, but an element has {}", source,
          element.size(), components.size());
  for (size_t i = 0; i < element.size(); ++i) {
    const TensorType& type = components[i].type;
    if (type.accepts(element[i])) continue;
    fail(ErrorCode::invalid_argument, "{} gave {} for {}, which was declared as {} {}", source,
         element[i].has_value() ? fmt::format("{} {}", element[i].dtype(), element[i].shape())
                                : "a tensor with no value",
         describe_component(components, i), type.dtype, type.shape);
  }
}

void require_usable(const Components& components) {
  require(!components.empty(), "a dataset's elements need at least one component");
  for (const Component& component : components)
    require(size_of(component.type.dtype) > 0, "a dataset cannot hold a {}", component.type.dtype);
}

Tensors empty_batch(const Components& batched) {
  Tensors batch;
  for (const auto& [name, type] : batched) {
    Shape shape{0};
    for (int axis = 1; axis < type.shape.rank(); ++axis)
      shape.push_back(std::max<int64_t>(type.shape[axis], 0));
    batch.emplace_back(type.dtype, shape);
  }
  return batch;
}

const Components& Dataset::components() const { return stage_->components(); }

size_t Dataset::index_of(std::string_view name) const {
  std::vector<std::string_view> names;
  for (const Component& component : components()) {
    if (component.name == name) return names.size();
    names.push_back(component.name);
  }
  fail(ErrorCode::not_found, R"(the dataset has no component "{}", only "{}")", name,
       fmt::join(names, R"(", ")"));
}

}  // namespace actorflow
