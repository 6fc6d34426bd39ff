"""Barriers for a whole block, and the named barriers at which some of its warps meet."""

from dataclasses import dataclass

import numpy as np

from warpwise.emulator.detectors import control_faults
from warpwise.emulator.instructions.decoder import (
    Decoder,
    NotDecodable,
    Reader,
    Step,
    Writer,
    decodes,
)
from warpwise.emulator.instructions.warp import sync_warp
from warpwise.emulator.machine.group import Group
from warpwise.emulator.machine.lanes import Lanes
from warpwise.emulator.ptx.syntax import Instruction
from warpwise.emulator.values import Registers, Value


@dataclass(eq=False)
class Barrier:
    instruction: Instruction
    read_name: Reader
    read_count: Reader | None  # how many threads meet; None for all of the block's
    waits: bool = True  # False for bar.arrive
    reduction: tuple[str, Reader, Writer] | None = None

    def is_named(self, registers: Registers) -> bool:
        name = self.read_name(registers)
        return not self.reduction and (self.read_count is not None or name.ndim > 0 or name != 0)

    def ready(self, group: Group) -> Lanes:
        registers, batch = group.frames[-1].registers, group.batch
        if not self.is_named(registers):
            return batch.barriers.complete_blocks(group.lanes, batch.live)
        count = self.read_count(registers) if self.read_count else None
        return batch.barriers.arrive(
            group.lanes, batch.live, self.read_name(registers), count, self.waits
        )

    def __call__(self, registers: Registers, group: Group) -> None:
        is_named = self.is_named(registers)
        if is_named:
            group.batch.barriers.leave(group.lanes)
        else:
            group.batch.races.sync_blocks(group.lanes)
        if observer := group.batch.observer:
            observer.barrier(group.site(self.instruction), group.lanes)
        if self.reduction:
            name, read, write = self.reduction
            write(registers, _reduce(name, group.lanes, read(registers)))


def _reduce(name: str, lanes: Lanes, predicate: Value) -> Value:
    count = lanes.where(predicate).per_block[:, None].astype(np.int32)
    return {"popc": count, "and": count == lanes.per_block[:, None], "or": count > 0}[name]


@decodes("bar", "barrier")
def _barrier(op: Decoder) -> Step:
    if op.has("warp"):
        return sync_warp(op)
    op.ignore("cta", "aligned")
    action = op.require("sync", "arrive", "red")
    if action == "red":
        if len(op.operands) != 3:  # with a count of threads
            raise NotDecodable
        name = op.require("popc", "and", "or")
        reduction = name, op.reader(op.operands[2], "pred"), op.writer(op.operands[0], op.type)
        return Barrier(op.instruction, op.reader(op.operands[1], "b32"), None, reduction=reduction)
    op.expect(1, 2)
    read_name, *read_count = (op.reader(operand, "b32") for operand in op.operands)
    return Barrier(op.instruction, read_name, next(iter(read_count), None), action == "sync")


@decodes("trap")
def _trap(op: Decoder) -> Step:
    def step(registers: Registers, group: Group) -> None:
        control_faults.trapped(group.batch.findings, group.site(op.instruction), group.lanes)

    return step
