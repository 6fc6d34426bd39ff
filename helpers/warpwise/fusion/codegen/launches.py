"""Puts together the source of one launch, and its arguments."""

import math
from collections.abc import Iterable
from ctypes import c_uint
from typing import Any, NamedTuple

from warpwise import jit
from warpwise.fusion.codegen.writer import Kernel, Lines, block, call

_Subgrid = jit.struct(first=c_uint, x=c_uint, y=c_uint, z=c_uint)


class Launch(NamedTuple):
    source: str
    grid: tuple[int, ...]
    threads: int
    arguments: list[Any]


def alone(kernel: Kernel) -> Launch:
    lines = [
        *_includes(kernel.headers),
        *kernel.constants,
        "",
        *kernel.own_operations,
        *kernel.functions,
        *_global_function(kernel.attributes, kernel.parameters, kernel.body),
    ]
    grid, threads = kernel.schedule.grid, kernel.schedule.threads
    return Launch("\n".join(lines) + "\n", grid, threads, list(kernel.parameters.values()))


def side_by_side(kernels: list[Kernel]) -> Launch:
    """Each kernel becomes a device function, in a namespace, and each block calls one of them."""
    lines = _includes({"subgrid", *(name for each in kernels for name in each.headers)})
    lines += dict.fromkeys(text for each in kernels for text in each.own_operations)
    parameters: dict[str, Any] = {}
    body, blocks, threads = [], 0, kernels[0].schedule.threads
    for number, kernel in enumerate(kernels):
        part, grid = f"part{number}", (*kernel.schedule.grid, 1, 1)[:3]
        own = ["uint3 blockIdx", "uint3 gridDim", *kernel.parameters]
        lines += [
            f"namespace {part} {{",
            *kernel.constants,
            "",
            *kernel.functions,
            "// The first two parameters hide the launch's own.",
            *_function("__device__ __forceinline__ void run(", own, kernel.body),
            f"}}  // namespace {part}\n",
        ]
        parameters[f"Subgrid {part}_grid"] = _Subgrid(blocks, *grid)
        blocks += math.prod(grid)
        passed = [f"{part}_grid.block_index()", f"{part}_grid.size()"]
        for declaration, argument in kernel.parameters.items():
            kind, name = declaration.rsplit(" ", 1)
            parameters[f"{kind.replace('Index', f'{part}::Index')} {part}_{name}"] = argument
            passed.append(f"{part}_{name}")
        body += block(f"if ({part}_grid.has_this_block())", call(f"{part}::run", passed, ";"))
    lines += _global_function(f"__launch_bounds__({threads})", parameters, body)
    return Launch("\n".join(lines) + "\n", (blocks,), threads, list(parameters.values()))


def _includes(headers: Iterable[str]) -> Lines:
    paths = ["common/dependent_launch", *(f"fusion/{name}" for name in sorted(headers))]
    return [*(f'#include "{path}.cuh"' for path in paths), ""]


def _global_function(attributes: str, parameters: Iterable[str], body: Lines) -> Lines:
    body = ["wait_for_earlier_kernels();  // this one may have started before they ended", *body]
    if not attributes:
        return _function("__global__ void fused(", parameters, body)
    return [f"__global__ void {attributes}", *_function("    fused(", parameters, body)]


def _function(opening: str, parameters: Iterable[str], body: Lines) -> Lines:
    return block(opening + (",\n" + " " * len(opening)).join(parameters) + ")", body)
