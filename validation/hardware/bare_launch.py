"""Launches kernels of faults.cu through the driver alone: `bare_launch.py FILE.ptx KERNEL...`.

compute-sanitizer starts this once for each fault, because a fault ends the CUDA context. It avoids
PyTorch, which is slow to import and whose allocator pads tensors, hiding a small overrun.
"""

import array
import ctypes
import sys
from pathlib import Path
from typing import Any

BLOCKS, THREADS, SIZE = 2, 64, 100
LAUNCHED = "launched"


def _checked(returned: tuple[Any, ...]) -> Any:
    status, *values = returned
    if status != 0:
        sys.exit(f"the driver returned {status!r}")
    return values[0] if values else None


def main(ptx: Path, names: list[str]) -> None:
    from cuda.bindings import driver

    _checked(driver.cuInit(0))
    context = _checked(driver.cuDevicePrimaryCtxRetain(_checked(driver.cuDeviceGet(0))))
    _checked(driver.cuCtxSetCurrent(context))
    module = _checked(driver.cuModuleLoadData(ptx.read_bytes() + b"\0"))
    values = array.array("f", range(1, SIZE + 1)).tobytes()
    x, y = (_checked(driver.cuMemAlloc(len(values))) for _ in "xy")
    for pointer in (x, y):
        _checked(driver.cuMemcpyHtoD(pointer, values, len(values)))
    arguments = (int(x), int(y), SIZE), (ctypes.c_void_p, ctypes.c_void_p, ctypes.c_int)
    for name in names:
        kernel = _checked(driver.cuModuleGetFunction(module, name.encode()))
        _checked(driver.cuLaunchKernel(kernel, BLOCKS, 1, 1, THREADS, 1, 1, 0, 0, arguments, 0))
        print(LAUNCHED, name, flush=True)
        _checked(driver.cuCtxSynchronize())


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2:])
