"""The mutable state of training, as a struct of arrays.

Every array has the network on its leading axis. Checkpoints and workers exchange the flat form,
`StateArrays`, in which the arrays of the optimizer and of the backend have a prefix.
"""

from collections.abc import Iterator, Mapping, MutableMapping
from dataclasses import dataclass, field, fields
from typing import Any, Self

from nnlab.array_types import Array

type StateArrays = dict[str, Array]

# Fields of TrainerState that hold a dictionary of arrays. Each is also its prefix in the flat form.
_NAMESPACES = ("optimizer", "backend")

NOT_STARTED = -1  # the stage of a network before its first step


@dataclass(eq=False, slots=True, kw_only=True)
class TrainerState(MutableMapping[str, Array]):
    """Everything that changes while a tile of networks trains.

    Optimizers may also use it as a mapping. `state[name]` is the optimizer's array of that name
    or, if it has none, the field. The trainer only uses attributes, so an optimizer's keys cannot
    collide with the fields.
    """

    weights: Array  # (networks, weights)

    # Hyperparameters: (networks, 1), with the dtype of the weights.
    eta: Array
    alpha: Array
    gamma: Array
    mu: Array
    epsilon: Array

    # The following are (networks,).
    epoch: Array  # completed epochs
    evaluations: Array  # passes over the training set
    status: Array  # a `Status`
    restarts: Array
    stage: Array  # index of the current stage; NOT_STARTED before the first
    converged: Array  # set by an optimizer that can make no more progress
    completed_step: Array  # whether the last step completed an epoch
    initial_error: Array  # mean data error at the initial weights
    random_key: Array  # the key of the network's `RandomStreams`
    network_index: Array  # index in the tile, which selects the network's pattern set
    log_id: Array  # the network's identifier in the metrics log; negative if it is not logged
    next_log_epoch: Array

    # With early stopping or restarts: the best weights so far, their error and their epoch.
    best_weights: Array | None = None
    best_error: Array | None = None
    best_epoch: Array | None = None
    # With restarts: the objective at the previous check.
    last_restart_objective: Array | None = None
    # With pruning: (networks, weights), False where a weight has been pruned.
    prune_mask: Array | None = None

    # Dictionaries of arrays. Each optimizer and backend declares its keys in a TypedDict.
    optimizer: Any = field(default_factory=dict)
    backend: Any = field(default_factory=dict)

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Array]) -> Self:
        """Build a state that shares its arrays with the flat form."""
        values: dict[str, Any] = {namespace: {} for namespace in _NAMESPACES}
        for key, array in arrays.items():
            prefix, separator, name = key.partition(".")
            if separator:
                values[prefix][name] = array
            else:
                values[key] = array
        return cls(**values)

    def to_arrays(self) -> StateArrays:
        """Return the flat form, which shares its arrays with this state."""
        arrays = {
            name: array for name in _ARRAY_FIELDS if (array := getattr(self, name)) is not None
        }
        for namespace in _NAMESPACES:
            for name, array in getattr(self, namespace).items():
                arrays[f"{namespace}.{name}"] = array
        return arrays

    @property
    def network_count(self) -> int:
        return len(self.weights)

    def select_networks(self, index: Array) -> Self:
        """Copy the state of the networks that an integer or boolean index selects."""
        return self.from_arrays({key: array[index] for key, array in self.to_arrays().items()})

    def copy(self) -> Self:
        return self.from_arrays({key: array.copy() for key, array in self.to_arrays().items()})

    def restore(self, snapshot: Self) -> None:
        """Take over every array of `snapshot`, and drop any array added since it was copied."""
        for name in (*_ARRAY_FIELDS, *_NAMESPACES):
            setattr(self, name, getattr(snapshot, name))

    def __getitem__(self, name: str) -> Array:
        if name in self.optimizer:
            return self.optimizer[name]
        if name in _ARRAY_FIELDS and (array := getattr(self, name)) is not None:
            return array
        raise KeyError(name)

    def __setitem__(self, name: str, array: Array) -> None:
        if name in self.optimizer or name not in self:
            self.optimizer[name] = array
        else:
            setattr(self, name, array)

    def __iter__(self) -> Iterator[str]:
        present = (name for name in _ARRAY_FIELDS if getattr(self, name) is not None)
        return iter(dict.fromkeys([*present, *self.optimizer]))

    def __len__(self) -> int:
        return sum(1 for _ in self)

    def __delitem__(self, name: str) -> None:
        del self.optimizer[name]


_ARRAY_FIELDS = tuple(each.name for each in fields(TrainerState) if each.name not in _NAMESPACES)
