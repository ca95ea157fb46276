"""Writes the files beside this script with TensorFlow 2.19. The tests need only the files."""

import os
import shutil
from pathlib import Path

import numpy as np
import tensorflow as tf

v1 = tf.compat.v1


def write_graph(name: str) -> None:
    graph = v1.get_default_graph().as_graph_def()
    Path(name).write_bytes(graph.SerializeToString(deterministic=True))


def constants() -> None:
    """Each dtype as packed bytes, and as one repeated value."""
    names = "float16 bfloat16 float32 float64 int8 int16 int32 int64 uint8 uint16 uint32 uint64"
    for name in [*names.split(), "complex64", "complex128"]:
        dtype = tf.as_dtype(name)
        v1.constant(np.array([1, 2, 3], dtype.as_numpy_dtype), name=f"{name}/listed")
        v1.constant(np.array(7, dtype.as_numpy_dtype), shape=[2, 2], name=f"{name}/repeated")
    v1.constant([True, False], shape=[3], name="flags")
    v1.constant([b"a\0b", b"\xff"], shape=[3], name="texts")
    v1.constant(0.5, shape=[1 << 20, 1 << 20], name="vast")
    v1.constant(2, shape=[1 << 19], name="large")
    v1.constant(np.array([(1,)], tf.qint8.as_numpy_dtype), name="quantized")
    write_graph("constants.pb")


def references() -> None:
    """TensorFlow 1's reference variables and queues."""
    x = v1.placeholder(tf.float32, [], name="x")
    v = v1.Variable(1.0, name="v", use_resource=False)
    add = v1.assign_add(v, x, name="add")
    with v1.control_dependencies([add]):
        tf.multiply(v, 10.0, name="after_add")
    tf.raw_ops.Mul(x=v._ref(), y=x, name="product")
    tf.raw_ops.Sub(x=v._ref(), y=tf.multiply(add, 0.0), name="beside_add")
    v1.is_variable_initialized(v)
    either = v1.cond(x > 0, lambda: v1.assign(v, 5.0), lambda: v1.assign(v, -5.0))
    tf.identity(either, name="either")
    (count,) = v1.while_loop(
        lambda i: i < x,
        lambda i: [i + 1 + 0 * v1.assign_add(v, 2.0)],
        [0.0],
        name="loop",
        return_same_structure=True,
    )
    tf.identity(count, name="count")
    v1.train.GradientDescentOptimizer(0.25).minimize(v * v, var_list=[v], name="descend")

    rows = v1.Variable([1, 2, 3], name="rows", use_resource=False)
    v1.scatter_add(rows, [2, 0], [10, 20], name="scatter")
    v1.assign(rows, [4, 5], validate_shape=False, name="reshape")
    v1.global_variables_initializer()

    queue = tf.raw_ops.FIFOQueue(component_types=[tf.float32], name="queue")
    tf.raw_ops.QueueEnqueue(handle=queue, components=[x], name="enqueue")
    tf.raw_ops.QueueDequeue(handle=queue, component_types=[tf.float32], name="dequeue")
    write_graph("references.pb")


def aliases() -> None:
    """Uses of "v/read" after updates of v, in loops and branches. v starts at 1."""
    x = v1.placeholder(tf.float32, [], name="x")
    v = v1.Variable(1.0, name="v", use_resource=False)
    v1.global_variables_initializer()

    def after(first, then):
        with v1.control_dependencies([first]):
            return then()

    def repeat(condition, update):
        def body(i):
            return after(after(i, update), lambda: i + 1)

        return v1.while_loop(condition, body, [0.0], parallel_iterations=1)

    def double():
        return repeat(lambda i: i < x, lambda: v1.assign(v, v * 2))

    def add_and_use():
        return after(v1.assign_add(v, 1.0), lambda: v * 10)

    def triple_if_large():
        return v1.cond(v > 2, lambda: v1.assign(v, v * 3), lambda: v1.assign_add(v, 1.0))

    for name, loop in {
        "doubled": double(),
        "nested": repeat(lambda i: i < 2, double),
        "mixed": repeat(lambda i: i < x, triple_if_large),
    }.items():
        with v1.control_dependencies([loop]):
            tf.identity(v, name=name)
    tf.identity(repeat(lambda i: v + i < x, lambda: v1.assign_add(v, 1.0)), name="until")
    tf.identity(v1.cond(x > 0, add_and_use, lambda: x), name="branch")
    with v1.control_dependencies([v1.assign_add(v, 1.0)]):
        tf.identity(v1.cond(x > 0, lambda: tf.identity(v), lambda: -v), name="either")
    write_graph("aliases.pb")


def classifier() -> None:
    """An untrained model of 8x8 images, with dropout, as a plain GraphDef."""
    images = v1.placeholder(tf.float32, [None, 64], name="images")
    rate = v1.placeholder(tf.float32, [], name="rate")
    x = images
    for name, size in (("hidden", 16), ("scores", 4)):
        start = v1.random_normal_initializer(stddev=0.1)
        kernel = v1.get_variable(
            f"{name}/kernel", [x.shape[1], size], initializer=start, use_resource=False
        )
        bias = v1.get_variable(f"{name}/bias", initializer=tf.zeros([size]), use_resource=True)
        x = x @ kernel + bias
        if name == "hidden":
            x = tf.nn.relu(x) * tf.floor(1 - rate + tf.random.uniform(tf.shape(x))) / (1 - rate)
    tf.identity(x, name="logits")
    v1.assign_add(v1.Variable(0, name="batches", use_resource=False), 1, name="count_batch")
    v1.global_variables_initializer()
    write_graph("classifier.pb")


def servers() -> None:
    """Two layers on two parameter servers, and TensorFlow's loss in the fifth training step."""
    with v1.device(v1.train.replica_device_setter(ps_tasks=2, worker_device="/job:worker/task:0")):
        x = tf.constant(np.sin(np.arange(24, dtype=np.float32)).reshape(6, 4))
        for layer, resource in (("first", True), ("second", False)):
            start = np.cos(np.arange(16, dtype=np.float32)).reshape(4, 4)
            kernel = v1.Variable(start, name=f"{layer}_kernel", use_resource=resource)
            bias = v1.Variable(tf.zeros([4]), name=f"{layer}_bias", use_resource=resource)
            x = tf.tanh(x @ kernel + bias)
        loss = tf.reduce_mean(tf.square(x - 0.5), name="loss")
        with v1.control_dependencies([loss]):
            v1.train.MomentumOptimizer(0.1, 0.9).minimize(loss, name="train")
        v1.global_variables_initializer()
    write_graph("servers.pb")
    for node in (graph := v1.get_default_graph().as_graph_def()).node:
        node.device = ""
    with tf.Graph().as_default(), v1.Session() as session:
        tf.import_graph_def(graph, name="")
        session.run("init")
        np.save("servers_loss.npy", [session.run(["loss:0", "train"])[0] for _ in range(5)][-1])


def checkpoint() -> None:
    """Two shards, with strings, and a tensor in slices that start beyond one byte of a key."""
    whole = np.arange(600, dtype=np.int16).reshape(300, 2)
    numbered = {f"layer/weight_{i}": np.float64(i) for i in range(20)}
    tf.raw_ops.SaveV2(
        prefix="first",
        tensor_names=[*numbered, "sliced", "sliced"],
        shape_and_slices=[""] * 20 + ["300 2 0,100:-", "300 2 100,200:1,1"],
        tensors=[*numbered.values(), whole[:100], whole[100:, 1:]],
    )
    tf.raw_ops.SaveV2(
        prefix="second",
        tensor_names=["texts", "flags", "sliced"],
        shape_and_slices=["", "", "300 2 100,200:0,1"],
        tensors=[[b"", b"a\0b", b"x" * 200], [True, False], whole[100:, :1]],
    )
    tf.raw_ops.MergeV2Checkpoints(
        checkpoint_prefixes=["first", "second"],
        destination_prefix="checkpoint/mixed",
        delete_old_dirs=False,
    )


def version_1() -> None:
    """y = x @ w + 0.5, with w in two partitions: as a MetaGraph, and a SavedModel of two graphs."""
    x = v1.placeholder(tf.float32, [None, 3], name="x")
    w = v1.get_variable(
        "linear/w",
        [3, 1],
        initializer=v1.zeros_initializer(),
        partitioner=v1.fixed_size_partitioner(2),
        use_resource=False,
    )
    b = v1.Variable(0.0, name="linear/b", trainable=False, use_resource=True)
    y = tf.add(x @ w, b, name="y")
    Path("words.txt").write_text("word\n")
    asset = v1.constant("words.txt", name="asset")
    path = v1.Variable("", name="path", collections=[], trainable=False, use_resource=False)
    main = v1.assign(path, asset).op
    signature = v1.saved_model.predict_signature_def
    signatures = {
        "serving_default": signature({"rows": x}, {"sums": y}),
        "where": signature({"rows": x}, {"path": tf.identity(path, name="asset_path")}),
    }
    saver = v1.train.Saver({"weights": list(w), "offset": b}, save_relative_paths=True)
    with v1.Session() as session:
        for variable, value in zip([*w, b], [[[1], [2]], [[3]], 0.5], strict=True):
            variable.load(value, session)
        saver.save(session, "meta_graph/model", global_step=7)
        builder = v1.saved_model.Builder("version_1")
        builder.add_meta_graph_and_variables(
            session, ["serve"], signatures, [asset], main_op=main, saver=saver
        )
        builder.add_meta_graph(["train", "gpu"], saver=saver)
        builder.save()
    Path("words.txt").unlink()


class Version2(tf.Module):
    def __init__(self) -> None:
        kernel = np.linspace(-0.1, 0.1, 256, dtype=np.float32).reshape(64, 4)
        self.kernel = tf.Variable(kernel, name="dense/kernel")
        self.bias = tf.Variable([0.0, 1.0, 2.0, 3.0], name="dense/bias")
        self.scale = tf.Variable(0.5, trainable=False, name="scale")
        self.calls = tf.Variable(40, name="calls")

    @tf.function(input_signature=[tf.TensorSpec([None, 8, 8, 1])])
    def classify(self, images: tf.Tensor) -> dict[str, tf.Tensor]:
        logits = self.scale * (tf.reshape(images, [-1, 64]) @ self.kernel) + self.bias
        return {"probabilities": tf.nn.softmax(logits)}

    @tf.function(input_signature=[tf.TensorSpec([None])])
    def rank(self, values: tf.Tensor) -> dict[str, tf.Tensor]:
        self.calls.assign_add(1)
        best = tf.math.top_k(values, 2)
        return {"best": best.values, "places": best.indices}


def version_2() -> None:
    model = Version2()
    tf.saved_model.save(model, "version_2", {"serving_default": model.classify, "rank": model.rank})
    Path("version_2/fingerprint.pb").unlink()


def main() -> None:
    os.chdir(Path(__file__).parent)
    for folder in ("checkpoint", "meta_graph", "version_1", "version_2"):
        shutil.rmtree(folder, ignore_errors=True)
    checkpoint()
    version_2()
    v1.disable_control_flow_v2()
    for write in (constants, references, aliases, classifier, servers, version_1):
        with tf.Graph().as_default():
            write()


if __name__ == "__main__":
    main()
