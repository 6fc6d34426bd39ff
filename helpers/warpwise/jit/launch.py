"""The `kernel[grid, block](...)` syntax, which .cu and Numba kernels share."""

import abc
from collections.abc import Sequence
from typing import Any

from warpwise.jit import config, emulation
from warpwise.jit.arguments import CPU, device_of
from warpwise.jit.config import Config
from warpwise.jit.target import default_device, device_index


class Launchable(abc.ABC):
    name: str

    def __getitem__(self, subscript: Any) -> "Launch":
        return Launch(self, config.parse(subscript, cooperative=False))

    def __call__(self, *arguments: Any) -> None:
        raise TypeError(f"say how many threads to launch: {self.name}[grid, block](...)")

    def __repr__(self) -> str:
        return f"<kernel {self.name}>"

    @property
    def cooperative(self) -> "_Cooperative":
        """`kernel.cooperative[grid, block]`: a launch whose blocks may wait for each other."""
        return _Cooperative(self)

    @abc.abstractmethod
    def _run_on_gpu(self, config: Config, arguments: Sequence[Any], device: int) -> None: ...

    @abc.abstractmethod
    def _for_emulator(self, arguments: Sequence[Any]) -> emulation.Call: ...


class _Cooperative:
    def __init__(self, kernel: Launchable) -> None:
        self._kernel = kernel

    def __getitem__(self, subscript: Any) -> "Launch":
        return Launch(self._kernel, config.parse(subscript, cooperative=True))


class Launch:
    """A kernel with its grid and block chosen."""

    __slots__ = ("config", "kernel")

    def __init__(self, kernel: Launchable, config: Config) -> None:
        self.kernel = kernel
        self.config = config

    def __call__(self, *arguments: Any) -> None:
        """Run where the tensors are: on their GPU, or in the emulator."""
        device = device_of(arguments)
        if device is None:
            device = CPU if emulation.tracing() else device_index(default_device())
        if device == CPU:
            emulation.run(self.kernel._for_emulator(arguments), self.config)
        elif emulation.tracing():
            raise ValueError(
                f"{self.kernel.name} got a CUDA tensor inside a trace. A trace copies only its own "
                "arguments to the CPU: pass the tensor as one of them."
            )
        else:
            self.kernel._run_on_gpu(self.config, arguments, device)

    def trace(self, *arguments: Any, faults: bool = True, record: bool = False) -> emulation.Trace:
        """Emulate this launch, collecting its faults and counts instead of raising."""
        return emulation.trace(self, *arguments, faults=faults, record=record)

    def __repr__(self) -> str:
        grid, block, *_ = self.config
        return f"<{self.kernel.name}[{grid}, {block}]: call it with its arguments>"
