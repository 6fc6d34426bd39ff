"""The way from a call of a convolution to its plan, or to `torch.ops.warpwise.NAME`."""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor

from warpwise import jit
from warpwise.jit import Plan
from warpwise.jit.gradients import Gradients, autograd_is_watching
from warpwise.jit.plan_cache import PlanCache, Planned
from warpwise.jit.torch_internals import is_traced
from warpwise.ops.common import arguments, library
from warpwise.ops.conv import backward, route
from warpwise.ops.conv.launches import Settings, settings_for
from warpwise.ops.conv.layer import Layer, Options, as_pair, check_upsample
from warpwise.ops.conv.route import Route

_OPTIONS = (
    "SymInt[] stride, SymInt[]? padding, SymInt[] dilation, SymInt groups, str padding_mode, "
    "bool relu, float eps, SymInt upsample"
)
Tensors = Sequence[Any]
Describe = Callable[[Tensors, Options], Layer]
Launches = Callable[[Plan, Layer, Tensors, Settings], Any]


class Operator:
    """Call it with its tensors, and the fields of `Options`.

    `describe` checks them. That takes longer than a small layer's kernel, so it is part of the
    plan, and a call that has one is not checked again.
    """

    def __init__(
        self, name: str, tensor_schema: str, describe: Describe, launches: Launches, in_pytorch: Any
    ) -> None:
        self._describe, self._in_pytorch = describe, in_pytorch
        self._planned = self._plans_of(launches)
        self._find_plan = self._planned.plans.get
        self._registered = library.register(
            name,
            self._with_schema_types(self._planned),
            schema=f"({tensor_schema}, {_OPTIONS}) -> Tensor",
            fake=self._empty_output,
            in_pytorch=self._with_pytorch,
        )

    def __call__(self, tensors: Tensors, options: Sequence[Any]) -> Tensor:
        if not is_traced():
            if not autograd_is_watching(tensors):
                replay = self._find_plan(tensors, (options, settings_for(tensors[0])))
                if replay is not None:
                    return replay.run(tensors)
                if not library.needs_dispatcher(tensors):
                    return self._with_kernels(self._planned, tensors, options)
            self._check(tensors, options)
        return self._registered(*tensors, *_in_schema_types(Options(*options)))

    def from_module(self, tensors: Tensors, options: Sequence[Any]) -> Tensor:
        """The same, for a caller that has ruled out tracing. A dispatch mode fails every guard."""
        if not torch.is_grad_enabled():
            replay = self._find_plan(tensors, (options, settings_for(tensors[0])))
            if replay is not None:
                return replay.run(tensors)
        return self(tensors, options)

    def _plans_of(self, launches: Launches) -> Planned:
        def planner(plan: Plan, *inputs: Any) -> Any:
            *tensors, options, settings = inputs
            return launches(plan, self._describe(tensors, Options(*options)), tensors, settings)

        return jit.planned(planner)

    def _with_kernels(self, planned: Planned, tensors: Tensors, options: Sequence[Any]) -> Any:
        key = options, settings_for(tensors[0])
        if (replay := planned.plans.get(tensors, key)) is not None:
            return replay.run(tensors)
        self._check(tensors, options)
        return planned(tensors, *key)

    def _check(self, tensors: Tensors, options: Sequence[Any]) -> Layer:
        """A plan's descriptions are all tensors, and have no device. So look at the real ones."""
        arguments.check_floating("x", tensors[0])
        return self._describe(tensors, Options(*options))

    def _with_schema_types(self, planned: Planned) -> Callable[..., Any]:
        return lambda *inputs: self._with_kernels(planned, *_from_schema_types(inputs))

    def _empty_output(self, *inputs: Any) -> Tensor:
        layer, x = self._describe(*_from_schema_types(inputs)), inputs[0]
        shape, layout = layer.out_shape, layer.layout
        return torch.empty(shape, dtype=x.dtype, device=x.device, memory_format=layout)

    def _with_pytorch(self, *inputs: Any) -> Tensor:
        tensors, options = _from_schema_types(inputs)
        return self._in_pytorch(self._describe(tensors, options), *tensors)


class TrainableOperator(Operator):
    """While autograd records, a second operator runs, which keeps what the backward pass needs."""

    def __init__(self, name: str, tensor_schema: str, *others: Any, keeping: Launches) -> None:
        super().__init__(name, tensor_schema, *others)
        self._layers = PlanCache[tuple[Layer, Route]]()

        def empty_outputs(*inputs: Any) -> tuple[Tensor, ...]:
            layer, x = self._describe(*_from_schema_types(inputs)), inputs[0]
            y, x_copy = self._empty_output(*inputs), x.new_empty(0)
            if _route(layer, x).keeps_copy(layer):
                x_copy = torch.empty_like(x, memory_format=torch.channels_last)
            statistics = y.new_empty((*y.shape[:2], 2), dtype=torch.float32)
            return y, torch.empty_like(y), statistics, x_copy

        def gradients(saved: Sequence[Any], needed: Sequence[bool], grad: Tensor) -> Gradients:
            tensors, options = _from_schema_types(saved[: len(needed)])
            routed, kept = self._layer(tensors, options), saved[len(needed) :]
            found = backward.gradients(*routed, tensors, kept, needed, grad)
            return *found, *[None] * len(options)

        self._keeping = library.register(
            f"{name}_for_training",
            self._with_schema_types(self._plans_of(keeping)),
            schema=f"({tensor_schema}, {_OPTIONS}) -> (Tensor, Tensor, Tensor, Tensor)",
            fake=empty_outputs,
            in_pytorch=self._with_pytorch,
            backward=gradients,
            keeps_statistics=True,
        )

    def __call__(self, tensors: Tensors, options: Sequence[Any]) -> Tensor:
        if not (torch.is_grad_enabled() and any(map(_requires_grad, tensors))):
            return super().__call__(tensors, options)
        if not is_traced():
            self._layer(tensors, options)  # checks them
        return self._keeping(*tensors, *_in_schema_types(Options(*options)))

    def _layer(self, tensors: Tensors, options: Sequence[Any]) -> tuple[Layer, Route]:
        """They are needed at every step of training, so they are kept."""
        if library.needs_dispatcher(tensors):
            layer = self._describe(tensors, Options(*options))
            return layer, _route(layer, tensors[0])
        if kept := self._layers.get(tensors, options):
            return kept
        layer = self._check(tensors, options)
        return self._layers.put(tensors, options, (layer, _route(layer, tensors[0])))


def _route(layer: Layer, x: Tensor) -> Route:
    return Route() if x.is_meta else route.choose(layer, jit.gpu_of(x.device))


def _requires_grad(tensor: Any) -> bool:
    return getattr(tensor, "requires_grad", False)


def _in_schema_types(options: Options) -> tuple[Any, ...]:
    """A schema allows an argument one type. There, a padding of None stands for "same"."""
    given = 0 if options.padding == "valid" else options.padding
    return (
        list(as_pair("stride", options.stride, 1)),
        None if given == "same" else list(as_pair("padding", given, 0)),
        list(as_pair("dilation", options.dilation, 1)),
        options.groups,
        options.padding_mode,
        bool(options.relu),
        options.eps,
        check_upsample(options.upsample),
    )


def _from_schema_types(inputs: Sequence[Any]) -> tuple[Tensors, Options]:
    count = len(inputs) - len(Options._fields)
    stride, padding, dilation, *others = inputs[count:]
    padding = "same" if padding is None else tuple(padding)
    return inputs[:count], Options(tuple(stride), padding, tuple(dilation), *others)
