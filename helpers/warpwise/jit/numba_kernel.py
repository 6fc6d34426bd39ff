"""Lets a `@cuda.jit` kernel take torch tensors, and run emulated when they are on the CPU."""

import functools
import inspect
import numbers
from collections.abc import Sequence
from types import ModuleType
from typing import TYPE_CHECKING, Any

import numpy as np
import torch
from torch import Tensor

from warpwise.jit import emulation, ptx
from warpwise.jit.arguments import CPU, check_device
from warpwise.jit.config import MAX_THREADS, Config
from warpwise.jit.launch import Given, Launchable, Launcher
from warpwise.jit.rehearsal import Rehearsal
from warpwise.jit.target import gpu_of

if TYPE_CHECKING:
    from warpwise.jit.numba_internals import NumbaBuild


def wrap(kernel: Any) -> "NumbaKernel":
    """A plain `@cuda.jit` kernel, launched as `kernel[grid, block](...)` on torch tensors."""
    if isinstance(kernel, NumbaKernel):
        return kernel
    if not _numba().is_kernel(kernel):
        raise TypeError("wrap needs a kernel: a function under @cuda.jit, without device=True")
    return NumbaKernel(kernel)


def wrap_kernels_in(module: ModuleType) -> None:
    """Wrap each kernel of `module` in place, but not those that another one calls."""
    jitted = {name: value for name, value in vars(module).items() if _is_jitted(value)}
    called = {n for f in jitted.values() for n in _numba().python_function(f).__code__.co_names}
    for name, value in jitted.items():
        if name not in called and _numba().is_kernel(value):
            setattr(module, name, wrap(value))


class NumbaKernel(Launchable):
    def __init__(self, kernel: Any) -> None:
        function = _numba().python_function(kernel)
        self.name = function.__name__
        self.__wrapped__ = function  # so that `inspect` finds the source
        self._kernel = kernel
        self._parameters = list(inspect.signature(function).parameters)
        self._build = functools.cache(self._compile)
        self._resources = functools.cache(self._assemble)

    def _compile(self, signature: tuple[Any, ...], capability: int, optimise: bool) -> "NumbaBuild":
        return _numba().build(self._kernel, signature, capability, optimise)

    def _assemble(self, build: "NumbaBuild", arch: str) -> ptx.Resources:
        return ptx.resources(_numba().assembler_report(build, arch), build.entry)

    def _check(self, arguments: Sequence[Any], device: int) -> None:
        if len(arguments) != len(self._parameters):
            raise TypeError(
                f"{self.name}({', '.join(self._parameters)}) takes "
                f"{len(self._parameters)} arguments, not {len(arguments)}"
            )
        for name, argument in zip(self._parameters, arguments, strict=True):
            try:
                _check_argument(argument, device)
            except (TypeError, ValueError) as error:
                raise type(error)(f"{self.name}: parameter '{name}' {error}") from None

    def _for_gpu(self, config: Config, device: int, given: Given) -> Launcher:
        def launch(arguments: Sequence[Any]) -> None:
            self._check(arguments, device)
            _numba().launch(self._kernel, config, arguments, device)

        return launch

    def _rehearse(self, config: Config, arguments: Sequence[Any], record: Rehearsal) -> None:
        self._check(arguments, CPU)
        record.skipped.add(self.name)

    def _for_emulator(self, arguments: Sequence[Any]) -> emulation.Call:
        self._check(arguments, CPU)
        gpu = gpu_of(CPU)
        signature = tuple(map(_numba().type_of, arguments))
        build = self._build(signature, gpu.capability, True)

        def unoptimised() -> tuple["NumbaBuild", str]:
            plain = self._build(signature, gpu.capability, False)
            return plain, plain.entry

        named = zip(self._parameters, arguments, strict=True)
        return emulation.Call(
            name=self.name,
            gpu=gpu,
            optimised=(build, build.entry),
            unoptimised=unoptimised,
            arguments=[part for name, value in named for part in _numba().flatten(name, value)],
            sources=build.sources,
            resources=self._resources(build, gpu.arch),
            max_threads=ptx.max_threads(build.ptx, build.entry) or MAX_THREADS,
        )


def _check_argument(argument: Any, device: int) -> None:
    if isinstance(argument, Tensor):
        check_device(argument, device)
        if argument.dtype == torch.bfloat16:
            raise TypeError("is a bfloat16 tensor, which Numba cannot take")
    elif isinstance(argument, tuple):
        if not all(isinstance(item, numbers.Real) for item in argument):
            raise TypeError("is a tuple, so it may hold only numbers")
    elif not isinstance(argument, numbers.Real | np.bool_):
        raise TypeError(f"needs a tensor or a number, not a {type(argument).__name__}")
    elif isinstance(argument, int) and not -(2**63) <= argument < 2**64:
        raise ValueError(f"does not fit in 64 bits: {argument}")


def _is_jitted(value: object) -> bool:
    # The first test spares a module with no Numba kernels the second that Numba takes to import.
    return type(value).__module__.startswith("numba") and _numba().is_jitted(value)


@functools.cache
def _numba() -> Any:
    from warpwise.jit import numba_internals

    return numba_internals
