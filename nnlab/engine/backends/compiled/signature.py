"""What a kernel is called with: one array of 64-bit arguments, each an integer or an address."""

from enum import IntFlag

from nnlab.engine.backends.compiled.spec import KernelSpec

KERNEL_SYMBOL = "nnlab_kernel"
HELPER_SYMBOL = "nnlab_helper"

# Each helper thread's mailbox is this many int64 from the last, so that they share no cache line.
MAILBOX_STRIDE = 16


class KernelFlags(IntFlag):
    OUTPUTS = 1  # return the outputs
    LOSS = 2  # return each pattern's error
    GRADIENT = 4  # sum the gradient
    UPDATE = 8  # apply the update rule after each batch
    DECAY = 16  # γ or ε is not zero


_CALL_ARGUMENTS = (
    "flags",
    "network_count",
    "epoch_count",
    "pattern_count",
    "batch_size",
    "set_stride",  # the rows between two networks' data; 0 if they share it
    "pattern_orders",  # int64 (epochs, networks, patterns); 0 if they are not shuffled
    "schedule_factors",  # (epochs, batches)
    "dropout_keys",  # uint64 (epochs, networks); 0 disables dropout
    "first_position",  # the index in the epoch of the first pattern, which selects dropout masks
    "weight_offsets",
    "workspace",
    "shared_workspace",  # the first shard's, which holds the weights and the optimizer's state
    "indices",
    "outputs",  # (network groups, patterns, outputs) slots
    "errors",  # (network groups, patterns) slots
    "thread_count",
    "mailboxes",
    "data.padded_features",  # of a transposed first layer: rows as long as those of its weights
    # The first layer's features in compressed sparse rows.
    "data.row_starts",
    "data.entry_inputs",
    "data.entry_values",
)
# Written by the kernel's outer loops, for the functions and threads that process a block.
_BLOCK_ARGUMENTS = (
    "stage",
    "first_network",
    "epoch",
    "batch_start",
    "batch_stop",
    "block_start",
    "block_length",
    "is_first_block",  # of its batch
    "applies_update",
)


class KernelSignature:
    """The names of a kernel's arguments and state.

    Attributes:
        rule: The update rule; None if the kernel only returns gradients.
        array_names: The arrays with a value for each weight.
        scalar_names: The arrays with a value for each network.
        updated_names: Those of both that an update changes.
    """

    def __init__(self, spec: KernelSpec) -> None:
        self.rule = spec.optimizer.elementwise if spec.optimizer else None
        self.array_names = ["weights", "gradient"]
        self.scalar_names = ["mu"]
        self.updated_names: list[str] = []
        if self.rule:
            self.array_names += self.rule.weight_state_keys
            self.scalar_names += ["penalty", "epsilon", *self.rule.scalar_state_keys]
            self.scalar_names += [
                f"share_count.{index}" for index, layer in enumerate(spec.layers) if layer.window
            ]
            self.updated_names += ["weights", *self.rule.weight_state_keys]
            self.updated_names += self.rule.scalar_state_keys
            if spec.has_schedule:
                self.scalar_names.append("schedule_factor")
            if spec.is_pruned:
                self.array_names.append("prune_mask")

    def get_argument_indices(self, field_names: list[str]) -> dict[str, int]:
        """Return each argument's index, for a record with these data fields.

        `read.NAME` and `write.NAME` are the addresses from which the kernel loads an array or
        scalar, and to which it stores it. Either may be 0.
        """
        state_names = [*self.array_names, *self.scalar_names]
        names = [
            *_CALL_ARGUMENTS,
            *(f"data.{name}" for name in field_names),
            *(f"read.{name}" for name in state_names),
            *(f"write.{name}" for name in state_names),
            *_BLOCK_ARGUMENTS,
        ]
        return {name: index for index, name in enumerate(names)}
