"""A graph made ready to run on tensors of one layout: every decision taken, every kernel chosen."""

import functools
import itertools
import math
import operator
import struct
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from warpwise import jit, paths
from warpwise.fusion.codegen import generate
from warpwise.fusion.eager import backend_of
from warpwise.fusion.graph import Graph, Number
from warpwise.fusion.layout import View, choose_layout
from warpwise.fusion.operations import evaluate
from warpwise.fusion.passes import group_into_kernels, simplify
from warpwise.jit.rounding import ceil_div

THREADS = 128


class Plan:
    """`with_kernels` and `with_pytorch` take the graph's tensors in order, then its scalars."""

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
        self.with_kernels = self.steps[0].run if len(self.steps) == 1 else self._run_each
        self._without_gradients: dict[tuple[bool, ...], list[int]] = {}

    def outputs_without_gradients(self, needed: tuple[bool, ...]) -> list[int]:
        """The places of the outputs that depend on none of the values that need a gradient."""
        if needed not in self._without_gradients:
            reached = set(itertools.compress(self._names, needed))
            for node in self.graph.nodes:
                if node.dtype.is_floating_point and not reached.isdisjoint(node.operands):
                    reached.add(node.name)
            self._without_gradients[needed] = [
                place for place, name in enumerate(self.graph.outputs) if name not in reached
            ]
        return self._without_gradients[needed]

    def _run_each(self, *values: Tensor | Number) -> tuple[Tensor, ...]:
        made = [output for step in self.steps for output in step.run(*values)]
        return tuple(made[place] for place in self._order)

    def with_pytorch(self, *values: Tensor | Number) -> tuple[Tensor, ...]:
        return evaluate(self.graph, dict(zip(self._names, values, strict=True)))


class Step:
    """One kernel's launch, with all that can be worked out before the call."""

    def __init__(self, kernel: Graph, tensors: dict[str, Tensor], names: list[str]) -> None:
        layout = choose_layout(kernel, tensors)
        self.graph = kernel
        device = next(iter(tensors.values())).device
        self.source = generate(kernel, layout, backend_of(device))
        empty = functools.partial(torch.empty_strided, layout.shape, layout.strides, device=device)
        self._allocators = [
            functools.partial(empty, dtype=kernel.node(name).dtype) for name in kernel.outputs
        ]
        count = math.prod(layout.shape)
        blocks = ceil_div(count, THREADS * layout.width)
        self._launch = kernel_for(self.source)[blocks, THREADS] if blocks else None

        # On small tensors Python takes longer than the kernel, so order the arguments only once.
        inputs = list(layout.views)
        scalars = [node.name for node in kernel.nodes if node.op == "scalar"]
        outputs = [f"output {n}" for n in range(len(kernel.outputs))]
        views = {
            f"view of {name}": _as_struct(view, layout.wide_index)
            for name, view in layout.views.items()
            if not view.is_dense
        }
        self._fixed = (*views.values(), count)
        at_hand = [*names, *outputs, *views, "element count"]
        wanted = [*inputs, *views, *outputs, *scalars, "element count"]
        self._pick = operator.itemgetter(*map(at_hand.index, wanted))

    def run(self, *values: Any) -> tuple[Tensor, ...]:
        outputs = [allocate() for allocate in self._allocators]
        if self._launch is not None:
            self._launch.unchecked(*self._pick((*values, *outputs, *self._fixed)))
        return tuple(outputs)


@functools.cache
def kernel_for(source: str) -> jit.Kernel:
    """The text is the key, so any two calls that need the same kernel share one compile."""
    return jit.Kernel(jit.Source(source, "fused.cu", folder=paths.KERNELS), "fused")


def _as_struct(view: View, wide_index: bool) -> bytes:
    """The bytes of a `View` of kernels/fusion/views.cuh."""
    numbers = (*view.sizes, *view.strides)
    return struct.pack(f"<{len(numbers)}{'Q' if wide_index else 'I'}", *numbers)
