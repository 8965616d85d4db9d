"""Splitting a stage between the calling thread and helper threads.

The caller posts one task in each helper's mailbox, and runs its own. It then takes back every task
that has not been claimed, so it never waits for a thread that the system is not running. A helper
that is idle for `SPIN_LIMIT` iterations exits, and a caller that had to wait that long dismisses
its helpers. On a busy machine a kernel therefore soon runs on one thread, with the same results.
"""

from enum import IntEnum

from llvmlite import ir

from nnlab.engine.backends.compiled.codegen.context import FunctionContext
from nnlab.engine.backends.compiled.signature import MAILBOX_STRIDE
from nnlab.engine.backends.compiled.simd.control_flow import (
    INT32,
    INT64,
    VOID,
    Index,
    Integer,
    Pointer,
    to_ir_value,
)

# One to five milliseconds, depending on the processor.
SPIN_LIMIT = 100_000


class MailboxState(IntEnum):
    IDLE = 0
    POSTED = 1
    RUNNING = 2
    CLOSED = 3


class Mailbox:
    """The state of one helper thread, which it and the caller access atomically."""

    def __init__(self, context: FunctionContext, task_index: Index) -> None:
        self.builder = context.builder
        self.pointer: Pointer = context.load_pointer("mailboxes", INT64)
        self.pointer += task_index * MAILBOX_STRIDE

    def load_state(self) -> Integer:
        state = self.builder.instructions.load_atomic(self.pointer.value, "acquire", 8, typ=INT64)
        return self.builder.wrap_integer(state)

    def store_state(self, state: MailboxState) -> None:
        self.builder.instructions.atomic_rmw(
            "xchg", self.pointer.value, to_ir_value(state), "acq_rel"
        )

    def replace_state(self, expected: MailboxState, state: MailboxState) -> ir.Value:
        """Store `state` if the mailbox holds `expected`, and return whether it did."""
        instructions = self.builder.instructions
        result = instructions.cmpxchg(
            self.pointer.value, to_ir_value(expected), to_ir_value(state), "seq_cst"
        )
        return instructions.extract_value(result, 1)

    def wait_while(self, state: MailboxState, max_spin_count: int) -> Integer:
        """Spin while the mailbox holds `state`, and return the number of iterations."""
        builder = self.builder

        def is_waiting(spin_count: Integer) -> ir.Value:
            return builder.instructions.and_(
                builder.compare(self.load_state(), "==", state),
                builder.compare(spin_count, "<", max_spin_count),
            )

        with builder.while_loop(is_waiting) as spin_count:
            if builder.is_x86:
                builder.call_intrinsic("llvm.x86.sse2.pause", VOID)
            else:
                builder.call_intrinsic("llvm.aarch64.isb", VOID, INT32(15))
        return spin_count


def emit_parallel_stage(context: FunctionContext, stage_names: list[str], stage: int) -> None:
    """Run all tasks of stage function `stage_names[stage]`, and wait until they are done."""
    builder = context.builder
    task_count = context.load_argument("thread_count")

    def emit_task(task_index: Index) -> None:
        context.call_function(stage_names[stage], to_ir_value(task_index), task_count.value)

    context.store_argument("stage", stage)
    with builder.for_range(1, task_count) as task_index:
        Mailbox(context, task_index).store_state(MailboxState.POSTED)
    emit_task(0)

    spin_counts = [builder.create_integer(0)]
    with builder.for_range(1, task_count, carry=spin_counts) as task_index:
        mailbox = Mailbox(context, task_index)
        with builder.if_then(mailbox.replace_state(MailboxState.POSTED, MailboxState.IDLE)):
            emit_task(task_index)
        spin_counts[0] += mailbox.wait_while(MailboxState.RUNNING, max_spin_count=2**62)
    with builder.if_then(builder.compare(spin_counts[0], ">", SPIN_LIMIT)):
        emit_helper_dismissal(context)


def emit_helper_dismissal(context: FunctionContext) -> None:
    with context.builder.for_range(1, context.load_argument("thread_count")) as task_index:
        Mailbox(context, task_index).store_state(MailboxState.CLOSED)
    context.store_argument("thread_count", 1)


def emit_helper_loop(context: FunctionContext, stage_names: list[str], task_index: Integer) -> None:
    """Run the tasks posted to mailbox `task_index`, until it is closed or stays idle."""
    builder = context.builder
    mailbox = Mailbox(context, task_index)

    def is_active(iteration: Integer) -> ir.Value:
        spin_count = mailbox.wait_while(MailboxState.IDLE, SPIN_LIMIT)
        return builder.instructions.and_(
            builder.compare(spin_count, "<", SPIN_LIMIT),
            builder.compare(mailbox.load_state(), "!=", MailboxState.CLOSED),
        )

    with (
        builder.while_loop(is_active),
        builder.if_then(mailbox.replace_state(MailboxState.POSTED, MailboxState.RUNNING)),
    ):
        task_count = context.load_argument("thread_count")
        posted_stage = context.load_argument("stage")
        for stage, name in enumerate(stage_names):
            with builder.if_then(builder.compare(posted_stage, "==", stage)):
                context.call_function(name, task_index.value, task_count.value)
        mailbox.store_state(MailboxState.IDLE)
