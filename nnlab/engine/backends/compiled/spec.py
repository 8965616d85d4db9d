"""Everything that a kernel's machine code depends on, as hashable records."""

from dataclasses import dataclass
from typing import Literal, NamedTuple

from nnlab.engine.optimizers import Optimizer

# The parts of a batch in a sharded kernel, and the most threads that any kernel uses.
SHARD_COUNT = 2

type LayerKind = Literal["sum", "product", "radial", "embedding"]


class Processor(NamedTuple):
    vector_bytes: int
    register_count: int


class WindowSpec(NamedTuple):
    """The geometry of a convolution or time-delay layer.

    Attributes:
        extent: The input's length along each spatial axis, without padding.
        channel_count: The input's channels.
        size: The window's length along each axis.
        stride: The distance between windows.
        padding: The zeros before and after the input, along each axis.
        pool_size: The side of a pooling region; None pools over all positions.
        pool_kind: How a pooling region is reduced.
    """

    extent: tuple[int, ...]
    channel_count: int
    size: int
    stride: int = 1
    padding: int = 0
    pool_size: int | None = 1
    pool_kind: Literal["mean", "max"] = "mean"


class LayerSpec(NamedTuple):
    """One layer. Sigma-pi units are summing units whose features are computed beforehand.

    Attributes:
        kind: The unit's formula.
        fan_in: The weights of one unit, without its bias.
        size: The number of units.
        activation: A built-in activation's name.
        is_direct: Whether it also receives the previous layer's inputs.
        window: The geometry, if the weights are shared between positions.
        has_magnitudes: For product units, whether ln |x| can differ from 0.
        is_decayed: Whether γ and ε act on the weights.
        has_bias: Whether the biases are trained.
        dropout: The probability with which training zeroes an output.
        dimension: For an embedding, the functions of each numeric input.
    """

    kind: LayerKind
    fan_in: int
    size: int
    activation: str = "linear"
    is_direct: bool = False
    window: WindowSpec | None = None
    has_magnitudes: bool = False
    is_decayed: bool = True
    has_bias: bool = True
    dropout: float = 0.0
    dimension: int = 1


@dataclass(frozen=True, kw_only=True)
class KernelSpec:
    """A kernel. Its `repr` is part of the key in the kernel cache.

    Attributes:
        dtype: "float32" or "float64".
        processor: The target's vector registers.
        layers: The network.
        input_count: The network's inputs.
        error: A built-in error function's name.
        optimizer: The optimizer whose elementwise rule the kernel applies; None if it only
            returns gradients.
        batch_size: The patterns in an update; None if that is all of them.
        direction_count: The tangents of each pattern, in slope training.
        is_pruned: Whether a mask selects the weights that are trained.
        has_schedule: Whether each update is scaled by a factor.
        has_pattern_weights: Whether each pattern's gradient is scaled by a factor.
        vectorize_networks: Whether a vector's lanes hold networks instead of units.
        is_sparse: Whether the first layer visits only the nonzero inputs.
        is_threaded: Whether one network's work can be split between threads.
    """

    dtype: str
    processor: Processor
    layers: tuple[LayerSpec, ...]
    input_count: int
    error: str = "squared"
    optimizer: Optimizer | None = None
    batch_size: int | None = None
    direction_count: int = 0
    is_pruned: bool = False
    has_schedule: bool = False
    has_pattern_weights: bool = False
    vectorize_networks: bool = False
    is_sparse: bool = False
    is_threaded: bool = False

    @property
    def item_bytes(self) -> int:
        return 4 if self.dtype == "float32" else 8

    @property
    def lane_count(self) -> int:
        return self.processor.vector_bytes // self.item_bytes

    @property
    def network_count(self) -> int:
        """The networks that are trained together, one in each lane."""
        return self.lane_count if self.vectorize_networks else 1

    @property
    def units_per_vector(self) -> int:
        return self.lane_count // self.network_count

    @property
    def slot_bytes(self) -> int:
        """The size of a slot: one number for each of `network_count` networks."""
        return self.item_bytes * self.network_count

    @property
    def records_per_pattern(self) -> int:
        """One for the values, and one for the slopes along each tangent."""
        return 1 + self.direction_count

    @property
    def is_sharded(self) -> bool:
        """Whether threads split a batch by patterns, instead of splitting each stage."""
        return self.is_threaded and not (self.is_sparse or self.is_online)

    @property
    def is_online(self) -> bool:
        """Whether the kernel updates the weights after every pattern."""
        return self.optimizer is not None and self.batch_size == 1
