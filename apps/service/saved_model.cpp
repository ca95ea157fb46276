#include <charconv>
#include <mutex>

#include <actorflow/import.hpp>

#include "apps/service/servable.hpp"
#include "schema/fail.hpp"
#include "storage/dataset/rows.hpp"

namespace actorflow::service {
namespace {

namespace fs = std::filesystem;

Tensor as_tensor(const Field& field) {
  return std::visit(
      []<class T>(const T& value) -> Tensor {
        if constexpr (std::is_same_v<T, std::monostate>) {
          fail(ErrorCode::invalid_argument, "it must not be null");
        } else if constexpr (std::is_same_v<T, Tensor>) {
          return value;
        } else {
          return Tensor::scalar(value);
        }
      },
      field.value());
}

/// A number may be rounded to a float, but not to an integer.
Tensor converted(const Tensor& given, DType dtype) {
  if (given.size() == 0) return {dtype, given.shape()};
  const auto is_number = [](DType x) { return x != DType::string && x != DType::boolean; };
  require(given.dtype() == dtype || (is_number(given.dtype()) && is_number(dtype)),
          "it must be {}, not {}", dtype, given.dtype());
  Tensor result = given.cast(dtype);
  require(!is_integer(dtype) || result.cast(given.dtype()) == given,
          "it has a value that {} cannot hold", dtype);
  return result;
}

Tensor column_of(const Query& query, const std::string& name, const Output& input, bool is_only) {
  std::vector<Rows> rows;
  for (const Instance& instance : query.instances) {
    auto field = instance.find(name);
    if (field == instance.end() && is_only) field = instance.find("");
    require(field != instance.end(), "it is missing");
    const Tensor value = converted(as_tensor(field->second), input.dtype());
    if (query.is_by_column) return value;
    const Tensor row = value.reshaped(Shape{1}.followed_by(value.shape()));
    require(rows.empty() || rows[0].columns[0].stacked.shape() == row.shape(),
            "it must have the same shape in every instance");
    rows.push_back(Rows::of_stacked(1, {row}));
  }
  return concatenate(rows).columns[0].stacked;
}

class Version {
 public:
  Version(const fs::path& folder, const Runtime& runtime)
      : loaded_{load_graph(folder)}, session_{loaded_.graph, {.runtime = runtime}} {
    for (const Operation& operation : loaded_.init_operations) session_.run({}, {}, {operation});
    std::erase_if(loaded_.signatures,
                  [](const auto& named) { return named.first.starts_with("__"); });
    require(!loaded_.signatures.empty(), "{} has no signature to serve", folder.string());
    // One that cannot run must not take the place of one that can.
    if (loaded_.signature.empty()) return;
    const ModelSignature& signature = find({});
    session_.placement(tensors_of(signature.inputs), tensors_of(signature.outputs));
  }

  std::map<std::string, ServedSignature> signatures() const {
    std::map<std::string, ServedSignature> all;
    for (const auto& [name, signature] : loaded_.signatures)
      all[name] = {types_of(signature.inputs), types_of(signature.outputs)};
    return all;
  }

  NamedTensors predict(const Query& query) {
    const ModelSignature& signature = find(query.signature);
    const Tensors values = session_.run(feeds_of(signature, query), tensors_of(signature.outputs));
    NamedTensors outputs;
    for (const auto& named : signature.outputs) {
      const Tensor& value = values[outputs.size()];
      const Shape& shape = value.shape();
      require(query.is_by_column || (shape.rank() > 0 && shape[0] == std::ssize(query.instances)),
              "the output {:?} is {}, not a row for each instance: ask with \"inputs\"",
              named.first, shape);
      outputs[named.first] = value;
    }
    return outputs;
  }

 private:
  using Names = std::map<std::string, std::string>;

  template <class Map>
  static std::string listed(const Map& map) {
    std::vector<std::string> names;
    names.reserve(map.size());
    for (const auto& named : map) names.push_back(fmt::format("{:?}", named.first));
    return fmt::to_string(fmt::join(names, ", "));
  }

  const ModelSignature& find(const std::string& wanted) const {
    const auto found = loaded_.signatures.find(wanted.empty() ? loaded_.signature : wanted);
    if (found != loaded_.signatures.end()) return found->second;
    fail(ErrorCode::invalid_argument, "the model has no signature {:?}, only {}",
         wanted.empty() ? default_signature : wanted, listed(loaded_.signatures));
  }

  Outputs tensors_of(const Names& names) const {
    Outputs tensors;
    for (const auto& named : names) tensors.push_back(loaded_.graph.output(named.second));
    return tensors;
  }

  std::map<std::string, TensorType> types_of(const Names& names) const {
    std::map<std::string, TensorType> types;
    for (const auto& [name, tensor] : names) {
      const Output output = loaded_.graph.output(tensor);
      types[name] = {output.dtype(), output.shape()};
    }
    return types;
  }

  Feeds feeds_of(const ModelSignature& signature, const Query& query) const {
    const bool has_one = signature.inputs.size() == 1;
    for (const Instance& instance : query.instances) {
      for (const auto& field : instance) {
        if (signature.inputs.contains(field.first) || (has_one && field.first.empty())) continue;
        fail(ErrorCode::invalid_argument, "the input {:?} is unknown: the signature takes {}",
             field.first, listed(signature.inputs));
      }
    }
    Feeds feeds;
    for (const auto& [name, tensor] : signature.inputs) {
      const Output input = loaded_.graph.output(tensor);
      try {
        const Tensor value = column_of(query, name, input, has_one);
        require(input.shape().is_compatible_with(value.shape()),
                "it must have the shape {}, not {}", input.shape(), value.shape());
        feeds.push_back({input, value});
      } catch (const Error& error) {
        throw error.at(fmt::format("the input {:?}", name));
      }
    }
    return feeds;
  }

  LoadedGraph loaded_;
  Session session_;
};

class ServedSavedModel final : public Servable {
 public:
  ServedSavedModel(const fs::path& folder, const Runtime& runtime)
      : runtime_{runtime}, version_{std::make_shared<Version>(folder, runtime)} {}

  const Model* model() const override { return nullptr; }
  const Model& learning_model() const override {
    fail(ErrorCode::failed_precondition,
         "a SavedModel only predicts. To make it learn, serve a job file whose [model] names it");
  }
  std::map<std::string, ServedSignature> signatures() const override {
    return current()->signatures();
  }
  NamedTensors predict(const Query& query) const override { return current()->predict(query); }

  void swap_in(const fs::path& folder) override {
    const std::optional<fs::path> found = find_saved_model(folder);
    require(found.has_value(), "{} holds no SavedModel", folder.string());
    auto next = std::make_shared<Version>(*found, runtime_);
    const std::lock_guard lock{mutex_};
    version_.swap(next);
  }

 private:
  std::shared_ptr<Version> current() const {
    const std::lock_guard lock{mutex_};
    return version_;
  }

  Runtime runtime_;
  mutable std::mutex mutex_;
  std::shared_ptr<Version> version_;
};

}  // namespace

std::optional<fs::path> find_saved_model(const fs::path& folder) {
  std::error_code ignored;
  const auto has_one = [&](const fs::path& at) {
    return fs::exists(at / "saved_model.pb", ignored);
  };
  if (has_one(folder)) return folder;
  std::map<uint64_t, fs::path> versions;
  for (const fs::directory_entry& entry : fs::directory_iterator{folder, ignored}) {
    const std::string name = entry.path().filename();
    uint64_t number = 0;
    const char* end = name.data() + name.size();
    if (std::from_chars(name.data(), end, number).ptr == end && has_one(entry))
      versions[number] = entry;
  }
  return versions.empty() ? std::nullopt : std::optional{versions.rbegin()->second};
}

std::unique_ptr<Servable> serve_saved_model(const fs::path& folder, const Runtime& runtime) {
  return std::make_unique<ServedSavedModel>(folder, runtime);
}

}  // namespace actorflow::service
