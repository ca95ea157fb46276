// Queues. Their ops have no kernels: the queue's actor answers them.
#include <actorflow/ops/input.hpp>

#include "ops/families/family.hpp"
#include "ops/graph_state.hpp"
#include "ops/node.hpp"
#include "ops/queue_spec.hpp"

namespace actorflow {
namespace {

const ResourceInfo& queue_of(const NodeView& node) {
  return node.resource(0, ResourceInfo::Kind::queue);
}

void handle_shape(ShapeContext& c) {
  c.output(declare_resource(c.def(), ResourceInfo::Kind::queue, QueueSpec::of(c.def()).components));
}

void input_shape(ShapeContext& c) {
  require(c.attrs().get_or<std::string>("container", "").empty(),
          "an input belongs to its session, and cannot be in a container");
  require(c.attrs().get<int64_t>("capacity") > 0, "the capacity must be at least 1");
  const auto threads = c.attrs().get_or<int64_t>("threads", 0);
  require(threads >= 0 && threads <= INT32_MAX, "cannot read with {} threads", threads);
  handle_shape(c);
}

void mutex_shape(ShapeContext& c) {
  c.output(declare_resource(c.def(), ResourceInfo::Kind::mutex, {}));
}

void mutex_op_shape(ShapeContext& c) { c.resource(0, ResourceInfo::Kind::mutex); }

/// `leading` is the shape that each input has in front of its component's.
ShapeRule enqueue_shape(const Shape& leading) {
  return [leading](ShapeContext& c) {
    const ResourceInfo& queue = queue_of(c);
    require(c.input_count() - 1 == queue.components.size(),
            "an element of \"{}\" has {} components, not {}", queue.name, queue.components.size(),
            c.input_count() - 1);
    Shape rows = leading;
    for (size_t i = 1; i < c.input_count(); ++i) {
      const TensorType& type = queue.components[i - 1];
      const Shape wanted = rows.followed_by(type.shape);
      require(c.dtype(i) == type.dtype && c.shape(i).is_compatible_with(wanted),
              "component {} of \"{}\" takes {} {}, not {} {}", i - 1, queue.name, type.dtype,
              wanted, c.dtype(i), c.shape(i));
      if (rows.rank() > 0) rows = merge_shapes(rows, {c.shape(i)[0]});
    }
  };
}

void dequeue_shape(ShapeContext& c) {
  for (const TensorType& type : queue_of(c).components) c.output(type.dtype, type.shape);
}

ShapeRule dequeue_batch_shape(bool exact) {
  return [exact](ShapeContext& c) {
    const auto count = c.integer(1);
    require(count.value_or(0) >= 0, "cannot dequeue {} elements", count.value_or(0));
    for (const TensorType& type : queue_of(c).components) {
      require(type.shape.is_known() || queue_of(c).pads,
              "cannot stack the elements of \"{}\", whose shape is {}", queue_of(c).name,
              type.shape);
      c.output(type.dtype, Shape{exact ? count.value_or(any) : any}.followed_by(type.shape));
    }
  };
}

void size_shape(ShapeContext& c) {
  queue_of(c);
  c.output(DType::int32, {});
}

Queue declare(Graph& graph, std::string_view op, std::string_view name,
              const std::vector<TensorType>& components, Attrs attrs) {
  std::vector<DType> dtypes;
  std::vector<Shape> shapes;
  for (const TensorType& type : components) {
    dtypes.push_back(type.dtype);
    shapes.push_back(type.shape);
  }
  attrs.set("component_types", dtypes);
  attrs.set("shapes", shapes);
  return Queue{graph.add(op, {}, std::move(attrs), name).output()};
}

Operation add_queue_op(std::string_view op, const Output& handle, std::vector<Output> inputs = {},
                       Attrs attrs = {}) {
  inputs.insert(inputs.begin(), handle);
  return handle.graph().add(op, inputs, std::move(attrs));
}

std::vector<TensorType> types_of(const Dataset& dataset) {
  std::vector<TensorType> types;
  for (const Component& component : dataset.components()) types.push_back(component.type);
  return types;
}

Output as_count(const Output& handle, const Operand& count) {
  return count.output() ? count.output() : count.like(index_scalar(handle, 0));
}

}  // namespace

QueueSpec QueueSpec::of(const NodeDef& def) {
  if (def.op == "MutexV2") return {.capacity = 1};
  const auto& dtypes = def.attrs.get<std::vector<DType>>("component_types");
  auto shapes = def.attrs.get_or<std::vector<Shape>>("shapes", {});
  if (shapes.empty()) shapes.resize(dtypes.size(), Shape::unknown());
  require(!dtypes.empty() && shapes.size() == dtypes.size(),
          "a queue needs at least one component, and a shape for each");
  QueueSpec spec;
  for (size_t i = 0; i < dtypes.size(); ++i) {
    require(size_of(dtypes[i]) > 0, "a queue cannot hold a {}", dtypes[i]);
    require(shapes[i].has_rank() || def.op != "PaddingFIFOQueueV2",
            "a queue that pads must know the rank of each component");
    spec.components.push_back({dtypes[i], shapes[i]});
  }
  const auto capacity = def.attrs.get_or<int64_t>("capacity", any);
  if (capacity >= 0) spec.capacity = capacity;
  require(capacity != 0, "the capacity must be at least 1");
  if (def.op != "RandomShuffleQueueV2") return spec;
  spec.min_after_dequeue = def.attrs.get_or<int64_t>("min_after_dequeue", 0);
  spec.among_all = !def.attrs.contains(attr::window);
  spec.window = def.attrs.get_or<int64_t>(attr::window, 0);
  require(spec.min_after_dequeue >= 0 && spec.min_after_dequeue < spec.capacity,
          "min_after_dequeue ({}) must be from 0 to below the capacity ({})",
          spec.min_after_dequeue, capacity);
  require(spec.window >= 0, "the window cannot be negative");
  return spec;
}

std::vector<OpDef> queue_ops() {
  return {
      {"FIFOQueueV2", 0, handle_shape, no_gradient, Effect::declares},
      {"InputQueue", 0, input_shape, no_gradient, Effect::declares},
      {"InputRestart", 1, queue_of, no_gradient, Effect::queue},
      {"MutexAcquire", 1, mutex_op_shape, no_gradient, Effect::queue},
      {"MutexRelease", 1, mutex_op_shape, no_gradient, Effect::queue},
      {"MutexV2", 0, mutex_shape, no_gradient, Effect::declares},
      {"PaddingFIFOQueueV2", 0, handle_shape, no_gradient, Effect::declares},
      {"RandomShuffleQueueV2", 0, handle_shape, no_gradient, Effect::declares},
      {"QueueCloseV2", 1, queue_of, no_gradient, Effect::queue},
      {"QueueDequeueManyV2", 2, dequeue_batch_shape(true), no_gradient, Effect::queue},
      {"QueueDequeueUpToV2", 2, dequeue_batch_shape(false), no_gradient, Effect::queue},
      {"QueueDequeueV2", 1, dequeue_shape, no_gradient, Effect::queue},
      {"QueueEnqueueManyV2", Arity::at_least(2), enqueue_shape({any}), no_gradient, Effect::queue},
      {"QueueEnqueueV2", Arity::at_least(2), enqueue_shape({}), no_gradient, Effect::queue},
      {"QueueSizeV2", 1, size_shape, no_gradient, Effect::queue},
  };
}

Queue Queue::fifo(Graph graph, std::string_view name, const std::vector<TensorType>& components,
                  int64_t capacity) {
  return declare(graph, "FIFOQueueV2", name, components, {{"capacity", capacity}});
}

Queue Queue::padding(Graph graph, std::string_view name, const std::vector<TensorType>& components,
                     int64_t capacity) {
  return declare(graph, "PaddingFIFOQueueV2", name, components, {{"capacity", capacity}});
}

Queue Queue::shuffling(Graph graph, std::string_view name,
                       const std::vector<TensorType>& components, const ShuffleOptions& options) {
  return declare(graph, "RandomShuffleQueueV2", name, components,
                 {{"capacity", options.capacity},
                  {"min_after_dequeue", options.min_after_dequeue},
                  {attr::window, options.window}});
}

Queue::Queue(Output handle) : handle_{std::move(handle)} {
  const auto& resource = edge_of(handle_).info().resource;
  require(resource && resource->kind == ResourceInfo::Kind::queue, "\"{}\" is not a queue",
          handle_.name());
}

Operation Queue::enqueue(const std::vector<Output>& element) const {
  return add_queue_op("QueueEnqueueV2", handle_, element);
}

Operation Queue::enqueue_many(const std::vector<Output>& batch) const {
  return add_queue_op("QueueEnqueueManyV2", handle_, batch);
}

std::vector<Output> Queue::dequeue() const {
  return add_queue_op("QueueDequeueV2", handle_).outputs();
}

std::vector<Output> Queue::dequeue_many(const Operand& count) const {
  return add_queue_op("QueueDequeueManyV2", handle_, {as_count(handle_, count)}).outputs();
}

std::vector<Output> Queue::dequeue_up_to(const Operand& count) const {
  return add_queue_op("QueueDequeueUpToV2", handle_, {as_count(handle_, count)}).outputs();
}

Output Queue::size() const { return add_queue_op("QueueSizeV2", handle_).output(); }

Operation Queue::close(bool cancel_pending_enqueues) const {
  return add_queue_op("QueueCloseV2", handle_, {},
                      {{"cancel_pending_enqueues", cancel_pending_enqueues}});
}

Input::Input(Graph graph, std::string_view name, const Dataset& dataset,
             const InputOptions& options) {
  const Queue queue =
      declare(graph, "InputQueue", name, types_of(dataset),
              {{"capacity", options.capacity}, {"threads", int64_t{options.threads}}});
  *this = bind(graph, queue.handle().operation().name(), dataset);
}

Input Input::bind(const Graph& graph, std::string_view name, const Dataset& dataset) {
  const Operation node = graph.operation(name);
  require(node.def().op == "InputQueue", "\"{}\" is not an input", name);
  require(QueueSpec::of(node.def()).components == types_of(dataset),
          "the dataset's components are not those of the input \"{}\"", name);
  GraphAccess::state(graph).set_dataset(node.name(), dataset.stage());
  Input input;
  input.handle_ = node.output();
  return input;
}

Outputs Input::next() const { return Queue{handle_}.dequeue(); }
Operation Input::restart() const { return add_queue_op("InputRestart", handle_); }

Mutex::Mutex(Graph graph, std::string_view name)
    : handle_{graph.add("MutexV2", {}, {}, name).output()} {}

Operation Mutex::acquire() const { return add_queue_op("MutexAcquire", handle_); }
Operation Mutex::release() const { return add_queue_op("MutexRelease", handle_); }

}  // namespace actorflow
