"""Writes the GraphDefs that actorflow is timed on, and times TensorFlow on the two scalar ones."""

import argparse
import json
import math
from pathlib import Path

import numpy as np
import workloads as w
from tensorflow_peer import config_pb2, graph_of, stepper, tf

SCALAR_OPS = 10_000
RATE_SIDE = 2048
SCALAR_BATCHES = [(np.array(0, np.float32), np.array(1, np.float32))]


def scalar_graph(name: str) -> tf.Graph:
    with tf.Graph().as_default() as graph:
        x, y = (tf.placeholder(tf.float32, [], name=n) for n in "xy")
        if name == "chain":
            for _ in range(SCALAR_OPS):
                x += y
        else:
            x = tf.while_loop(lambda i, _: i < SCALAR_OPS, lambda i, s: (i + 1, s + y), (0, x))[1]
        tf.identity(x, "result")
        tf.no_op("init")
        tf.no_op("train")
    return graph


def multiply_adds(graph: tf.Graph) -> int:
    """In the products and convolutions of one step, by the direct method."""

    def count(op: tf.Operation) -> int:
        if op.type.startswith("Conv2D"):
            result = op.outputs[0] if op.type == "Conv2D" else op.inputs[2]
            weights = op.outputs[0] if op.type.endswith("Filter") else op.inputs[1]
            return result.shape.num_elements() * math.prod(weights.shape[:3])
        if "MatMul" not in op.type:
            return 0
        transposed = op.get_attr("transpose_a" if op.type == "MatMul" else "adj_x")
        return op.outputs[0].shape.num_elements() * op.inputs[0].shape[-2 if transposed else -1]

    # Control edges are not followed, since they lead to the unused derivative of the input.
    pending = [op for op in graph.get_operations() if op.name == "result" or "Apply" in op.type]
    seen = set()
    while pending:
        if (op := pending.pop()) not in seen:
            seen.add(op)
            pending += [tensor.op for tensor in op.inputs]
    total = sum(count(op) for op in seen)
    # A scan's body is a function, with a product forwards and two backwards.
    if any("While" in op.type for op in seen):
        total += 3 * graph.get_tensor_by_name("x:0").shape.num_elements() * w.HIDDEN * 4 * w.HIDDEN
    return total


def floor_graph(state_floats: int) -> tf.Graph:
    """`rate` is a large product, and `read` one pass over as much as a step's state."""
    with tf.Graph().as_default() as graph:
        square, state = (
            tf.Variable(tf.random_normal(shape)) for shape in ([RATE_SIDE] * 2, [state_floats])
        )
        tf.matmul(square, square, name="rate")
        tf.reduce_sum(state, name="read")
        tf.variables_initializer(tf.global_variables(), "init")
    return graph


def write(name: str, size: int | None, folder: Path) -> dict[str, int]:
    if name in w.BATCH:
        data = w.batches(name, size or w.BATCH[name])
        graph = graph_of(name, data[0])
    else:
        data, graph = SCALAR_BATCHES, scalar_graph(name)
    (folder / f"{name}.pb").write_bytes(graph.as_graph_def().SerializeToString())
    for feed, arrays in zip("xy", zip(*data, strict=True), strict=True):
        np.save(folder / f"{name}_{feed}.npy", np.stack(arrays))
    if name not in w.BATCH:
        return {}
    floats = sum(v.shape.num_elements() for v in graph.get_collection("variables"))
    touched = floats - 2 * w.WIDTH * (w.ROWS - data[0][0].size) if name == "ctr" else floats
    floor = floor_graph(touched).as_graph_def()
    (folder / f"{name}_floor.pb").write_bytes(floor.SerializeToString())
    return {
        "multiply_adds": multiply_adds(graph),
        "rate_multiply_adds": RATE_SIDE**3,
        "state_bytes": 4 * floats,
    }


def time_scalar(name: str, seconds: float) -> dict[str, object]:
    config = config_pb2.ConfigProto()
    if name == "chain":
        config.graph_options.optimizer_options.opt_level = config_pb2.OptimizerOptions.L0
        config.graph_options.rewrite_options.disable_meta_optimizer = True
    step = stepper(name, tf.Session(graph=scalar_graph(name), config=config))
    return {
        "peer": "tensorflow " + tf.__version__,
        "mode": "graph",
        "us": w.median_us(step, SCALAR_BATCHES, seconds),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workloads", nargs="+")
    parser.add_argument("--out", type=Path, help="write the graphs here, in place of timing one")
    parser.add_argument("--batch", type=int)
    parser.add_argument("--seconds", type=float, default=2.0)
    args = parser.parse_args()
    if args.out:
        print(json.dumps({name: write(name, args.batch, args.out) for name in args.workloads}))
    else:
        print(json.dumps(time_scalar(args.workloads[0], args.seconds)))


if __name__ == "__main__":
    main()
