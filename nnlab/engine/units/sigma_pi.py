"""The sigma-pi unit: Σ w Π x + b."""

from collections.abc import Sequence
from functools import cached_property, reduce
from itertools import chain, combinations, groupby
from math import comb, prod
from operator import add, mul

import numpy as np

from nnlab import limits
from nnlab.array_types import Array
from nnlab.engine.dual import TensorLike, apply_linear_map
from nnlab.engine.units.summing import Sum
from nnlab.errors import InputError


class SigmaPi(Sum):
    """A summing unit whose features are products of inputs.

    Args:
        orders: The numbers of factors. Every combination of so many distinct inputs is a term.
        terms: The input indices of each term. If given, it overrides `orders`.
    """

    options = ("orders", "terms")

    def __init__(
        self,
        input_shape: tuple[int, ...],
        size: int,
        orders: Sequence[int] = (1, 2),
        terms: Sequence[Sequence[int]] | None = None,
    ) -> None:
        super().__init__(input_shape, size)
        self.input_count = prod(input_shape)
        self.orders = orders
        self.terms = terms
        for term in terms or ():
            if not term or min(term) < 0 or max(term) >= self.input_count:
                raise InputError(
                    f"each of `terms` must list input indices in [0, {self.input_count - 1}]; "
                    f"got {list(term)}"
                )
        term_count = len(terms) if terms else sum(comb(self.input_count, k) for k in orders)
        if term_count == 0:
            raise InputError(
                f"`orders` must include an order of at most {self.input_count}, the number of "
                f"inputs; got {list(orders)}"
            )
        if term_count > limits.MAX_TERMS:
            raise InputError(
                f"{self.input_count:,} inputs give about 10^{len(str(term_count)) - 1} terms, "
                f"which would not fit in memory (the limit is {limits.MAX_TERMS:,}). Lower "
                "`orders`, list `terms`, or put a small layer first"
            )
        self.weight_shape = (term_count,)

    @cached_property
    def groups(self) -> list[Array]:
        """The input indices of the terms: a (terms, order) array for each run of equal order."""
        if self.terms:
            return [np.array(list(run)) for _, run in groupby(self.terms, len)]
        indices = range(self.input_count)
        return [
            np.fromiter(chain.from_iterable(combinations(indices, order)), int).reshape(-1, order)
            for order in self.orders
            if order <= self.input_count
        ]

    def features(self, x: TensorLike) -> TensorLike:
        products = [reduce(mul, _gather_factors(x, group)) for group in self.groups]
        return apply_linear_map(lambda *parts: np.concatenate(parts, axis=1), *products)

    def features_back(self, x: TensorLike, delta: TensorLike) -> TensorLike:
        contributions = []
        start = 0
        for group in self.groups:
            group_delta = _select_features(delta, slice(start, start + len(group)))
            factors = _gather_factors(x, group)
            for index, input_indices in enumerate(group.T):
                other_factors = factors[:index] + factors[index + 1 :]
                grad_factor = reduce(mul, other_factors, group_delta)
                contributions.append(self._sum_by_input(grad_factor, input_indices))
            start += len(group)
        return reduce(add, contributions)

    def _sum_by_input(self, grad_factor: TensorLike, input_indices: Array) -> TensorLike:
        """Scatter-add a (networks, terms, patterns) signal to (networks, inputs, patterns)."""
        order = np.argsort(input_indices, kind="stable")
        unique_indices, starts = np.unique(input_indices[order], return_index=True)

        def scatter_add(part: Array) -> Array:
            total = np.zeros((len(part), self.input_count, part.shape[2]), part.dtype)
            total[:, unique_indices] = np.add.reduceat(part[:, order], starts, axis=1)
            return total

        return apply_linear_map(scatter_add, grad_factor)


def _gather_factors(x: TensorLike, group: Array) -> list[TensorLike]:
    return [_select_features(x, input_indices) for input_indices in group.T]


def _select_features(signal: TensorLike, index: Array | slice) -> TensorLike:
    return apply_linear_map(lambda part: part[:, index], signal)
