"""Puts the emulator beneath Numba's host code, wherever that code has no GPU to use.

Only the layer that calls the CUDA driver is replaced. So `cuda.to_device`, `cuda.reduce` and the
rest are Numba's own, and accept and refuse what they do on a GPU. Each replacement decides when it
is called: on a machine with a GPU, the checker runs one answer both ways.
"""

import contextlib
import contextvars
import functools
import os
import types
from collections.abc import Callable, Iterator
from typing import Any

from numba import cuda
from numba.cuda import api, codegen, dispatcher
from numba.cuda.cudadrv import devicearray, devices, driver
from numba.cuda.kernels import transpose
from torch import Tensor

from warpwise.jit import emulation, ptx
from warpwise.jit.arguments import CPU
from warpwise.jit.config import MAX_THREADS
from warpwise.jit.numba_internals import compiling, context, errors, linking, memory
from warpwise.jit.target import gpu_of

_suspended = contextvars.ContextVar("suspended", default=False)
_numba_has_a_gpu = functools.cache(cuda.is_available)


def emulating() -> bool:
    if _suspended.get():
        return False
    chosen = emulation.tracing() or os.environ.get("WARPWISE_DEVICE") == "cpu"
    return chosen or not _numba_has_a_gpu()


@contextlib.contextmanager
def suspended() -> Iterator[None]:
    """For a launch on CUDA tensors, which is real whatever WARPWISE_DEVICE says."""
    token = _suspended.set(True)
    try:
        yield
    finally:
        _suspended.reset(token)


def install(wrap: Callable[[Any], Any]) -> None:
    """`wrap` makes the emulated twin of a kernel that is launched as Numba made it."""
    _replace(devices._runtime, "ensure_context", contextlib.nullcontext)
    _replace(devices._runtime, "get_or_create_context", context.Context)
    _replace(devices._runtime, "reset", lambda: None)
    _replace(cuda, "event_elapsed_time", context.Event.elapsed_time)
    transpose.driver = types.SimpleNamespace(get_device=cuda.get_current_device)
    for copy in (memory.host_to_device, memory.device_to_host, memory.device_to_device):
        setattr(driver, copy.__name__, copy)

    for module in (cuda, api):
        _let_cpu_tensors_into(module, "as_cuda_array")
        _let_cpu_tensors_into(module, "is_cuda_array")
    _let_cpu_tensors_into(devicearray, "auto_device")

    def launch(self: Any, *arguments: Any) -> None:
        wrap(self.dispatcher)[self.griddim, self.blockdim, self.sharedmem](*arguments)

    def for_all(self: Any, *arguments: Any) -> None:
        wrap(self.dispatcher).forall(self.ntasks, self.thread_per_block, 0, self.sharedmem)(
            *arguments
        )

    _replace(dispatcher._LaunchConfiguration, "__call__", launch)
    _replace(dispatcher.ForAll, "__call__", for_all)
    # Given a signature, `@cuda.jit` compiles before `wrap` has seen the kernel.
    compile_briefly = errors.short_errors()(dispatcher.CUDADispatcher.compile)
    _replace(dispatcher.CUDADispatcher, "compile", compile_briefly)
    _replace(dispatcher._Kernel, "bind", lambda kernel: None)
    _replace(codegen.CUDACodeLibrary, "get_cufunc", _assembled)


def _replace(owner: Any, name: str, emulated: Callable[..., Any]) -> None:
    real = getattr(owner, name)

    @functools.wraps(real)
    def either(*arguments: Any, **keywords: Any) -> Any:
        return (emulated if emulating() else real)(*arguments, **keywords)

    setattr(owner, name, either)


def _let_cpu_tensors_into(module: Any, name: str) -> None:
    """In the emulator, a CPU tensor stands for a tensor on the GPU."""
    real = getattr(module, name)

    def emulated(obj: Any, *others: Any, **keywords: Any) -> Any:
        on_cpu = isinstance(obj, Tensor) and obj.is_cpu
        return real(memory.view_of(obj) if on_cpu else obj, *others, **keywords)

    _replace(module, name, emulated)


def _assembled(library: Any) -> Any:
    """What `kernel.get_regs_per_thread()` and its like ask the driver."""
    gpu = gpu_of(CPU)
    cc = divmod(gpu.capability, 10)
    text = linking.link(library.get_asm_str(cc=cc), (), library._linking_files, cc)
    entry = library._entry_name
    used = compiling.resources(text, entry, gpu.arch)
    attributes = context.Attributes(
        regs=used.registers,
        shared=used.shared_bytes,
        local=used.stack_bytes,
        maxthreads=ptx.max_threads(text, entry) or MAX_THREADS,
    )
    return types.SimpleNamespace(attrs=attributes)
