"""A graph made ready to run on tensors of one layout: every decision taken, every kernel chosen."""

import ctypes
import functools
import math
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from warpwise import jit, paths
from warpwise.fusion.codegen import generate
from warpwise.fusion.graph import Graph, Number
from warpwise.fusion.layout import View, choose_layout
from warpwise.fusion.operations import evaluate
from warpwise.fusion.passes import group_into_kernels, simplify

THREADS = 128


class Plan:
    """Its methods take the graph's tensors in order, then its scalars. It keeps none of them."""

    def __init__(self, traced: Graph, tensors: Sequence[Tensor]) -> None:
        inputs = [node.name for node in traced.inputs]
        self._names = inputs + [node.name for node in traced.nodes if node.op == "scalar"]
        self.graph = simplify(traced)
        named = dict(zip(inputs, tensors, strict=True))
        self.steps = [Step(kernel, named, self._names) for kernel in group_into_kernels(self.graph)]
        # The kernels make the outputs in order of shape, and the caller wants its own order back.
        made = dict(enumerate(name for step in self.steps for name in step.graph.outputs))
        self._order = []
        for name in self.graph.outputs:
            self._order.append(next(place for place in made if made[place] == name))
            del made[self._order[-1]]

    def with_kernels(self, *values: Tensor | Number) -> tuple[Tensor, ...]:
        if len(self.steps) == 1:
            return self.steps[0].run(values)
        made = [output for step in self.steps for output in step.run(values)]
        return tuple(made[place] for place in self._order)

    def with_pytorch(self, *values: Tensor | Number) -> tuple[Tensor, ...]:
        return evaluate(self.graph, dict(zip(self._names, values, strict=True)))


class Step:
    """One kernel's launch, with all that can be worked out before the call."""

    def __init__(self, kernel: Graph, tensors: dict[str, Tensor], names: list[str]) -> None:
        layout = choose_layout(kernel, tensors)
        self.graph = kernel
        self.source = generate(kernel, layout)
        self._shape, self._strides = layout.shape, layout.strides
        self._dtypes = [kernel.node(name).dtype for name in kernel.outputs]
        self._device = next(iter(tensors.values())).device
        self._inputs = [names.index(node.name) for node in kernel.inputs]
        self._scalars = [names.index(node.name) for node in kernel.nodes if node.op == "scalar"]
        strided = [view for view in layout.views.values() if not view.is_dense]
        self._views = [_as_struct(view, layout.wide_index) for view in strided]
        self._count = math.prod(layout.shape)
        blocks = -(-self._count // (THREADS * layout.width))
        self._launch = kernel_for(self.source)[blocks, THREADS] if blocks else None

    def run(self, values: Sequence[Any]) -> tuple[Tensor, ...]:
        outputs = [
            torch.empty_strided(self._shape, self._strides, dtype=dtype, device=self._device)
            for dtype in self._dtypes
        ]
        if self._launch is not None:
            self._launch(
                *[jit.Strided(values[place]) for place in self._inputs],
                *self._views,
                *[values[place] for place in self._scalars],
                *map(jit.Strided, outputs),
                self._count,
            )
        return tuple(outputs)


@functools.cache
def kernel_for(source: str) -> jit.Kernel:
    """The text is the key, so any two calls that need the same kernel share one compile."""
    return jit.Kernel(jit.Source(source, "fused.cu", folder=paths.KERNELS), "fused")


def _as_struct(view: View, wide_index: bool) -> ctypes.Structure:
    return _view_struct(len(view.sizes), wide_index)(view.sizes, view.strides)


@functools.cache
def _view_struct(dims: int, wide_index: bool) -> type[ctypes.Structure]:
    """Python's twin of `View` in kernels/fusion/views.cuh."""
    array = (ctypes.c_uint64 if wide_index else ctypes.c_uint32) * dims
    return type("View", (ctypes.Structure,), {"_fields_": [("sizes", array), ("strides", array)]})
