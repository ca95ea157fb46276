"""TensorFlow on the workloads, in graph mode, plain and under XLA.

`graph_of` also gives the GraphDef that actorflow runs: feed x and y, run `init` once, fetch
`result` and, but for predict, target `train`.
"""

import contextlib
import os
from itertools import pairwise

# Off by default on some processors, and up to twice as fast.
os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "1")

import tensorflow.compat.v1 as tf
import workloads as w
from tensorflow.core.protobuf import config_pb2
from tensorflow.nn import gelu

tf.disable_eager_execution()


def variable(*shape: int) -> tf.Variable:
    return tf.Variable(tf.random_normal(shape, stddev=0.03, seed=1))


def dense(x: tf.Tensor, sizes: list[int]) -> tf.Tensor:
    for i, (a, b) in enumerate(pairwise(sizes)):
        x = tf.nn.bias_add(tf.matmul(tf.nn.relu(x) if i else x, variable(a, b)), variable(b))
    return x


def lstm(x: tf.Tensor) -> tf.Tensor:
    size = x.shape[1]
    embedded = tf.reshape(tf.gather(variable(w.VOCAB, w.EMBED), x), [-1, w.EMBED])
    projected = tf.nn.bias_add(
        tf.matmul(embedded, variable(w.EMBED, 4 * w.HIDDEN)), variable(4 * w.HIDDEN)
    )
    recurrent = tf.convert_to_tensor(variable(w.HIDDEN, 4 * w.HIDDEN))

    def cell(state: tuple, inputs: tf.Tensor) -> tuple:
        i, f, g, o = tf.split(inputs + tf.matmul(state[0], recurrent), 4, axis=1)
        c = tf.sigmoid(f) * state[1] + tf.sigmoid(i) * tf.tanh(g)
        return tf.sigmoid(o) * tf.tanh(c), c

    zeros = tf.zeros([size, w.HIDDEN])
    return tf.reshape(
        tf.scan(cell, tf.reshape(projected, [w.LENGTH, size, -1]), (zeros, zeros))[0],
        [-1, w.HIDDEN],
    )


def layer_norm(x: tf.Tensor) -> tf.Tensor:
    mean, variance = tf.nn.moments(x, [-1], keepdims=True)
    scale, offset = tf.Variable(tf.ones(x.shape[-1])), tf.Variable(tf.zeros(x.shape[-1]))
    return (x - mean) * tf.rsqrt(variance + w.EPSILON) * scale + offset


def transformer(x: tf.Tensor) -> tf.Tensor:
    def heads(normed: tf.Tensor) -> tf.Tensor:
        split = [-1, w.LENGTH, w.HEADS, w.MODEL // w.HEADS]
        return tf.transpose(tf.reshape(dense(normed, [w.MODEL, w.MODEL]), split), [0, 2, 1, 3])

    x = tf.reshape(tf.gather(variable(w.VOCAB, w.MODEL), x), [-1, w.MODEL])
    normed = layer_norm(x)
    scores = tf.matmul(heads(normed), heads(normed), transpose_b=True)
    mixed = tf.matmul(tf.nn.softmax(scores * (w.MODEL // w.HEADS) ** -0.5), heads(normed))
    x += dense(tf.reshape(tf.transpose(mixed, [0, 2, 1, 3]), [-1, w.MODEL]), [w.MODEL, w.MODEL])
    return x + dense(gelu(dense(layer_norm(x), [w.MODEL, w.INNER])), [w.INNER, w.MODEL])


def resnet(x: tf.Tensor) -> tf.Tensor:
    def normed_convolution(x: tf.Tensor, channels: int, size: int, stride: int = 1) -> tf.Tensor:
        x = tf.nn.conv2d(x, variable(size, size, x.shape[-1], channels), stride, "SAME")
        scale, offset = tf.Variable(tf.ones(channels)), tf.Variable(tf.zeros(channels))
        return tf.nn.fused_batch_norm(x, scale, offset, epsilon=w.EPSILON)[0]

    x = tf.nn.relu(normed_convolution(x, w.STAGES[0][0], 3))
    for _, channels, stride in w.STAGES:
        skip = normed_convolution(x, channels, 1, stride) if stride > 1 else x
        inner = tf.nn.relu(normed_convolution(x, channels, 3, stride))
        x = tf.nn.relu(normed_convolution(inner, channels, 3) + skip)
    return tf.reduce_mean(x, [1, 2])


def loss_of(name: str, x: tf.Tensor, y: tf.Tensor) -> tf.Tensor:
    if name == "ctr":
        rows = tf.reshape(tf.gather(variable(w.ROWS, w.WIDTH), x), [-1, w.FIELDS * w.WIDTH])
        return tf.reduce_mean(
            tf.nn.sigmoid_cross_entropy_with_logits(labels=y, logits=dense(rows, w.DENSE[name]))
        )
    if name == "cnn":
        for a, b in ((1, 32), (32, 64)):
            x = tf.nn.relu(
                tf.nn.bias_add(tf.nn.conv2d(x, variable(5, 5, a, b), 1, "SAME"), variable(b))
            )
            x = tf.nn.max_pool2d(x, 2, 2, "VALID")
        x = tf.reshape(x, [-1, w.DENSE[name][0]])
    body = {"lstm": lstm, "transformer": transformer, "resnet": resnet}.get(name)
    logits = dense(body(x) if body else x, w.DENSE[name])
    return tf.reduce_mean(
        tf.nn.sparse_softmax_cross_entropy_with_logits(labels=tf.reshape(y, [-1]), logits=logits)
    )


def graph_of(name: str, batch: w.Batch, xla: bool = False) -> tf.Graph:
    with tf.Graph().as_default() as graph:
        x, y = (tf.placeholder(a.dtype, a.shape, name=n) for n, a in zip("xy", batch, strict=True))
        with tf.xla.experimental.jit_scope() if xla else contextlib.nullcontext():
            result = tf.identity(
                dense(x, w.DENSE[name]) if name == "predict" else loss_of(name, x, y), "result"
            )
            if name != "predict":
                optimizer = (
                    tf.train.AdagradOptimizer(w.ADAGRAD_RATE)
                    if name == "ctr"
                    else tf.train.AdamOptimizer(w.ADAM_RATE)
                )
                optimizer.minimize(result, name="train")
        tf.variables_initializer(tf.global_variables(), "init")
    return graph


def stepper(name: str, session: tf.Session) -> w.Step:
    """Uses the session's precompiled-call entry point, the cheapest that Python offers."""
    session.run("init")
    options = config_pb2.CallableOptions(
        feed=["x:0", "y:0"], fetch=["result:0"], target=[] if name == "predict" else ["train"]
    )
    call = session._make_callable_from_options(options)
    return lambda batch: call(*batch)


def build(name: str, mode: str, device: str, data: list[w.Batch]) -> w.Step:
    return stepper(name, tf.Session(graph=graph_of(name, data[0], xla=mode == "xla")))


if __name__ == "__main__":
    w.main("tensorflow " + tf.__version__, ["graph", "xla"], build)
