"""Applying the optimizer's elementwise rule to gradients."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple

from nnlab.engine.backends.compiled.codegen.context import FunctionContext, define_function
from nnlab.engine.backends.compiled.layer_layout import LayerLayout
from nnlab.engine.backends.compiled.signature import KernelFlags
from nnlab.engine.backends.compiled.simd.control_flow import INT64, POINTER, Index, to_ir_value
from nnlab.engine.backends.compiled.simd.tracing import TracedVector, VectorPointer
from nnlab.engine.update_rule import apply_update, penalize_gradient


class ParameterGroup(NamedTuple):
    """Parameters that are updated alike.

    Attributes:
        is_decayed: Whether γ and ε act on them.
        share_count_name: The scalar that divides their gradient, if they are shared.
    """

    is_decayed: bool
    share_count_name: str | None


def get_parameter_group(layer: LayerLayout, *, is_bias: bool = False) -> ParameterGroup:
    return ParameterGroup(
        is_decayed=layer.spec.is_decayed and not is_bias,
        share_count_name=f"share_count.{layer.index}" if layer.spec.window else None,
    )


def emit_scalar_update(context: FunctionContext, update_index: Index) -> None:
    """Emit what the optimizer does once for each update, not for each weight."""
    rule = context.layout.signature.rule
    assert rule
    if context.spec.has_schedule:
        factor = (context.load_pointer("schedule_factors") + update_index).load_element()
        factors = TracedVector(context.builder, [context.builder.broadcast_scalar(factor)], 1)
        context.get_scalar("schedule_factor").store_slot(factors)
    scalars = {name: context.get_scalar(name).load_broadcast() for name in rule.scalar_state_keys}
    state = dict(scalars)
    rule.update_step_scalars(state)
    for name, value in state.items():
        if value is not scalars[name]:
            context.get_scalar(name).store_slot(value)


class InlineUpdater:
    """Emits the update of vectors of weights. Create it outside the loop: it loads the scalars."""

    def __init__(self, context: FunctionContext, group: ParameterGroup) -> None:
        rule = context.layout.signature.rule
        assert rule
        self.context = context
        self.rule = rule
        self.scalars = {name: self._load_scalar(name) for name in rule.scalar_state_keys}
        self.schedule_factor = None
        if context.spec.has_schedule:
            self.schedule_factor = self._load_scalar("schedule_factor")
        self.penalty = self.decay_factor = None
        if group.is_decayed:
            self.penalty = self._load_scalar("penalty")
            self.decay_factor = 1 - self._apply_schedule(self._load_scalar("epsilon"))
        self.gradient_scale = None
        if group.share_count_name:
            self.gradient_scale = 1 / self._load_scalar(group.share_count_name)

    def _load_scalar(self, name: str) -> TracedVector:
        return self.context.get_scalar(name).load_broadcast()

    def _apply_schedule(self, value: TracedVector) -> TracedVector:
        return value if self.schedule_factor is None else self.schedule_factor * value

    def emit_update(self, weights_pointer: VectorPointer, gradient: TracedVector) -> TracedVector:
        """Update the weights at `weights_pointer` and their state, and return the new weights."""
        layout = self.context.layout
        pointers = {
            name: weights_pointer + index * layout.array_stride
            for index, name in enumerate(layout.signature.array_names)
            if name != "gradient"
        }
        state = {name: pointer.load(gradient.unit_count) for name, pointer in pointers.items()}
        state |= self.scalars
        weights = state["weights"]
        gradient = penalize_gradient(gradient, weights, self.penalty, state.get("prune_mask"))
        if self.gradient_scale is not None:
            gradient *= self.gradient_scale
        update = self._apply_schedule(self.rule.compute_update(state, gradient))
        state["weights"] = apply_update(weights, update, self.decay_factor)
        for name in ("weights", *self.rule.weight_state_keys):
            pointers[name].store(state[name])
        return state["weights"]


def emit_with_updater(
    context: FunctionContext, group: ParameterGroup, emit_body: Callable[[InlineUpdater], None]
) -> None:
    """Call `emit_body` under a branch for updates with decay, and one for cheaper ones without."""
    if not group.is_decayed:
        emit_body(InlineUpdater(context, group))
        return
    with context.builder.if_else(context.has_flag(KernelFlags.DECAY)) as (decayed, undecayed):
        with decayed:
            emit_body(InlineUpdater(context, group))
        with undecayed:
            emit_body(InlineUpdater(context, group._replace(is_decayed=False)))


class GradientRange:
    """Receives a block's gradient of consecutive parameters. See `open_gradient_range`."""

    def __init__(self, context: FunctionContext, destination: VectorPointer) -> None:
        self.context = context
        self.destination = destination

    def add_block_sums(self, offsets: Sequence[Index], sums: list[TracedVector]) -> None:
        """Add `sums` to the earlier blocks' gradient, at `offsets` from the start of the range."""
        builder = self.context.builder
        pointers = [self.destination + offset for offset in offsets]
        sums = list(sums)
        is_later_block = builder.compare(self.context.load_argument("is_first_block"), "==", 0)
        with builder.if_then(is_later_block, carry=sums):
            for index, pointer in enumerate(pointers):
                sums[index] += pointer.load(sums[index].unit_count)
        for pointer, total in zip(pointers, sums, strict=True):
            pointer.store(total)


@contextmanager
def open_gradient_range(
    context: FunctionContext, group: ParameterGroup, offset: Index, slot_count: int
) -> Iterator[GradientRange]:
    """Collect the gradient of `slot_count` parameters, and update them if their batch is complete.

    If a batch is a single block, its gradient passes through the stack. The gradient array is then
    never touched, and takes no space in the cache.
    """
    builder = context.builder
    destination = context.get_array("gradient") + offset
    if context.layout.signature.rule is None or context.spec.is_sharded:
        yield GradientRange(context, destination)
        return

    applies_update = context.is_nonzero("applies_update")
    is_single_block = builder.instructions.and_(
        applies_update, context.is_nonzero("is_first_block")
    )
    buffer = builder.allocate_stack(builder.vector_type, slot_count // builder.units_per_vector)
    address = builder.instructions.select(is_single_block, buffer, destination.value)
    yield GradientRange(context, destination.with_address(address))
    with builder.if_then(applies_update):
        emit_update_call(context, group, offset, destination.with_address(address), slot_count)


def emit_update_call(
    context: FunctionContext,
    group: ParameterGroup,
    offset: Index,
    gradient: VectorPointer,
    slot_count: Index,
) -> None:
    """Update the `slot_count` parameters from `offset`, given the address of their gradient."""
    weights = context.get_array("weights") + offset
    function_name = _define_update_function(context, group)
    context.call_function(function_name, weights.value, gradient.value, to_ir_value(slot_count))


def _define_update_function(caller: FunctionContext, group: ParameterGroup) -> str:
    """Define `update(weights, gradient, slot_count)` once for each group, and return its name."""
    name = "update." + ".".join(map(str, group))
    module = caller.builder.function.module
    if name not in module.globals:
        with define_function(module, caller.layout, name, POINTER, POINTER, INT64) as context:
            builder = context.builder
            weights, gradient = (VectorPointer(builder, each) for each in context.parameters[:2])
            slot_count = builder.wrap_integer(context.parameters[2])
            updater = InlineUpdater(context, group)
            with builder.for_range(0, slot_count, builder.units_per_vector) as offset:
                updater.emit_update(
                    weights + offset, (gradient + offset).load(builder.units_per_vector)
                )
    return name
