"""Tensor-core instructions. A warp holds a matrix as 8x8 tiles, one register a tile.

In a tile of 16-bit elements, lane l has row l // 4, columns 2 * (l % 4) and the next. So a warp's
registers, read as halves, are the tile in row-major order. B is held transposed.
"""

from collections.abc import Callable, Sequence

import numpy as np

from warpwise.emulator.detectors import control_faults
from warpwise.emulator.instructions.decoder import Decoder, NotDecodable, Reader, Step, decodes
from warpwise.emulator.instructions.rounding import half_table, round_to
from warpwise.emulator.instructions.transfer import address_reader
from warpwise.emulator.instructions.warp import Collective
from warpwise.emulator.machine.group import Group
from warpwise.emulator.machine.regions import CARRIERS
from warpwise.emulator.machine.request import Operation
from warpwise.emulator.traffic import WARP
from warpwise.emulator.values import Value, expand

# The depths k of the m16n8 shapes, for each type of A and B.
_DEPTHS = {"f16": (8, 16), "bf16": (8, 16), "tf32": (4, 8)}
_REMEMBERED_FRAGMENTS = 32


def _whole_warp(
    op: Decoder, compute: Callable[..., Sequence[Value]], inputs: list[Reader], result: str
) -> Step:
    op.require("sync")
    op.require("aligned")

    def checked(group: Group, members: Value, *values: Value) -> Sequence[Value]:
        if not group.lanes.has_whole_warps:
            site = group.site(op.instruction)
            control_faults.partial_warp(group.batch.findings, site, group.lanes)
        return compute(group, *values)

    outputs = [op.writer(name, result) for name in op.items(0)]
    return Collective(op.instruction, checked, [op.reader("-1", "b32"), *inputs], outputs)


def _tiles(group: Group, registers: Sequence[Value], type_name: str) -> np.ndarray:
    """[register, warp, 8, columns] as float32."""
    bits = np.empty((len(registers), *group.lanes.table.shape), np.int32)
    for index, register in enumerate(registers):
        bits[index] = register
    if type_name == "tf32":
        return (bits & -0x2000).view(np.float32).reshape(len(registers), -1, 8, 4)
    return half_table(type_name).take(bits.view(np.uint16)).reshape(len(registers), -1, 8, 8)


def _matrix(group: Group, registers: Sequence[Value], type_name: str, is_a: bool) -> np.ndarray:
    """[warp, 16, k] for A, [warp, k, 8] for B. A fragment is used many times, so it is kept."""
    known, key = group.batch.fragments, (type_name, is_a, *map(id, registers))
    if key not in known:
        tiles = _tiles(group, registers, type_name)
        warps, columns = tiles.shape[1], tiles.shape[3]
        if is_a:
            matrix = tiles.reshape(-1, 2, warps, 8, columns).transpose(2, 1, 3, 0, 4)
            matrix = matrix.reshape(warps, 16, -1)
        else:
            matrix = np.ascontiguousarray(tiles.transpose(1, 0, 3, 2)).reshape(warps, -1, 8)
        if len(known) >= _REMEMBERED_FRAGMENTS:
            del known[next(iter(known))]
        known[key] = matrix, registers  # holding the registers keeps their ids from being reused
    return known[key][0]


@decodes("mma", types=("f32", "f16"))
def _multiply_accumulate(op: Decoder) -> Step:
    if len(op.types) != 4 or op.types[1] not in _DEPTHS or op.types[0] != op.type:
        raise NotDecodable
    element, total_type = op.types[1], op.type
    depth = int(op.require(*(f"m16n8k{k}" for k in _DEPTHS[element])).rpartition("k")[2])
    op.require("row")
    op.require("col")
    op.expect(4)
    op.flops = 2 * 16 * 8 * depth // WARP
    b_count = depth // (4 if element == "tf32" else 8)
    a_count, c_count = 2 * b_count, 4 if total_type == "f32" else 2
    held_as = "f32" if total_type == "f32" else "b32"
    op.items(0, c_count)
    inputs = [op.reader(name, "b32") for name in op.items(1, a_count) + op.items(2, b_count)]
    inputs += [op.reader(name, held_as) for name in op.items(3, c_count)]

    def multiply(group: Group, *values: Value) -> Sequence[Value]:
        a = _matrix(group, values[:a_count], element, is_a=True)
        b = _matrix(group, values[a_count:-c_count], element, is_a=False)
        product, totals, shape = a @ b, values[-c_count:], group.lanes.table.shape
        if total_type == "f32":
            parts = product.reshape(-1, 2, WARP, 2).transpose(1, 3, 0, 2).reshape(4, *shape)
            return [parts[index] + total for index, total in enumerate(totals)]
        tiles = product.reshape(-1, 2, 8, 8).transpose(1, 0, 2, 3) + _tiles(group, totals, "f16")
        return list(np.ascontiguousarray(round_to(tiles, "f16")).view(np.int32).reshape(2, *shape))

    return _whole_warp(op, multiply, inputs, held_as)


@decodes("ldmatrix", types=("b16",))
def _load_matrices(op: Decoder) -> Step:
    """Lanes 8i to 8i + 7 each give the address of one row of tile i."""
    op.require("m8n8")
    count, transposes = int(op.require("x1", "x2", "x4")[1]), op.has("trans")
    op.choose("shared", "shared::cta")
    op.expect(2)
    op.items(0, count)
    address = op.address(1)
    operation = Operation(
        op.instruction, "load", "shared", address.offset, CARRIERS[16], itemsize=2
    )

    def load(group: Group, base: Value) -> Sequence[Value]:
        lanes, table = group.lanes, group.lanes.table
        if count < 4:
            lanes = lanes.where(table.lane < 8 * count)
        rows = expand(group.batch.memory.load(group, operation, base, lanes)[0], table.shape)
        if transposes:
            tiles = rows.view(np.uint16).reshape(-1, 4, 8, 8)[:, :count].transpose(1, 0, 3, 2)
        else:
            tiles = rows.reshape(-1, 4, 8)[:, :count].transpose(1, 0, 2)
        return list(np.ascontiguousarray(tiles).view(np.int32).reshape(count, *table.shape))

    return _whole_warp(op, load, [address_reader(op, address)], "b32")


@decodes("movmatrix", types=("b16",))
def _transpose(op: Decoder) -> Step:
    op.require("m8n8")
    op.require("trans")
    op.expect(2)

    def transpose(group: Group, value: Value) -> Sequence[Value]:
        shape = group.lanes.table.shape
        tiles = np.ascontiguousarray(expand(value, shape)).view(np.uint16).reshape(-1, 8, 8)
        return [np.ascontiguousarray(tiles.transpose(0, 2, 1)).view(np.int32).reshape(shape)]

    return _whole_warp(op, transpose, [op.reader(op.operands[1], "b32")], "b32")
