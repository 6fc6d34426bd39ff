"""Cases from the course itself: solutions to exercises, and the tuned operators."""

from collections.abc import Callable, Sequence
from typing import Any
from unittest import mock

import torch
from torch import Tensor

import warpwise as ww
from validation.hardware.case import Case
from warpwise.course import catalog
from warpwise.course.checker import loading
from warpwise.course.checker.problem import Problem
from warpwise.course.spec import KernelSpec, call_by_name
from warpwise.files import read_source
from warpwise.measure.tolerance import Tolerance
from warpwise.ops.conv.thin import launch as thin

HALF = Tolerance(through=torch.float16)


def solution(name: str, slack: int | Tolerance = 0, **case: Any) -> Case:
    def launches(device: str) -> list[Tensor]:
        exercise = catalog.find(name)
        spec = exercise.spec
        assert isinstance(spec, KernelSpec)
        module: Any = loading.load(read_source(exercise.solution), exercise.file_name)
        arguments = Problem(spec, case, device).arguments
        if spec.kernel is None or spec.launch is None:
            module.launch(*arguments.values())
        else:
            kernel = module[spec.kernel] if "<" in spec.kernel else getattr(module, spec.kernel)
            call_by_name(spec.launch, {"kernel": kernel} | arguments)
        return [each for each in arguments.values() if isinstance(each, Tensor)]

    return Case(f"solution_{name}", launches, slack=slack)


def solutions() -> list[Case]:
    image = {"channels": 3, "filters": 3, "height": 19, "width": 35}
    sequence = {"heads": 2, "length": 70, "window": 11}
    return [
        # The first four are Numba kernels.
        solution("edges", size=1001, threads=256),
        solution("lift_shadows", size=2001, blocks=3, threads=96),
        solution("mirror", height=19, width=45),
        solution("grayscale", Tolerance(terms=3), height=19, width=45),
        solution("wide_loads", Tolerance(), n=4103),
        solution("shuffle_sum", planes=3, size=1001),
        solution("welford", Tolerance(terms=1001), planes=3, size=1001),
        solution("read_once", Tolerance(terms=1500), planes=3, size=1500),
        solution("halo_tile", Tolerance(terms=27), **image),
        solution("implicit_gemm", Tolerance(terms=27), **image, stride=2),
        solution("attention_skip_tiles", Tolerance(terms=39), **sequence),
        solution("attention_mma", HALF, **sequence),
    ]


def operator(
    name: str,
    function: Callable[..., Tensor],
    shapes: Sequence[tuple[int, ...]],
    dtype: torch.dtype,
    arch: str,
    slack: Tolerance,
    layout: torch.memory_format = torch.contiguous_format,
) -> Case:
    def launches(device: str) -> list[Tensor]:
        inputs = [torch.randn(shape).to(dtype, memory_format=layout) for shape in shapes]
        return [function(*(each.to(device) for each in inputs))]

    return Case(f"operator_{name}", launches, arch, slack)


def operators() -> list[Case]:
    def fused(*tensors: Tensor) -> Tensor:
        return ww.fuse(lambda x, w, b: torch.nn.functional.gelu(x * w + b))(*tensors)

    def norm(x: Tensor) -> Tensor:
        return ww.ops.instance_norm(x)

    def matmul(a: Tensor, b: Tensor) -> Tensor:
        return ww.ops.matmul(a, b)

    def conv(x: Tensor, weight: Tensor) -> Tensor:
        with mock.patch.object(thin, "times", return_value={}):  # the implicit GEMM
            return ww.ops.conv_instance_norm(x, weight, padding=1)

    def attention(q: Tensor, k: Tensor, v: Tensor) -> Tensor:
        return ww.ops.window_attention(q, k, v, 20)

    single, half, last = torch.float32, torch.float16, torch.channels_last
    factors = [(70, 64), (64, 96)]
    layer, heads = [(1, 16, 12, 12), (32, 16, 3, 3)], [(1, 2, 100, 32)] * 3
    return [
        operator("fuse", fused, [(33, 64), (64,), (64,)], single, "sm_75", Tolerance()),
        operator("norm", norm, [(2, 3, 40, 40)], single, "sm_75", Tolerance(terms=1600)),
        operator("norm_channels_last", norm, [(2, 16, 9, 9)], half, "sm_80", HALF, last),
        operator("matmul_float", matmul, factors, single, "sm_75", Tolerance(terms=64)),
        operator("matmul_half", matmul, factors, half, "sm_80", HALF),
        operator("conv_half", conv, layer, half, "sm_80", HALF, last),
        operator("attention_float", attention, heads, single, "sm_75", Tolerance(terms=73)),
        operator("attention_half", attention, heads, half, "sm_80", HALF),
    ]


def cases() -> list[Case]:
    return [*solutions(), *operators()]
