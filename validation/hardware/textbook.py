"""Cases that each show one thing: an access pattern, a way to cooperate, a kind of arithmetic."""

import math
from collections.abc import Callable, Iterator
from typing import Any

import torch
from torch import Tensor

from validation.hardware.case import Case, single_launch
from warpwise.measure.tolerance import Tolerance

LANE = torch.arange(32)
SLOTS = 1056  # as in shared_memory.cu
WARPS = 4
# By width in bytes: the CUDA type, and the dtype and count of the values in one.
ELEMENTS = {
    1: ("uint8_t", torch.uint8, 1),
    2: ("int16_t", torch.int16, 1),
    4: ("int", torch.int32, 1),
    8: ("int2", torch.int32, 2),
    16: ("int4", torch.int32, 4),
}


def _elements(count: int, width: int) -> Tensor:
    _, dtype, values = ELEMENTS[width]
    return torch.randint(1, torch.iinfo(dtype).max, (count, values), dtype=dtype)


def _integers(*shape: int) -> Tensor:
    return torch.randint(-(2**31), 2**31 - 1, shape, dtype=torch.int32)


def _zeros(*shape: int) -> Tensor:
    return torch.zeros(shape, dtype=torch.int32)


def _strided(name: str, width: int, offset: int = 0, stride: int = 1) -> Case:
    n = 1000

    def arguments() -> list[Any]:
        return [_elements(offset + n * stride + 1, width), _elements(n, width), n, offset, stride]

    where = f"global_memory.cu:read_strided<{ELEMENTS[width][0]}>"
    return single_launch(name, where, (4, 256), arguments)


def global_memory() -> Iterator[Case]:
    yield _strided("global_coalesced", 4)
    yield _strided("global_shifted", 4, offset=1)
    yield _strided("global_stride_2", 4, stride=2)
    yield _strided("global_stride_32", 4, stride=32)
    yield _strided("global_broadcast", 4, stride=0)
    yield _strided("global_1_byte", 1, offset=5)
    yield _strided("global_8_bytes_stride_3", 8, stride=3)
    yield _strided("global_16_bytes", 16)
    yield _strided("global_16_bytes_shifted", 16, offset=1)
    yield _strided("global_16_bytes_broadcast", 16, stride=0)
    n = 1000
    yield single_launch(
        "global_gather_scatter",
        "global_memory.cu:gather_scatter",
        (4, 256),
        lambda: [
            torch.randn(n),
            torch.randint(n, (n,)).int(),
            torch.randperm(n).int(),
            torch.zeros(n),
            n,
        ],
    )
    yield single_launch(
        "global_divergent",
        "global_memory.cu:divergent_copy",
        (4, 256),
        lambda: [torch.randn(n), torch.zeros(n), torch.zeros(3, n), n],
    )


def _visit(name: str, width: int, pattern: Callable[[], Tensor], kernel: str = "") -> Case:
    """Each of a few warps goes to the slots that `pattern` gives its lanes."""

    def arguments() -> list[Any]:
        slots = torch.stack([pattern() for _ in range(WARPS)]).int()
        return [_elements(SLOTS, width), slots, _elements(WARPS * 32, width)]

    where = "shared_memory.cu:" + (kernel or f"visit_slots<{ELEMENTS[width][0]}>")
    return single_launch(name, where, (WARPS, 32), arguments)


def shared_memory() -> Iterator[Case]:
    def scattered() -> Tensor:
        return torch.randint(128, (32,))

    yield _visit("banks_2_bytes_stride_32", 2, lambda: LANE * 32)
    yield _visit("banks_4_bytes", 4, lambda: LANE)
    yield _visit("banks_4_bytes_stride_2", 4, lambda: LANE * 2)
    yield _visit("banks_4_bytes_stride_32", 4, lambda: LANE * 32)
    yield _visit("banks_4_bytes_stride_33", 4, lambda: LANE * 33)
    yield _visit("banks_4_bytes_broadcast", 4, lambda: LANE * 0)
    yield _visit("banks_4_bytes_random", 4, scattered)
    for width in (8, 16):
        name = f"banks_{width}_bytes"
        yield _visit(name, width, lambda: LANE)
        yield _visit(f"{name}_stride_2", width, lambda: LANE * 2)
        yield _visit(f"{name}_stride_16", width, lambda: LANE * 16)
        yield _visit(f"{name}_random", width, scattered)
        yield _visit(f"{name}_pairs_stride_2", width, lambda: LANE // 2 * 2)
        yield _visit(f"{name}_alternating", width, lambda: LANE // 4 * 8 + LANE % 2)
        yield _visit(f"{name}_two_rows", width, lambda: LANE // 16 * 16)
    straight, transposed = "load_matrices<false>", "load_matrices<true>"
    yield _visit("ldmatrix_stride_8", 16, lambda: LANE * 8, straight)
    yield _visit("ldmatrix_swizzled", 16, lambda: LANE * 8 + LANE % 8, straight)
    yield _visit("ldmatrix_transposed_random", 16, scattered, transposed)
    for name, padding in (("transpose", 0), ("transpose_padded", 1)):
        yield single_launch(
            name,
            f"shared_memory.cu:transpose<{padding}>",
            ((2, 2), (32, 8)),
            lambda: [torch.randn(64, 64), torch.zeros(64, 64), 64],
        )
    yield single_launch(
        "tiled_matmul",
        "shared_memory.cu:tiled_matmul",
        ((3, 3), (16, 16)),
        lambda: [torch.randn(45, 45), torch.randn(45, 45), torch.zeros(45, 45), 45],
    )


def cooperation() -> Iterator[Case]:
    n = 1024

    def case(name: str, kernel: str, arguments: Callable[[], list[Any]]) -> Case:
        return single_launch(name, f"cooperation.cu:{kernel}", (4, 256), arguments)

    yield case("tree_interleaved", "tree_sum<true>", lambda: [torch.randn(n), torch.zeros(4)])
    yield case("tree_sequential", "tree_sum<false>", lambda: [torch.randn(n), torch.zeros(4)])
    yield case("shuffles_and_votes", "shuffles_and_votes", lambda: [_integers(n), _zeros(13, n), n])
    yield case("warp_scan", "warp_scan", lambda: [torch.randn(n), torch.zeros(n)])
    yield case("histogram", "histogram", lambda: [_integers(3000), _zeros(256), 3000])
    yield case("atomics", "atomics", lambda: [_integers(n), _zeros(7, 32), torch.zeros(32)])
    yield case(
        "last_block",
        "last_block",
        lambda: [torch.randn(n), torch.zeros(4), _zeros(1), torch.zeros(1)],
    )


def _edge_pairs(dtype: torch.dtype) -> list[Tensor]:
    """1024 pairs: each edge value with every other, and then random ones."""
    if dtype == torch.int32:
        positive = [0, 1, 2, 7, 31, 32, 2**16, 2**23, 2**24 + 1, 2**31 - 1]
        edges = torch.tensor([*positive, *(-value - 1 for value in positive)], dtype=dtype)
        others = _integers(1024, 2)
    else:
        limits = torch.finfo(dtype)
        positive_floats = [0, limits.tiny / 4, limits.tiny, 0.5, 1, 1 + limits.eps, 2.5, 65520]
        half = torch.tensor([*positive_floats, 2**31, limits.max, math.inf])
        edges = torch.cat([half, -half, torch.tensor([math.nan])]).to(dtype)
        others = (4 * torch.randn(1024, 2)).to(dtype)
    pairs = torch.cat([torch.cartesian_prod(edges, edges), others])[:1024]
    return [column.contiguous() for column in pairs.T]


def _operations(
    name: str,
    kernel: str,
    rows: int,
    dtype: torch.dtype,
    result: torch.dtype | None = None,
    **options: Any,
) -> Case:
    def arguments() -> list[Any]:
        return [*_edge_pairs(dtype), torch.zeros(rows, 1024, dtype=result or dtype)]

    return single_launch(name, f"arithmetic.cu:{kernel}", (4, 256), arguments, **options)


def arithmetic() -> Iterator[Case]:
    half, bfloat = "narrow_floats<__half, __half2>", "narrow_floats<__nv_bfloat16, __nv_bfloat162>"
    yield _operations("integers", "integers", 22, torch.int32)
    yield _operations("rounded_floats", "rounded_floats", 22, torch.float32)
    yield _operations("conversions", "conversions", 11, torch.float32, torch.int32, arch="sm_80")
    yield _operations("half", half, 11, torch.float16)
    yield _operations("bfloat16", bfloat, 11, torch.bfloat16, arch="sm_80")
    # CUDA documents errors of up to 4 floats for these functions.
    yield _operations("maths_library", "library", 19, torch.float32, slack=4)
    yield single_launch(
        "fast_intrinsics",
        "arithmetic.cu:fast_intrinsics",
        (4, 256),
        lambda: [*(0.5 + 2.5 * torch.rand(1024) for _ in "ab"), torch.zeros(6, 1024)],
        slack=Tolerance(),
    )


def _product(name: str, kernel: str, dtype: torch.dtype, depth: int, arch: str) -> Case:
    def arguments() -> list[Any]:
        a, b = torch.randn(16, depth), torch.randn(8, depth)
        return [a.to(dtype), b.to(dtype), torch.zeros(16, 8)]

    where = f"tensor_cores.cu:{kernel}"
    return single_launch(name, where, (1, 32), arguments, arch, Tolerance(terms=depth))


def tensor_cores() -> Iterator[Case]:
    yield _product("mma_half_k8", "mma_narrow<__half>", torch.float16, 16, "sm_75")
    yield _product("mma_half_k16", "mma_narrow<__half>", torch.float16, 16, "sm_80")
    yield _product("mma_bfloat16", "mma_narrow<__nv_bfloat16>", torch.bfloat16, 16, "sm_80")
    yield _product("mma_tf32", "mma_tf32", torch.float32, 8, "sm_80")


def _copy(name: str, slots: Tensor, valid: int = 32, cached: bool = False) -> Case:
    def arguments() -> list[Any]:
        return [torch.randn(WARPS * 32, 4), slots.int(), torch.ones(WARPS * 32, 4), valid]

    where = f"tensor_cores.cu:copy_async<{str(cached).lower()}>"
    return single_launch(name, where, (WARPS, 32), arguments, "sm_80")


def asynchronous_copies() -> Iterator[Case]:
    yield _copy("cp_async", LANE)
    yield _copy("cp_async_zero_fill", LANE, valid=12)
    yield _copy("cp_async_swizzled", LANE ^ (LANE // 8))
    yield _copy("cp_async_padded_rows_of_4", LANE + LANE // 4)
    yield _copy("cp_async_padded_rows_of_8", LANE + LANE // 8)
    yield _copy("cp_async_cached", LANE, cached=True)
    yield _copy("cp_async_cached_padded", LANE + LANE // 4, cached=True)


def cases() -> list[Case]:
    memory = [*global_memory(), *shared_memory(), *asynchronous_copies()]
    return [*memory, *cooperation(), *arithmetic(), *tensor_cores()]
