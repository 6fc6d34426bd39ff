"""The `kernel[grid, block](...)` syntax, which .cu and Numba kernels share."""

import abc
import functools
from collections.abc import Callable, Sequence
from typing import Any, Literal

from torch import Tensor

from warpwise.jit import config, emulation, rehearsal
from warpwise.jit.arguments import CPU, Strided, TensorMap, device_of
from warpwise.jit.config import Config
from warpwise.jit.gpus import Gpu
from warpwise.jit.rehearsal import Rehearsal
from warpwise.jit.target import default_device, device_index, stand_in
from warpwise.jit.untraced import untraced

Launcher = Callable[[Sequence[Any]], None]
# What a launcher is given: arguments to check, arguments known to be right, or plain addresses.
Given = Literal["anything", "tensors", "addresses"]


class Launchable(abc.ABC):
    name: str

    @untraced
    def __getitem__(self, subscript: Any) -> "Launch":
        return _launch(self, self._parse(subscript, cooperative=False))

    def __call__(self, *arguments: Any) -> None:
        raise TypeError(f"say how many threads to launch: {self.name}[grid, block](...)")

    def __repr__(self) -> str:
        return f"<kernel {self.name}>"

    @property
    def cooperative(self) -> "_Cooperative":
        """`kernel.cooperative[grid, block]`: a launch whose blocks may wait for each other."""
        return _Cooperative(self)

    def _parse(self, subscript: Any, cooperative: bool) -> Config:
        return config.parse(subscript, cooperative)

    def _emulate(self, config: Config, arguments: Sequence[Any]) -> None:
        emulation.run(self._for_emulator(arguments), config)

    @abc.abstractmethod
    def _for_gpu(self, config: Config, device: int, given: Given) -> Launcher: ...

    @abc.abstractmethod
    def _for_emulator(self, arguments: Sequence[Any]) -> emulation.Call: ...

    @abc.abstractmethod
    def _rehearse(self, config: Config, arguments: Sequence[Any], record: Rehearsal) -> None: ...


class _Cooperative:
    def __init__(self, kernel: Launchable) -> None:
        self._kernel = kernel

    @untraced
    def __getitem__(self, subscript: Any) -> "Launch":
        return _launch(self._kernel, self._kernel._parse(subscript, cooperative=True))


class Launch:
    """A kernel with its grid and block chosen."""

    __slots__ = ("_launchers", "config", "kernel")

    def __init__(self, kernel: Launchable, config: Config) -> None:
        self.kernel = kernel
        self.config = config
        self._launchers: dict[tuple[int, Gpu | None, Given], Launcher] = {}

    @untraced
    def __call__(self, *arguments: Any) -> None:
        """Run where the tensors are: on their GPU, or in the emulator."""
        device = device_of(arguments)
        if device is None:
            device = CPU if emulation.tracing() else device_index(default_device())
        if device != CPU:
            self._launcher(device, "anything")(arguments)
        elif rehearsal.current is not None:
            self.kernel._rehearse(self.config, arguments, rehearsal.current)
        else:
            self.kernel._emulate(self.config, arguments)

    def unchecked(self, first: Tensor | TensorMap, *others: Any) -> None:
        """For operators, which have checked already: on a GPU the checks cost more than the launch.

        Tensors may have any strides, and a struct is passed as bytes. Emulated launches are still
        checked, so an operator's tests catch a mismatch with its kernel.
        """
        tensor = first.tensor if isinstance(first, TensorMap) else first
        if tensor.is_cuda:
            self._launcher(tensor.get_device(), "tensors")((first, *others))
        else:
            self(
                *(Strided(each) if isinstance(each, Tensor) else each for each in (first, *others))
            )

    def _by_address(self, device: int) -> Launcher:
        """The shortest way to a GPU, for a .cu kernel so brief that even `unchecked` shows.

        The caller keeps the launcher, and gives it each pointer as an integer.
        """
        return self._launcher(device, "addresses")

    def _launcher(self, device: int, given: Given) -> Launcher:
        if emulation.tracing():
            raise ValueError(
                f"{self.kernel.name} got a CUDA tensor inside a trace. A trace copies only its own "
                "arguments to the CPU: pass the tensor as one of them."
            )
        key = device, stand_in(), given
        launcher = self._launchers.get(key)
        if launcher is None:
            launcher = self._launchers[key] = self.kernel._for_gpu(self.config, device, given)
        return launcher

    def trace(self, *arguments: Any, faults: bool = True, record: bool = False) -> emulation.Trace:
        """Emulate this launch, collecting its faults and counts instead of raising."""
        return emulation.trace(self, *arguments, faults=faults, record=record)

    def __repr__(self) -> str:
        grid, block, *_ = self.config
        return f"<{self.kernel.name}[{grid}, {block}]: call it with its arguments>"


# A loop that writes kernel[grid, block](...) gets the same Launch each time, already checked.
_launch = functools.lru_cache(maxsize=1024)(Launch)
