"""How fast the emulator is: python benchmarks/emulator_speed.py

Times are CPU seconds on one core, without compilation, and the best of three runs. Numba's
simulator would take many minutes on the whole product, so it runs a few of the same blocks, which
it takes one after another, and its time is scaled up.
"""

import os
import subprocess
import sys
import time
import tracemalloc
from collections.abc import Callable
from typing import Any

import numpy as np
from numba import cuda, float32

TILE = 16
SIZE = 256
SIMULATED_BLOCKS = 4

MATMUL = """
__global__ void matmul(const float* a, const float* b, float* c, int n) {
  __shared__ float a_tile[16][16], b_tile[16][16];
  int tx = threadIdx.x, ty = threadIdx.y;
  int row = blockIdx.y * 16 + ty, column = blockIdx.x * 16 + tx;
  float sum = 0.0f;
  for (int start = 0; start < n; start += 16) {
    a_tile[ty][tx] = a[row * n + start + tx];
    b_tile[ty][tx] = b[(start + ty) * n + column];
    __syncthreads();  // the tiles are complete
    for (int k = 0; k < 16; ++k) sum += a_tile[ty][k] * b_tile[k][tx];
    __syncthreads();  // nobody still reads them
  }
  c[row * n + column] = sum;
}
"""


@cuda.jit
def numba_matmul(a: Any, b: Any, c: Any) -> None:
    a_tile = cuda.shared.array((TILE, TILE), float32)
    b_tile = cuda.shared.array((TILE, TILE), float32)
    tx, ty = cuda.threadIdx.x, cuda.threadIdx.y
    column, row = cuda.grid(2)
    total = float32(0)
    for start in range(0, a.shape[1], TILE):
        a_tile[ty, tx] = a[row, start + tx]
        b_tile[ty, tx] = b[start + ty, column]
        cuda.syncthreads()  # the tiles are complete
        for k in range(TILE):
            total += a_tile[ty, k] * b_tile[k, tx]
        cuda.syncthreads()  # nobody still reads them
    c[row, column] = total


def seconds(work: Callable[[], object], repeats: int = 3) -> float:
    times = []
    for _ in range(repeats):
        start = time.process_time()
        work()
        times.append(time.process_time() - start)
    return min(times)


def peak_megabytes(work: Callable[[], object]) -> float:
    tracemalloc.start()
    work()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / 1e6


def simulate() -> None:
    """Prints the simulator's seconds for the whole product. It is chosen as Numba is imported."""
    a, b, c = np.random.default_rng(0).standard_normal((3, SIZE, SIZE), np.float32)
    taken = seconds(lambda: numba_matmul[(SIMULATED_BLOCKS, 1), (TILE, TILE)](a, b, c), repeats=1)
    np.testing.assert_allclose(c[:TILE, :TILE], a[:TILE] @ b[:, :TILE], atol=1e-3)
    print(taken * (SIZE // TILE) ** 2 / SIMULATED_BLOCKS)


def measure(name: str, kernel: Any, rows: int, *extra: int) -> float:
    """Prints a row of the table, and returns the seconds of a trace."""
    import torch

    a, b, c = torch.randn(rows, SIZE), torch.randn(SIZE, SIZE), torch.empty(rows, SIZE)
    launch = kernel[(SIZE // TILE, rows // TILE), (TILE, TILE)]
    report = launch.trace(a, b, c, *extra)
    assert not report.faults
    torch.testing.assert_close(c, a @ b, atol=1e-3, rtol=0)
    plain = seconds(lambda: launch(a, b, c, *extra))
    tracked = seconds(lambda: launch.trace(a, b, c, *extra, faults=False))
    both = seconds(lambda: launch.trace(a, b, c, *extra))
    memory = peak_megabytes(lambda: launch.trace(a, b, c, *extra, faults=False))
    rate = report.counts.thread_instructions / tracked / 1e6
    print(f"{name:24}{plain:8.2f}{tracked:11.2f}{both:10.2f}{rate:14.0f}{memory:9.0f}", flush=True)
    return tracked


def main() -> None:
    import warpwise as ww

    print(f"{'tiled matmul':24}   plain     traced  with -G  M instr. / s  peak MB")
    matmul = ww.compile(MATMUL).matmul
    measure("CUDA C++, 256^3", matmul, SIZE, SIZE)
    measure("CUDA C++, 10x the rows", matmul, 10 * SIZE, SIZE)
    emulated = measure("Numba, 256^3", ww.wrap(numba_matmul), SIZE)
    environment = os.environ | {"NUMBA_ENABLE_CUDASIM": "1"}
    simulated = float(subprocess.check_output([sys.executable, __file__], env=environment))
    print(f"Numba's simulator: {simulated:.0f} s, {simulated / emulated:.0f} times as long")


if __name__ == "__main__":
    simulate() if os.environ.get("NUMBA_ENABLE_CUDASIM") else main()
