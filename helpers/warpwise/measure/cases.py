"""The sizes that the benchmark runs."""

import random
from collections.abc import Callable
from dataclasses import dataclass, replace

import torch

from warpwise.measure import problems
from warpwise.measure.problems import Problem

_DTYPE_NAMES = {torch.float32: "fp32", torch.float16: "fp16"}


@dataclass(frozen=True)
class Operator:
    name: str
    problem: Callable[..., Problem]
    label: str  # a format string over the sizes
    free_sizes: dict[str, int]  # those that a nearby case changes, each to a multiple of its number


@dataclass(frozen=True)
class Case:
    operator: Operator
    dtype: torch.dtype
    sizes: dict[str, int]

    @property
    def precision(self) -> str:
        return _DTYPE_NAMES[self.dtype]

    @property
    def label(self) -> str:
        return self.operator.label.format(**self.sizes)

    def problem(self) -> Problem:
        return self.operator.problem(self.dtype, **self.sizes)

    def nearby(self, number: int) -> "Case":
        """A case within 25% of this one in each free size; always the same for one `number`."""
        generator = random.Random(f"{self.label} {number}")
        sizes = dict(self.sizes)
        for name, step in self.operator.free_sizes.items():
            steps = sizes[name] // step
            sizes[name] = step * generator.randint(steps - steps // 4, steps + steps // 4)
        return replace(self, sizes=sizes)


_CONV_LABEL = "{inputs}>{outputs}, {side} px, {taps}x{taps}, stride {stride}"

FUSE = Operator("fuse", problems.fusion, "{elements:,} elements", {"elements": 1})
NORM = Operator(
    "instance_norm",
    problems.instance_norm,
    "{batch}x{channels}x{side}x{side}",
    {"channels": 1, "side": 1},
)
CONV = Operator("conv", problems.conv, _CONV_LABEL, {"inputs": 8, "outputs": 8, "side": 1})
CONV_MODULE = Operator("conv_module", problems.conv_module, _CONV_LABEL, {})
ATTENTION = Operator(
    "attention",
    problems.attention,
    "{batch}x{heads}x{length}x{dim}, ±{window}",
    {"heads": 1, "length": 1, "window": 1},
)
MATMUL = Operator("matmul", problems.matmul, "{m}x{n}x{k}", {"m": 1, "n": 1, "k": 1})


def _cases(
    operator: Operator, dtypes: list[torch.dtype], names: str, *rows: tuple[int, ...]
) -> list[Case]:
    sizes = [dict(zip(names.split(), row, strict=True)) for row in rows]
    return [Case(operator, dtype, each) for dtype in dtypes for each in sizes]


_FP32, _FP16, _BOTH = [torch.float32], [torch.float16], [torch.float32, torch.float16]
_CONV_SIZES, _ATTENTION_SIZES = "inputs outputs side taps stride", "batch heads length dim window"
_SMALL_CONVS = (64, 64, 64, 3, 1), (128, 128, 32, 3, 1), (256, 64, 64, 1, 1)
_LARGE_CONVS = (64, 128, 128, 3, 2), (128, 128, 128, 3, 1), (64, 64, 256, 3, 1)
_PLANES = (1, 128, 32), (1, 128, 128), (1, 32, 512), (16, 64, 256)

CASES = [
    *_cases(FUSE, _FP32, "elements", (2**20,), (2**26,)),
    *_cases(NORM, _FP32, "batch channels side", *_PLANES),
    *_cases(CONV, _BOTH, _CONV_SIZES, *_SMALL_CONVS, *_LARGE_CONVS),
    *_cases(CONV_MODULE, _BOTH, _CONV_SIZES, *_SMALL_CONVS),
    *_cases(ATTENTION, _BOTH, _ATTENTION_SIZES, (1, 4, 1024, 64, 64), (1, 16, 4096, 64, 256)),
    *_cases(ATTENTION, _FP16, _ATTENTION_SIZES, (2, 16, 16384, 128, 512)),
    *_cases(MATMUL, _BOTH, "m n k", (4096, 4096, 4096)),
]
OPERATORS = list(dict.fromkeys(case.operator.name for case in CASES))
PEERS = ["eager", "compile", "copy", "cudnn", "cublas", "dense", "sdpa", "flex", "flash"]
