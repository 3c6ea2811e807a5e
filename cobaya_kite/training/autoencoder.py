"""The auto-encoder in Keras, with the joint loss of the Cosmic Kite paper (eqs. 1 to 3).

This is the only module that imports Keras. It takes NumPy networks and returns them trained.
"""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import keras
import numpy as np
from keras import ops
from tqdm import tqdm

from cobaya_kite.emulator.network import LEAK, REACH, Dense, Network, Polynomial

BATCH_SIZE = 256
LEARNING_RATE = 1e-4
LOSS_WEIGHTS = {"latent": 1.0, "spectrum": 100.0}


@dataclass(frozen=True)
class Examples:
    """The encoder's input, and the targets of the encoder and of the decoder, a row each."""

    inputs: np.ndarray
    latent: np.ndarray
    outputs: np.ndarray
    weights: np.ndarray

    def for_keras(self) -> tuple:
        return self.inputs, (self.latent, self.outputs), (self.weights, self.weights)


class Chebyshev(keras.layers.Layer):
    """`Polynomial` as a fixed layer."""

    def __init__(self, polynomial: Polynomial) -> None:
        super().__init__(dtype="float64")
        self.numpy_layer = polynomial

    def call(self, x: Any) -> Any:
        degrees, stages = self.numpy_layer.plan
        angles = ops.arccos(ops.clip(x / REACH, -0.9999, 0.9999))
        table = ops.cos(ops.matmul(angles, degrees.T.astype(float)))
        for left, right in stages:
            table = ops.take(table, left, axis=1) * ops.take(table, right, axis=1)
        return table

    def export(self) -> Polynomial:
        return self.numpy_layer


class Affine(keras.layers.Layer):
    """`Dense`, trained as a change from its start.

    With a `metric`, the change to the weights is metric @ kernel. That lets Adam work on a
    start that is already good to 1e-5, in features that are far from orthogonal.
    """

    def __init__(self, start: Dense, metric: np.ndarray | None) -> None:
        super().__init__(dtype="float32" if metric is None else "float64")
        self.start, self.metric = start, metric
        self.kernel = self.add_weight(start.weights.T.shape, "zeros")
        self.bias = self.add_weight(start.bias.shape, "zeros", trainable=metric is None)

    def _current(self) -> tuple[Any, Any]:
        change = self.kernel if self.metric is None else ops.matmul(self.metric, self.kernel)
        return change + self.start.weights.T.astype(self.dtype), self.bias + self.start.bias.astype(
            self.dtype
        )

    def call(self, x: Any) -> Any:
        weights, bias = self._current()
        y = ops.matmul(x, weights) + bias
        return ops.leaky_relu(y, LEAK) if self.start.leaky else y

    def export(self) -> Dense:
        weights, bias = (ops.convert_to_numpy(v).astype(np.float32) for v in self._current())
        return Dense(np.ascontiguousarray(weights.T), bias, self.start.leaky)


class _Progress(keras.callbacks.Callback):
    """Shows the epochs, and keeps the weights of least validation loss, the start included."""

    def __init__(self, bar: tqdm, start_loss: float, start_weights: list) -> None:
        super().__init__()
        self.bar, self.least, self.best = bar, start_loss, start_weights

    def on_epoch_end(self, epoch: int, logs: Any = None) -> None:
        if logs["val_loss"] < self.least:
            self.least, self.best = logs["val_loss"], self.model.get_weights()
        self.bar.update()


def train_jointly(
    encoder: Network,
    decoder: Network,
    training: Examples,
    validation: Examples,
    epochs: int,
    seed: int,
    metrics: Sequence[np.ndarray | None] = (None, None),
) -> tuple[Network, Network, dict[str, np.ndarray]]:
    """Both networks trained together, and the losses by epoch from epoch 0, the start."""
    keras.utils.set_random_seed(seed)
    # Each fit traces a new model, which TensorFlow takes for a mistake.
    logging.getLogger("tensorflow").setLevel(logging.ERROR)
    halves = [
        [
            Chebyshev(layer) if isinstance(layer, Polynomial) else Affine(layer, metric)
            for layer in network.layers
        ]
        for network, metric in zip((encoder, decoder), metrics, strict=True)
    ]
    dtype = halves[0][0].dtype
    value = source = keras.Input(training.inputs.shape[1:], dtype=dtype)
    outputs = []
    for name, layers in zip(LOSS_WEIGHTS, halves, strict=True):
        for layer in layers:
            value = layer(value)
        value = keras.layers.Identity(name=name, dtype=dtype)(value)
        outputs.append(value)
    model = keras.Model(source, tuple(outputs))
    model.compile(
        keras.optimizers.Adam(LEARNING_RATE, epsilon=1e-7 if dtype == "float32" else 1e-20),
        tuple(keras.losses.MeanSquaredError(dtype=dtype) for _ in outputs),
        loss_weights=tuple(LOSS_WEIGHTS.values()),
    )
    start: dict[str, float] = {}
    for prefix, examples in (("", training), ("val_", validation)):
        x, y, weights = examples.for_keras()
        losses = model.evaluate(x, y, BATCH_SIZE, 0, weights, return_dict=True)
        start |= {prefix + name: loss for name, loss in losses.items()}
    with tqdm(total=epochs, desc="Auto-encoder", unit="epoch", disable=None) as bar:
        progress = _Progress(bar, start["val_loss"], model.get_weights())
        x, y, weights = training.for_keras()
        history = model.fit(
            x,
            y,
            BATCH_SIZE,
            epochs,
            0,
            [progress],
            validation_data=validation.for_keras(),
            sample_weight=weights,
        ).history
    model.set_weights(progress.best)
    encoder, decoder = (Network(*(layer.export() for layer in layers)) for layers in halves)
    return encoder, decoder, {name: np.array([start[name], *history[name]]) for name in start}
