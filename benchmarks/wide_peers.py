"""Run one of the wide cases with its peer, and print the seconds without imports or compilation.

python wide_peers.py CASE SIZE DIRECTORY
"""

import pickle
import sys
import time
import warnings
from itertools import combinations
from pathlib import Path

import numpy as np
from wide_cases import ALPHA, CASES, GAMMA, GAMMAS, PATIENCE, get_learning_rate


def create_jax_network(case, network_count):
    """Return initial weights, a feature function and E of one network (patterns last)."""
    import jax
    import jax.numpy as jnp

    jax.config.update("jax_enable_x64", case.dtype == "float64")
    rng, weights, inputs = np.random.default_rng(0), [], int(np.prod(case.shape))
    first = case.hidden[0]
    for layer in [*case.hidden, {"unit": "sum", "size": 1}]:
        fan_in, outputs = inputs, layer["size"]
        if layer["unit"] == "sigma_pi":
            fan_in += inputs * (inputs - 1) // 2
        if layer["unit"] == "conv":
            fan_in = layer["window"] ** 2
            outputs *= ((case.shape[0] - layer["window"]) // layer["stride"] + 1) ** 2
        shapes = [(network_count, layer["size"], columns) for columns in (fan_in, 1)]
        weights.append([rng.uniform(-0.3, 0.3, shape).astype(case.dtype) for shape in shapes])
        inputs = outputs

    def compute_features(x):
        """Precompute the weight-independent features, as nnlab does."""
        if first["unit"] == "sigma_pi":
            pairs = np.array(list(combinations(range(x.shape[1]), 2))).T
            return np.c_[x, x[:, pairs[0]] * x[:, pairs[1]]]
        if first["unit"] == "conv":
            side, step = first["window"], first["stride"]
            windows = np.lib.stride_tricks.sliding_window_view(x[..., 0], (side, side), (1, 2))
            return windows[:, ::step, ::step].reshape(len(x), -1, side * side)
        return x

    def compute_error(weights, x, t):
        (w, b), *others, (v, c) = weights
        x = x.T
        if first["unit"] == "product":
            h = jnp.exp(w @ jnp.log(abs(x))) * jnp.cos(np.pi * (w @ (x < 0).astype(x.dtype) + b))
        elif first["unit"] == "radial":
            square = (x * x).sum(0) - 2 * w @ x + (w * w).sum(1, keepdims=True)
            h = jnp.exp(-0.5 * square * jnp.exp(-2 * b))
        else:
            h = jnp.tanh(w @ x.reshape(len(x), -1) + b).reshape(-1, len(t))
        for w, b in others:
            h = jnp.tanh(w @ h + b)
        net = v @ h + c
        if case.error == "cross_entropy":
            return (jax.nn.softplus(net) - t.T * net).sum()
        return 0.5 * ((t.T - jax.nn.sigmoid(net)) ** 2).sum()

    return weights, compute_features, compute_error


def prepare_jax(case, size, directory):
    import jax
    import jax.numpy as jnp
    from jax.flatten_util import ravel_pytree

    (pattern_count, network_count, epochs), learning_rate = (
        getattr(case, size),
        get_learning_rate(case, getattr(case, size)[0]),
    )
    devices = 1 if network_count % 2 else 2
    jax.config.update("jax_num_cpu_devices", devices)
    weights, compute_features, compute_error = create_jax_network(case, network_count)
    data = np.load(directory / "data.npz")

    def apply_update_rule(w, a, b, g, step):
        if case.optimizer == "adam":
            a, b = 0.9 * a + 0.1 * g, 0.999 * b + 0.001 * g * g
            return (
                w - learning_rate * a / (1 - 0.9**step) / (jnp.sqrt(b / (1 - 0.999**step)) + 1e-8),
                a,
                b,
            )
        if case.optimizer == "rprop":
            agree = a * g
            b = jnp.clip(b * jnp.where(agree > 0, 1.2, jnp.where(agree < 0, 0.5, 1)), 1e-6, 50)
            a = jnp.where(agree < 0, 0, jnp.sign(g))
            return w - a * b, a, b
        a = ALPHA * a - learning_rate * g
        return w + a, a, b

    def train(weights, key, x, t):
        leaves, tree = jax.tree.flatten(weights)

        def apply_update(state, batch):
            arrays, step = state
            gradient = jax.tree.leaves(
                jax.grad(compute_error)(tree.unflatten([a[0] for a in arrays]), *batch)
            )
            updated = [
                apply_update_rule(*parameter_state, g, step)
                for parameter_state, g in zip(arrays, gradient, strict=True)
            ]
            return (updated, step + 1), None

        def train_epoch(state, key):
            if not case.batch_size:
                return apply_update(state, (x, t))
            order = jax.random.permutation(key, pattern_count).reshape(-1, case.batch_size)
            return jax.lax.scan(
                lambda state, rows: apply_update(state, (x[rows], t[rows])), state, order
            )

        second = 0.1 if case.optimizer == "rprop" else 0
        state = [(w, 0 * w, 0 * w + second) for w in leaves], jnp.ones((), case.dtype)
        (arrays, _), _ = jax.lax.scan(train_epoch, state, jax.random.split(key, epochs))
        return ravel_pytree([parameter_state[0] for parameter_state in arrays])[0]

    population_arrays = weights, jax.random.split(jax.random.PRNGKey(0), network_count)
    axes = 0, 0, None, None
    if network_count == 1:
        population_arrays, job = jax.tree.map(lambda a: a[0], population_arrays), jax.jit(train)
    else:
        population_arrays = jax.tree.map(
            lambda a: a.reshape(devices, -1, *a.shape[1:]), population_arrays
        )
        job = jax.pmap(jax.vmap(train, axes), in_axes=axes)
    arguments = *population_arrays, compute_features(data["x"]), data["t"]
    compiled = job.lower(*arguments).compile()
    return lambda: np.asarray(compiled(*arguments))


def prepare_conjugate_gradient(case, size, directory):
    """Use SciPy's conjugate gradient, for the same number of steps, on JAX's compiled gradient."""
    import jax
    from jax.flatten_util import ravel_pytree
    from scipy.optimize import minimize

    _, network_count, epochs = getattr(case, size)
    weights, _, compute_error = create_jax_network(case, network_count)
    initial_weights = [
        ravel_pytree(jax.tree.map(lambda a, n=n: a[n], weights)) for n in range(network_count)
    ]
    data = [jax.numpy.asarray(np.load(directory / "data.npz")[name]) for name in "xt"]

    def compute_objective(flat, x, t):
        layers = initial_weights[0][1](flat)
        return compute_error(layers, x, t) + GAMMA * sum((w * w).sum() for w, _ in layers)

    compiled = (
        jax.jit(jax.value_and_grad(compute_objective)).lower(initial_weights[0][0], *data).compile()
    )

    def compute_value_and_gradient(flat):
        return tuple(map(np.asarray, compiled(flat, *data)))

    options = {"maxiter": epochs, "gtol": 0}
    return lambda: [
        minimize(compute_value_and_gradient, w, jac=True, method="CG", options=options)
        for w, _ in initial_weights
    ]


def create_classifier(case, size, **options):
    from sklearn.neural_network import MLPClassifier

    fixed = {"solver": case.optimizer, "max_iter": max(1, getattr(case, size)[2]), "tol": 0}
    return MLPClassifier(case.hidden[0]["size"], "tanh", **{"alpha": 2 * GAMMA} | fixed | options)


def prepare_lbfgs(case, size, directory, **options):
    data, network_count = np.load(directory / "data.npz"), getattr(case, size)[1]
    models = [
        create_classifier(case, size, random_state=n, **options) for n in range(network_count)
    ]
    return lambda: [model.fit(data["x"], data["t"][:, 0]) for model in models]


def prepare_early_stopping(case, size, directory):
    return prepare_lbfgs(
        case, size, directory, early_stopping=True, n_iter_no_change=PATIENCE, alpha=0
    )


def create_table_pipeline(case, size, directory):
    import pandas as pd
    from sklearn.compose import make_column_transformer
    from sklearn.pipeline import Pipeline
    from sklearn.preprocessing import OneHotEncoder, StandardScaler

    def read_table():
        frame = pd.read_csv(directory / "data.csv")
        return frame.drop(columns="label"), frame["label"]

    columns = make_column_transformer((OneHotEncoder(), ["colour"]), remainder=StandardScaler())
    return read_table, Pipeline(
        [("columns", columns), ("net", create_classifier(case, size, random_state=0))]
    )


def prepare_grid_search(case, size, directory):
    from sklearn.model_selection import GridSearchCV

    read_table, pipeline = create_table_pipeline(case, size, directory)
    grid = {"net__alpha": [2 * gamma for gamma in GAMMAS]}
    return lambda: GridSearchCV(pipeline, grid, scoring="neg_log_loss", n_jobs=2).fit(*read_table())


def prepare_loading(case, size, directory):
    read_table, pipeline = create_table_pipeline(case, size, directory)
    return lambda: pipeline["columns"].fit_transform(read_table()[0])


def prepare_predicting(case, size, directory):
    """The first call saves a model, as `nnlab train` has; the timed one loads it."""
    import pandas as pd

    read_table, pipeline = create_table_pipeline(case, size, directory)
    if not (directory / "model.pickle").exists():
        (directory / "model.pickle").write_bytes(pickle.dumps(pipeline.fit(*read_table())))

    def predict():
        model = pickle.loads((directory / "model.pickle").read_bytes())
        frame = pd.DataFrame(model.predict_proba(read_table()[0]), columns=model.classes_)
        frame.assign(prediction=frame.idxmax(axis=1)).to_csv(directory / "predictions.csv")

    return predict


# Each function does the untimed setup, and returns the callable to time.
PEERS = {
    "jax": prepare_jax,
    "conjugate_gradient": prepare_conjugate_gradient,
    "lbfgs": prepare_lbfgs,
    "early_stopping": prepare_early_stopping,
    "grid_search": prepare_grid_search,
    "loading": prepare_loading,
    "predicting": prepare_predicting,
}

if __name__ == "__main__":
    warnings.simplefilter("ignore")
    name, size, directory = sys.argv[1:]
    job = PEERS[CASES[name].peer](CASES[name], size, Path(directory))
    start = time.perf_counter()
    job()
    print(time.perf_counter() - start)
