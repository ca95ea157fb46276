"""JAX on the workloads: the whole step under jit, with its state donated."""

from itertools import pairwise

import jax
import jax.numpy as jnp
import numpy as np
import workloads as w

Params = dict[str, jax.Array]


def transformer_shapes() -> dict[str, tuple[int, ...]]:
    layers = dict.fromkeys(("query", "key", "value", "mix"), (w.MODEL, w.MODEL))
    layers |= {"up": (w.MODEL, w.INNER), "down": (w.INNER, w.MODEL)}
    offsets = {f"{name}_offset": shape[1:] for name, shape in layers.items()}
    norms = {f"norm{i}_{part}": (w.MODEL,) for i in range(2) for part in ("scale", "offset")}
    return {"table": (w.VOCAB, w.MODEL), **layers, **offsets, **norms}


def resnet_shapes() -> dict[str, tuple[int, ...]]:
    filters = {"stem": (3, 3, 3, w.STAGES[0][0])}
    for i, (inputs, outputs, stride) in enumerate(w.STAGES):
        filters |= {f"first{i}": (3, 3, inputs, outputs), f"second{i}": (3, 3, outputs, outputs)}
        filters |= {f"skip{i}": (1, 1, inputs, outputs)} if stride > 1 else {}
    norms = {f"{k}_{part}": s[3:] for k, s in filters.items() for part in ("scale", "offset")}
    return {**filters, **norms}


def initial(name: str) -> Params:
    sizes = w.DENSE[name]
    shapes: dict[str, tuple[int, ...]] = {
        f"w{i}": (a, b) for i, (a, b) in enumerate(pairwise(sizes))
    }
    shapes |= {f"b{i}": (b,) for i, b in enumerate(sizes[1:])}
    bodies: dict[str, dict[str, tuple[int, ...]]] = {
        "cnn": {"k0": (5, 5, 1, 32), "c0": (32,), "k1": (5, 5, 32, 64), "c1": (64,)},
        "lstm": {
            "table": (w.VOCAB, w.EMBED),
            "in": (w.EMBED, 4 * w.HIDDEN),
            "rec": (w.HIDDEN, 4 * w.HIDDEN),
            "c": (4 * w.HIDDEN,),
        },
        "ctr": {"table": (w.ROWS, w.WIDTH)},
        "transformer": transformer_shapes(),
        "resnet": resnet_shapes(),
    }
    shapes |= bodies.get(name, {})
    rng = np.random.default_rng(1)
    return {
        key: jnp.asarray(rng.standard_normal(shape, np.float32) * 0.03)
        for key, shape in shapes.items()
    }


def head(p: Params, x: jax.Array) -> jax.Array:
    for i in range(sum(key.startswith("w") for key in p)):
        x = (jax.nn.relu(x) if i else x) @ p[f"w{i}"] + p[f"b{i}"]
    return x


def normed(p: Params, name: str, x: jax.Array, axes: tuple[int, ...]) -> jax.Array:
    x = (x - x.mean(axes, keepdims=True)) * jax.lax.rsqrt(x.var(axes, keepdims=True) + w.EPSILON)
    return x * (1 + p[f"{name}_scale"]) + p[f"{name}_offset"]


def convolve(x: jax.Array, kernel: jax.Array, stride: int = 1) -> jax.Array:
    layouts = ("NHWC", "HWIO", "NHWC")
    return jax.lax.conv_general_dilated(x, kernel, (stride, stride), "SAME", None, None, layouts)


def transformer(p: Params, tokens: jax.Array) -> jax.Array:
    def layer(name: str, x: jax.Array) -> jax.Array:
        return x @ p[name] + p[f"{name}_offset"]

    x = p["table"][tokens].reshape(-1, w.MODEL)
    inputs = normed(p, "norm0", x, (1,))
    split = (*tokens.shape, w.HEADS, -1)
    heads = (layer(name, inputs).reshape(split) for name in ("query", "key", "value"))
    x += layer("mix", jax.nn.dot_product_attention(*heads).reshape(-1, w.MODEL))
    inner = jax.nn.gelu(layer("up", normed(p, "norm1", x, (1,))), approximate=False)
    return x + layer("down", inner)


def resnet(p: Params, x: jax.Array) -> jax.Array:
    def layer(name: str, x: jax.Array, stride: int = 1) -> jax.Array:
        return normed(p, name, convolve(x, p[name], stride), (0, 1, 2))

    x = jax.nn.relu(layer("stem", x))
    for i, (_, _, stride) in enumerate(w.STAGES):
        skip = layer(f"skip{i}", x, stride) if stride > 1 else x
        inner = jax.nn.relu(layer(f"first{i}", x, stride))
        x = jax.nn.relu(layer(f"second{i}", inner) + skip)
    return x.mean((1, 2))


def class_loss(name: str, p: Params, x: jax.Array, y: jax.Array) -> jax.Array:
    if name == "cnn":
        for i in range(2):
            x = convolve(x, p[f"k{i}"])
            x = jax.lax.reduce_window(
                jax.nn.relu(x + p[f"c{i}"]),
                -jnp.inf,
                jax.lax.max,
                (1, 2, 2, 1),
                (1, 2, 2, 1),
                "VALID",
            )
        x = x.reshape(len(x), -1)
    elif name == "transformer":
        x = transformer(p, x)
    elif name == "resnet":
        x = resnet(p, x)
    elif name == "lstm":

        def cell(state: tuple, projected: jax.Array) -> tuple:
            i, f, g, o = jnp.split(projected + state[0] @ p["rec"], 4, axis=1)
            c = jax.nn.sigmoid(f) * state[1] + jax.nn.sigmoid(i) * jnp.tanh(g)
            h = jax.nn.sigmoid(o) * jnp.tanh(c)
            return (h, c), h

        zeros = jnp.zeros((x.shape[1], w.HIDDEN))
        x = jax.lax.scan(cell, (zeros, zeros), p["table"][x] @ p["in"] + p["c"])[1].reshape(
            -1, w.HIDDEN
        )
    return -jnp.take_along_axis(jax.nn.log_softmax(head(p, x)), y.reshape(-1, 1), axis=1).mean()


def adam_step(name: str, state: tuple, x: jax.Array, y: jax.Array) -> tuple:
    p, m, v, t = state
    loss, g = jax.value_and_grad(lambda q: class_loss(name, q, x, y))(p)
    m = jax.tree.map(lambda a, b: 0.9 * a + 0.1 * b, m, g)
    v = jax.tree.map(lambda a, b: 0.999 * a + 0.001 * b * b, v, g)
    rate = w.ADAM_RATE * jnp.sqrt(1 - 0.999**t) / (1 - 0.9**t)
    return (
        jax.tree.map(lambda q, a, b: q - rate * a / (jnp.sqrt(b) + 1e-8), p, m, v),
        m,
        v,
        t + 1,
    ), loss


def adagrad_step(name: str, state: tuple, x: jax.Array, y: jax.Array) -> tuple:
    """Touches only the rows looked up; a row that occurs twice in a batch is updated twice."""
    p, sums, m, t = state

    def loss_of(q: Params) -> jax.Array:
        z = head(q, q["table"].reshape(len(x), -1))
        return (jax.nn.softplus(z) - z * y).mean()

    loss, g = jax.value_and_grad(loss_of)(p | {"table": p["table"][x]})
    rows = g.pop("table")
    sums = {k: sums[k] + g[k] ** 2 for k in g} | {"table": sums["table"].at[x].add(rows**2)}
    table = p["table"].at[x].add(-w.ADAGRAD_RATE * rows * jax.lax.rsqrt(sums["table"][x] + 0.1))
    p = {k: p[k] - w.ADAGRAD_RATE * g[k] * jax.lax.rsqrt(sums[k] + 0.1) for k in g} | {
        "table": table
    }
    return (p, sums, m, t), loss


def build(name: str, mode: str, device: str, data: list[w.Batch]) -> w.Step:
    jax.config.update("jax_default_device", jax.devices(device)[0])
    p = initial(name)
    if name == "predict":
        predict = jax.jit(head)
        return lambda batch: np.asarray(predict(p, batch[0]))
    update = jax.jit(
        adagrad_step if name == "ctr" else adam_step, static_argnums=0, donate_argnums=1
    )
    state = (p, jax.tree.map(jnp.zeros_like, p), jax.tree.map(jnp.zeros_like, p), jnp.ones(()))

    def step(batch: w.Batch) -> float:
        nonlocal state
        state, loss = update(name, state, *batch)
        return float(loss)

    return step


if __name__ == "__main__":
    w.main("jax " + jax.__version__, ["jit"], build)
