"""Radial units: the three matrix products, with x − c in place of one factor.

The net input is ‖x − c‖². The delta is ∂E/∂out × out / σ², which makes each gradient a plain sum.
Subtracting first avoids the cancellation of ‖x‖² − 2 c·x + ‖c‖² far from the origin.
"""

import numpy as np

from nnlab.engine.backends.compiled.codegen.layers.blocked import BlockedLayer, CellPointers
from nnlab.engine.backends.compiled.codegen.matmul import TermFormula
from nnlab.engine.backends.compiled.simd.tracing import TracedVector, VectorPointer


class RadialLayer(BlockedLayer):
    def get_forward_term(self) -> TermFormula:
        return lambda x, center, row, column: np.square(x - center)  # type: ignore[return-value]

    def get_input_gradient_term(self, get_input: CellPointers) -> TermFormula:
        return lambda delta, center, row, column: (
            delta * (center - get_input(row, column).load(self.units_per_vector))
        )

    def get_weight_gradient_term(self, get_weight: CellPointers) -> TermFormula:
        return lambda x, delta, row, column: (
            delta * (x - get_weight(row, column).load(self.units_per_vector))
        )

    def compute_bias_term(self, record: VectorPointer, delta: TracedVector) -> TracedVector:
        """Return ∂E/∂log σ, from the squared distance that the activation saved."""
        return delta * (record + self.layer.signals.auxiliary_offset).load(delta.unit_count)
