"""Loading a kernel and calling it. A call releases the GIL, and any thread may make one."""

import ctypes
import threading
from collections.abc import Mapping
from functools import cache, lru_cache
from math import prod
from typing import Any, NamedTuple

import numpy as np

from nnlab.array_types import Array
from nnlab.engine.backends.compiled import kernel_cache, target
from nnlab.engine.backends.compiled.memory_layout import MemoryLayout
from nnlab.engine.backends.compiled.signature import (
    HELPER_SYMBOL,
    KERNEL_SYMBOL,
    MAILBOX_STRIDE,
    KernelFlags,
)
from nnlab.engine.backends.compiled.sizes import CACHE_LINE_BYTES, divide_rounding_up
from nnlab.engine.backends.compiled.spec import SHARD_COUNT, KernelSpec

_KERNEL_TYPE = ctypes.CFUNCTYPE(None, ctypes.c_void_p)
_HELPER_TYPE = ctypes.CFUNCTYPE(None, ctypes.c_void_p, ctypes.c_int64)
# Kernels whose layout and workspace stay in memory.
_MAX_RECENT_KERNELS = 8


class KernelData(NamedTuple):
    """Patterns as a kernel reads them.

    Attributes:
        arrays: Contiguous arrays by argument name. A data field is (sets, patterns, width).
        set_count: 1 if all networks share the patterns, else the number of networks.
        pattern_count: The patterns in each set.
    """

    arrays: dict[str, Array]
    set_count: int
    pattern_count: int


class Epochs(NamedTuple):
    """The passes over the patterns that one call makes.

    Attributes:
        epoch_count: The number of passes.
        batch_size: The patterns in a batch; None is all of them.
        pattern_orders: (epochs, networks, patterns) row indices; None visits the rows in order.
        schedule_factors: (epochs, batches), if the kernel has a schedule.
        dropout_keys: (epochs, networks) random keys; None disables dropout.
        first_position: The index in the epoch of the first pattern, if these are only a part.
    """

    epoch_count: int = 1
    batch_size: int | None = None
    pattern_orders: Array | None = None
    schedule_factors: Array | None = None
    dropout_keys: Array | None = None
    first_position: int = 0


_SINGLE_PASS = Epochs()


class KernelResult(NamedTuple):
    outputs: Array  # (networks, outputs, patterns); empty without `KernelFlags.OUTPUTS`
    errors: Array  # (networks, patterns); empty without `KernelFlags.LOSS`


class Kernel:
    """A kernel's layout and entry points. It is compiled or loaded when it is first needed."""

    def __init__(self, spec: KernelSpec) -> None:
        self.spec = spec
        self.layout = MemoryLayout(spec)
        self._entry_point: Any = None
        self._helper_entry_point: Any = None
        self._thread_local = threading.local()

    def load(self) -> None:
        if self._entry_point:
            return
        with target.LLVM_LOCK:
            engine = _load_engine(self.spec)
            if self.spec.is_threaded:
                self._helper_entry_point = _HELPER_TYPE(engine.get_function_address(HELPER_SYMBOL))
            self._entry_point = _KERNEL_TYPE(engine.get_function_address(KERNEL_SYMBOL))

    def run(
        self,
        flags: KernelFlags,
        data: KernelData,
        *,
        read: Mapping[str, Array],
        write: Mapping[str, Array] | None = None,
        epochs: Epochs = _SINGLE_PASS,
        thread_count: int = 1,
    ) -> KernelResult:
        """Pass over the patterns with each network.

        Args:
            flags: What to compute.
            data: The patterns.
            read: The initial values of the signature's arrays, each (networks, weights), and of
                its scalars, each (networks, 1).
            write: The arrays that receive the final values.
            epochs: The number of passes, and their batches.
            thread_count: The threads that share the work, if the kernel is threaded.
        """
        self.load()
        spec, pattern_count = self.spec, data.pattern_count
        network_count = len(read["weights"])
        write = write or {}
        self._check_arguments(data, [*read.items(), *write.items()], network_count)

        group_count = divide_rounding_up(network_count, spec.network_count)
        output_count = spec.layers[-1].size
        output_rows = pattern_count if KernelFlags.OUTPUTS in flags else 0
        error_rows = pattern_count if KernelFlags.LOSS in flags else 0
        outputs = np.empty((group_count, output_rows, output_count, spec.network_count), spec.dtype)
        errors = np.empty((group_count, error_rows, spec.network_count), spec.dtype)

        arrays = {"outputs": outputs, "errors": errors, **data.arrays}
        arrays |= {f"read.{name}": array for name, array in read.items()}
        arrays |= {f"write.{name}": array for name, array in write.items()}
        batch_size = epochs.batch_size or pattern_count
        for name, dtype, shape in (
            ("pattern_orders", "int64", (network_count, pattern_count)),
            ("schedule_factors", spec.dtype, (divide_rounding_up(pattern_count, batch_size),)),
            ("dropout_keys", "uint64", (network_count,)),
        ):
            if (array := getattr(epochs, name)) is not None:
                assert array.shape == (epochs.epoch_count, *shape), name
                arrays[name] = np.ascontiguousarray(array, dtype)
        assert KernelFlags.UPDATE not in flags or spec.has_schedule == (
            "schedule_factors" in arrays
        )
        integers = {
            "flags": flags,
            "network_count": network_count,
            "epoch_count": epochs.epoch_count,
            "pattern_count": pattern_count,
            "batch_size": batch_size,
            "first_position": epochs.first_position,
            "set_stride": pattern_count if data.set_count > 1 else 0,
            "thread_count": min(thread_count, SHARD_COUNT) if spec.is_threaded else 1,
        }
        self._call(integers, arrays)

        lane_total = group_count * spec.network_count
        lane_outputs = outputs.transpose(0, 3, 2, 1).reshape(lane_total, output_count, output_rows)
        lane_errors = errors.swapaxes(1, 2).reshape(lane_total, error_rows)
        return KernelResult(lane_outputs[:network_count], lane_errors[:network_count])

    def _check_arguments(
        self, data: KernelData, state: list[tuple[str, Array]], network_count: int
    ) -> None:
        """A kernel sees only addresses, so a wrong array would corrupt memory."""
        layout = self.layout
        assert data.set_count in (1, network_count) and data.pattern_count > 0
        for name, array in state:
            width = len(layout.weight_offsets) if name in layout.signature.array_names else 1
            assert array.shape == (network_count, width), name
            assert array.flags.c_contiguous and array.dtype == self.spec.dtype, name
        for name, field in layout.record.fields.items():
            array = data.arrays[f"data.{name}"]
            assert array.shape == (data.set_count, data.pattern_count, field.width), name
            assert array.flags.c_contiguous and array.dtype == self.spec.dtype, name

    def _call(self, integers: dict[str, int], arrays: dict[str, Array]) -> None:
        thread_count = integers["thread_count"]
        memories = self._get_thread_memories()
        arrays = arrays | {
            "weight_offsets": self.layout.weight_offsets,
            "shared_workspace": memories[0]["workspace"],
        }
        if thread_count > 1:
            arrays["mailboxes"] = np.zeros((thread_count + 1) * MAILBOX_STRIDE, np.int64)
        # The kernel's own arguments come first, and then a copy for each shard.
        copies = [memories[0], *memories] if self.spec.is_sharded else memories
        indices, stride = self.layout.argument_indices, self.layout.argument_stride
        arguments = (ctypes.c_int64 * (len(copies) * stride))()
        for copy_index, memory in enumerate(copies):
            addresses = {name: array.ctypes.data for name, array in (arrays | memory).items()}
            for name, value in (integers | addresses).items():
                arguments[copy_index * stride + indices[name]] = value

        # A helper references the arrays, so that they outlive it even after a KeyboardInterrupt.
        def run_helper(task_index: int, *referenced_arrays: Any) -> None:
            self._helper_entry_point(arguments, task_index)

        helpers = [
            threading.Thread(target=run_helper, args=(task_index, arrays, memories))
            for task_index in range(1, thread_count)
        ]
        for helper in helpers:
            helper.start()
        self._entry_point(arguments)
        for helper in helpers:
            helper.join()

    def _get_thread_memories(self) -> list[dict[str, Array]]:
        """Return the calling thread's own workspace and index array, for each shard."""
        if not hasattr(self._thread_local, "memories"):
            byte_count = self.layout.slot_count * self.spec.slot_bytes
            self._thread_local.memories = [
                {
                    "workspace": create_aligned_zeros((byte_count,), "uint8"),
                    "indices": self.layout.create_index_array(),
                }
                for _ in range(SHARD_COUNT if self.spec.is_sharded else 1)
            ]
        return list(self._thread_local.memories)


def create_aligned_zeros(shape: tuple[int, ...], dtype: str) -> Array:
    """Return zeros that start at a cache line, so that no vector straddles two lines."""
    byte_count = prod(shape) * np.dtype(dtype).itemsize
    buffer = np.zeros(byte_count + CACHE_LINE_BYTES, np.uint8)
    start = -buffer.ctypes.data % CACHE_LINE_BYTES
    return buffer[start : start + byte_count].view(dtype).reshape(shape)


@lru_cache(_MAX_RECENT_KERNELS)
def get_kernel(spec: KernelSpec) -> Kernel:
    return Kernel(spec)


@cache
def _load_engine(spec: KernelSpec) -> Any:
    object_code = kernel_cache.read_object_code(spec)
    if object_code is None:
        from llvmlite import binding

        from nnlab.engine.backends.compiled.codegen.kernel import build_kernel_module

        module = build_kernel_module(get_kernel(spec).layout, binding.get_process_triple())
        object_code = target.compile_module(module)
        kernel_cache.write_object_code(spec, object_code)
    return target.load_object_code(object_code)
