"""Pooling over the positions of a convolution.

Inputs are (networks, units, *grid, patterns). Block pooling keeps the axes of the grid, and global
pooling removes them. Each class also runs on dual numbers.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import reduce
from itertools import product
from operator import itemgetter
from typing import Any

import numpy as np

from nnlab.array_types import Array
from nnlab.engine.dual import TensorLike, apply_linear_map, get_primal


def list_tap_slices(grid: tuple[int, ...], window: int, stride: int) -> list[tuple[Any, ...]]:
    """Index each tap of a window, in row-major order, at every position of `grid`.

    The indices apply to arrays of shape (..., *spatial axes, patterns).
    """
    slices_by_axis = [
        [slice(tap, tap + (count - 1) * stride + 1, stride) for tap in range(window)]
        for count in grid
    ]
    return [(..., *slices, slice(None)) for slices in product(*slices_by_axis)]


class Pooling(ABC):
    """`valid_counts` is (sets, patterns): the positions of each sequence, or None for all."""

    @abstractmethod
    def forward(self, out: TensorLike, valid_counts: Array | None) -> TensorLike: ...

    @abstractmethod
    def backward(self, grad_pooled: Array, out: Array, valid_counts: Array | None) -> Array:
        """Return ∂E/∂out from the derivative with respect to the result of `forward`."""


@dataclass(frozen=True)
class BlockPooling(Pooling):
    """Pooling over disjoint blocks. Positions past the last whole block are dropped."""

    side: int

    def _list_members(self, out: TensorLike) -> list[tuple[Any, ...]]:
        block_counts = tuple(length // self.side for length in out.shape[2:-1])
        return list_tap_slices(block_counts, self.side, self.side)


class BlockMeanPooling(BlockPooling):
    def forward(self, out: TensorLike, valid_counts: Array | None) -> TensorLike:
        members = self._list_members(out)
        return apply_linear_map(
            lambda part: reduce(np.add, (part[member] for member in members)) / len(members), out
        )

    def backward(self, grad_pooled: Array, out: Array, valid_counts: Array | None) -> Array:
        members = self._list_members(out)
        grad_output = np.zeros(out.shape, grad_pooled.dtype)
        grad_member = grad_pooled / len(members)
        for member in members:
            grad_output[member] = grad_member
        return grad_output


class BlockMaxPooling(BlockPooling):
    """Among equal maxima, the first receives the gradient."""

    def forward(self, out: TensorLike, valid_counts: Array | None) -> TensorLike:
        values = [apply_linear_map(itemgetter(member), out) for member in self._list_members(out)]
        # On a tie, a dual number's maximum takes the slopes of its second argument.
        return reduce(lambda earlier, later: np.maximum(later, earlier), values)

    def backward(self, grad_pooled: Array, out: Array, valid_counts: Array | None) -> Array:
        *members, last_member = self._list_members(out)
        maximum = self.forward(out, valid_counts)
        grad_output = np.zeros(out.shape, grad_pooled.dtype)
        unassigned = np.array(grad_pooled, order="C")
        for member in members:
            grad_member = unassigned * (out[member] == maximum)
            grad_output[member] = grad_member
            unassigned -= grad_member
        grad_output[last_member] = unassigned
        return grad_output


class GlobalPooling(Pooling):
    """A weighted sum over all positions."""

    @abstractmethod
    def compute_weights(self, out: Array, valid_counts: Array | None) -> Array:
        """Map (networks, units, positions, patterns) outputs to weights that broadcast to them."""

    def forward(self, out: TensorLike, valid_counts: Array | None) -> TensorLike:
        weights = self.compute_weights(_merge_positions(get_primal(out)), valid_counts)
        return apply_linear_map(
            lambda part: np.einsum("...pb,...pb->...b", _merge_positions(part), weights), out
        )

    def backward(self, grad_pooled: Array, out: Array, valid_counts: Array | None) -> Array:
        weights = self.compute_weights(_merge_positions(out), valid_counts)
        return (grad_pooled[:, :, None] * weights).reshape(out.shape)


class GlobalMeanPooling(GlobalPooling):
    def compute_weights(self, out: Array, valid_counts: Array | None) -> Array:
        position_count, pattern_count = out.shape[2:]
        if valid_counts is None:
            return np.full((1, 1, position_count, pattern_count), 1 / position_count, out.dtype)
        is_valid = _find_valid_positions(position_count, valid_counts)
        return np.where(is_valid, 1 / valid_counts[:, None, None], 0).astype(out.dtype)


class GlobalMaxPooling(GlobalPooling):
    def compute_weights(self, out: Array, valid_counts: Array | None) -> Array:
        position_count = out.shape[2]
        if valid_counts is not None:
            out = np.where(_find_valid_positions(position_count, valid_counts), out, -np.inf)
        is_maximum = np.arange(position_count)[:, None] == out.argmax(2, keepdims=True)
        return is_maximum.astype(out.dtype)


def create_pooling(pool: str | int | None, block_function: str) -> Pooling | None:
    """Create global pooling if `pool` is "mean" or "max", or block pooling with that side."""
    if isinstance(pool, str):
        return {"mean": GlobalMeanPooling, "max": GlobalMaxPooling}[pool]()
    if pool is None:
        return None
    return {"mean": BlockMeanPooling, "max": BlockMaxPooling}[block_function](pool)


def _merge_positions(out: Array) -> Array:
    return out.reshape(*out.shape[:2], -1, out.shape[-1])


def _find_valid_positions(position_count: int, valid_counts: Array) -> Array:
    """Return a (sets, 1, positions, patterns) mask."""
    return np.arange(position_count)[:, None] < valid_counts[:, None, None]
