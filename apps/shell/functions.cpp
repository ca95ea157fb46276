#include "apps/shell/functions.hpp"

#include <actorflow/array_files.hpp>
#include <actorflow/gradients.hpp>
#include <actorflow/op_registry.hpp>
#include <actorflow/optimizers.hpp>

#include "ops/node.hpp"
#include "schema/fail.hpp"

namespace actorflow::shell {
namespace {

struct Function {
  std::string name;
  /// For `help`.
  std::string arguments;
  size_t most_arguments;
  std::function<Value(FunctionCall&)> call;
};

DType dtype_named(const std::string& name) {
  for (const DType dtype :
       {DType::float32, DType::float64, DType::float16, DType::bfloat16, DType::int8, DType::int16,
        DType::int32, DType::int64, DType::uint8, DType::boolean, DType::string}) {
    if (to_string(dtype) == name) return dtype;
  }
  fail(ErrorCode::invalid_argument, "\"{}\" is no dtype", name);
}

DType dtype_option(FunctionCall& call) {
  const std::optional<Value> name = call.option("dtype");
  return name ? dtype_named(name->text()) : DType::float32;
}

Shape shape_option(FunctionCall& call, size_t index, const Shape& fallback) {
  const std::optional<Value> sizes = call.option("shape", index);
  return sizes ? sizes->shape() : fallback;
}

std::string name_for(const FunctionCall& call, const char* fallback) {
  return call.target.empty() ? fallback : call.target;
}

/// The first argument that is a tensor already, whose dtype literals take.
Output leading_tensor(const Value::List& values) {
  for (const Value& value : values) {
    if (const auto* output = value.as<Output>()) return *output;
  }
  return {};
}

Outputs tensors_of(Graph& graph, const Value::List& values) {
  Outputs tensors;
  for (const Value& value : values) tensors.push_back(value.output(graph, leading_tensor(values)));
  return tensors;
}

Value one_or_all(const Outputs& outputs) {
  Value::List values;
  for (const Output& output : outputs) values.push_back({output});
  return values.size() == 1 ? values[0] : Value{values};
}

Function filled(const std::string& name, Output (*make)(const Output& sizes, DType)) {
  return {name, "shape, dtype=", 1, [make](FunctionCall& c) -> Value {
            return {make(sizes(c.bench.graph(), shape_option(c, 0, {})), dtype_option(c))};
          }};
}

template <int Number>
Output all_of(const Output& sizes, DType dtype) {
  return fill(sizes, sizes.graph().constant(Tensor::scalar(Number).cast(dtype)));
}

Function reduction(const std::string& name, Output (*whole)(const Output&),
                   Output (*along)(const Output&, const Axes&, bool)) {
  return {name, "x, axes", 2, [=](FunctionCall& c) -> Value {
            const std::optional<Value> axes = c.option("axes", 1);
            return {axes ? along(c.tensor(0), axes->integers(), false) : whole(c.tensor(0))};
          }};
}

Function pairwise(const std::string& name,
                  std::function<Output(const Output&, const Output&)> make) {
  return {name, "a, b", 2, [make = std::move(make)](FunctionCall& c) -> Value {
            const Outputs pair = tensors_of(c.bench.graph(), {c[0], c[1]});
            return {make(pair[0], pair[1])};
          }};
}

template <class Optimizer>
Function optimizer(const std::string& name) {
  return {name, "loss, rate", 2, [](FunctionCall& c) -> Value {
            Optimizer chosen;
            if (const auto rate = c.option("rate", 1))
              chosen.learning_rate = cast(rate->output(c.bench.graph()), DType::float64);
            return {chosen.minimize(c.tensor(0))};
          }};
}

Function change(const std::string& name, Operation (*make)(const Variable&, const Operand&)) {
  return {name, "variable, x", 2, [make](FunctionCall& c) -> Value {
            return {make(c[0].variable(), c[1].output(c.bench.graph(), c[0].variable()))};
          }};
}

Function locking(const std::string& name, Operation (Mutex::*make)() const) {
  return {name, "mutex", 1, [make](FunctionCall& c) -> Value {
            require(c[0].as<Mutex>() != nullptr, "it needs a mutex");
            return {(c[0].as<Mutex>()->*make)()};
          }};
}

Value cast_to(FunctionCall& c) {
  const DType dtype = dtype_named(c[1].text());
  if (const auto* typed = c[0].as<Literal>())
    return {c.bench.graph().constant(typed->numbers.cast(dtype))};
  return {cast(c.tensor(0), dtype)};
}

Value gradient_of(FunctionCall& c) {
  const Outputs found = gradients(c.tensor(0), tensors_of(c.bench.graph(), c[1].items()));
  require(std::ranges::count(found, Output{}) == 0, "the first does not depend on the second");
  return one_or_all(found);
}

Value enqueue_to(FunctionCall& c) {
  const Queue& queue = c[0].queue();
  const DType dtype = edge_of(queue.handle()).info().resource->components[0].dtype;
  const Output like = c.bench.graph().constant(Tensor{dtype, {}});
  return {queue.enqueue({c[1].output(c.bench.graph(), like)})};
}

Value transposed(FunctionCall& c) {
  const Output x = c.tensor(0);
  std::vector<int64_t> reversed;
  for (int axis = x.shape().rank(); axis-- > 0;) reversed.push_back(axis);
  const std::optional<Value> order = c.option("order", 1);
  return {transpose(x, order ? order->integers() : reversed)};
}

std::vector<Function> state_functions() {
  return {
      {"variable", "x", 1,
       [](FunctionCall& c) -> Value {
         return {c.bench.graph().variable(name_for(c, "variable"), c.bench.evaluate(c[0]))};
       }},
      {"placeholder", "shape, dtype=", 1,
       [](FunctionCall& c) -> Value {
         return {c.bench.graph().placeholder(name_for(c, "placeholder"), dtype_option(c),
                                             shape_option(c, 0, Shape::unknown()))};
       }},
      {"value", "x", 1,
       [](FunctionCall& c) -> Value { return {c.bench.graph().constant(c.bench.evaluate(c[0]))}; }},
      {"read", "\"file.npy\"", 1,
       [](FunctionCall& c) -> Value {
         return {c.bench.graph().constant(read_array(c[0].text()))};
       }},
      change("assign", assign),
      change("assign_add", assign_add),
      change("assign_sub", assign_sub),
      {"queue", "capacity, shape, dtype=", 2,
       [](FunctionCall& c) -> Value {
         const std::optional<Value> capacity = c.option("capacity", 0);
         return {Queue::fifo(c.bench.graph(), name_for(c, "queue"),
                             {{dtype_option(c), shape_option(c, 1, {})}},
                             capacity ? capacity->integer() : any)};
       }},
      {"enqueue", "queue, x", 2, enqueue_to},
      {"dequeue", "queue, count", 2,
       [](FunctionCall& c) {
         const std::optional<Value> count = c.option("count", 1);
         return one_or_all(count ? c[0].queue().dequeue_many(count->integer())
                                 : c[0].queue().dequeue());
       }},
      {"mutex", "", 0,
       [](FunctionCall& c) -> Value {
         return {Mutex{c.bench.graph(), name_for(c, "mutex")}};
       }},
      locking("acquire", &Mutex::acquire),
      locking("release", &Mutex::release),
      {"gradient", "y, x", 2, gradient_of},
      optimizer<Sgd>("sgd"),
      optimizer<Momentum>("momentum"),
      optimizer<Adagrad>("adagrad"),
      optimizer<RmsProp>("rmsprop"),
      optimizer<Adam>("adam"),
  };
}

std::vector<Function> tensor_functions() {
  return {
      filled("zeros", all_of<0>),
      filled("ones", all_of<1>),
      filled("normal", random_normal),
      filled("uniform", random_uniform),
      {"range", "count", 1, [](FunctionCall& c) -> Value { return {range(0, c.tensor(0))}; }},
      {"linspace", "first, last, count", 3,
       [](FunctionCall& c) -> Value {
         return {linspace(c.tensor(0), c.tensor(1), c[2].integer())};
       }},
      {"cast", "x, \"dtype\"", 2, cast_to},
      {"reshape", "x, shape", 2,
       [](FunctionCall& c) -> Value { return {reshape(c.tensor(0), c[1].shape())}; }},
      {"transpose", "x, order", 2, transposed},
      {"concat", "[a, b], axis", 2,
       [](FunctionCall& c) -> Value {
         return {concat(tensors_of(c.bench.graph(), c[0].items()), c[1].integer())};
       }},
      {"argmax", "x, axis", 2,
       [](FunctionCall& c) -> Value { return {argmax(c.tensor(0), c[1].integer())}; }},
      {"norm", "x", 1, [](FunctionCall& c) -> Value { return {sqrt(sum(square(c.tensor(0))))}; }},
      reduction("sum", sum, sum),
      reduction("mean", mean, mean),
      reduction("max", max, max),
      reduction("min", min, min),
      pairwise("matmul", [](const Output& a, const Output& b) { return matmul(a, b); }),
      {"cross_entropy", "logits, labels", 2,
       [](FunctionCall& c) -> Value {
         return {softmax_cross_entropy(c.tensor(0), cast(c.tensor(1), DType::int64))};
       }},
  };
}

const std::vector<Function>& functions() {
  static const std::vector<Function> all = [] {
    std::vector<Function> joined = tensor_functions();
    std::ranges::move(state_functions(), std::back_inserter(joined));
    return joined;
  }();
  return all;
}

std::string snake_case(std::string_view op) {
  std::string name;
  for (size_t i = 0; i < op.size(); ++i) {
    const auto letter = static_cast<unsigned char>(op[i]);
    if (i > 0 && std::isupper(letter) != 0 &&
        std::islower(static_cast<unsigned char>(op[i - 1])) != 0)
      name += '_';
    name += static_cast<char>(std::tolower(letter));
  }
  return name;
}

const OpDef* op_named(const std::string& name) {
  for (const OpDef* op : registered_ops()) {
    if (!op->name.starts_with('_') && (op->name == name || snake_case(op->name) == name)) return op;
  }
  return nullptr;
}

Attr attribute_of(const std::string& name, const Value& value) {
  if (const auto* text = value.as<std::string>()) {
    if (*text == "true" || *text == "false") return *text == "true";
    const bool is_dtype = name.ends_with("type") || name.ends_with('T');
    return is_dtype ? Attr{dtype_named(*text)} : Attr{*text};
  }
  const auto* typed = value.as<Literal>();
  require(typed != nullptr, "the attribute {} must be a plain number, list or text", name);
  if (name == "shape") return value.shape();
  if (typed->numbers.shape().rank() > 0) return value.integers();
  return typed->is_whole ? Attr{value.integer()} : Attr{value.number()};
}

/// Whole literals may be values or, as for sizes and axes, int32: whichever the op takes.
Value call_op(const OpDef& op, FunctionCall& call) {
  Graph& graph = call.bench.graph();
  Attrs attrs;
  for (const auto& named : call.named)
    attrs.set(named.first, attribute_of(named.first, named.second));
  Outputs inputs = tensors_of(graph, call.arguments);
  Operation node;
  try {
    node = graph.add(op.name, inputs, attrs);
  } catch (const Error& first) {
    for (size_t i = 0; i < inputs.size(); ++i) {
      const auto* typed = call[i].as<Literal>();
      if (typed != nullptr && typed->is_whole && (i > 0 || inputs.size() == 1))
        inputs[i] = graph.constant(typed->numbers.cast(DType::int32));
    }
    try {
      node = graph.add(op.name, inputs, attrs);
    } catch (const Error&) {
      throw Error{first};
    }
  }
  return node.output_count() == 0 ? Value{node} : one_or_all(node.outputs());
}

}  // namespace

const Value& FunctionCall::operator[](size_t index) const {
  require(index < arguments.size(), "it needs at least {} argument{}", index + 1,
          index == 0 ? "" : "s");
  return arguments[index];
}

std::optional<Value> FunctionCall::option(const std::string& name, size_t index) {
  if (auto entry = named.extract(name)) return std::move(entry.mapped());
  return index < arguments.size() ? std::optional{arguments[index]} : std::nullopt;
}

bool is_function(const std::string& name) {
  return std::ranges::count(functions(), name, &Function::name) > 0 || op_named(name) != nullptr;
}

Value call_function(const std::string& name, FunctionCall call) {
  const auto function = std::ranges::find(functions(), name, &Function::name);
  if (function == functions().end()) return call_op(*op_named(name), call);
  const auto takes = [&](const auto& named) {
    return function->arguments.find(named.first) != std::string::npos;
  };
  require(
      call.arguments.size() <= function->most_arguments && std::ranges::all_of(call.named, takes),
      "it is {}({})", name, function->arguments);
  Value result = function->call(call);
  require(call.named.empty(), "it is {}({})", name, function->arguments);
  return result;
}

Value combine(Workbench& bench, std::string_view symbol, const Value& left, const Value& right) {
  static const std::map<std::string_view, std::string_view> ops{
      {"+", "AddV2"},        {"-", "Sub"},  {"*", "Mul"},        {"/", "RealDiv"},
      {"%", "FloorMod"},     {"^", "Pow"},  {"@", "MatMul"},     {"==", "Equal"},
      {"!=", "NotEqual"},    {"<", "Less"}, {"<=", "LessEqual"}, {">", "Greater"},
      {">=", "GreaterEqual"}};
  return {bench.graph().add(ops.at(symbol), tensors_of(bench.graph(), {left, right})).output()};
}

std::vector<std::string> function_forms() {
  std::vector<std::string> forms{"on(\"/cpu:1\", x)", "after(op, x)", "container(\"name\", x)"};
  for (const Function& function : functions())
    forms.push_back(fmt::format("{}({})", function.name, function.arguments));
  return forms;
}

std::vector<std::string> function_names() {
  std::vector<std::string> names;
  for (const std::string& form : function_forms()) names.push_back(form.substr(0, form.find('(')));
  for (const OpDef* op : registered_ops()) {
    if (!op->name.starts_with('_')) names.push_back(snake_case(op->name));
  }
  return names;
}

}  // namespace actorflow::shell
