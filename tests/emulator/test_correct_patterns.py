"""Correct ways for threads to cooperate give the right values and no finding."""

import pytest
import torch

import warpwise as ww
from warpwise import jit


def run(body, grid=1, block=64, prelude="", arch="sm_75", cooperative=False):
    """Returns x, y and the flags. Inputs are small whole numbers, so sums are exact."""
    source = f"""{prelude}
    __global__ void k(const float* x, float* y, float* scratch, int* flag) {{
      int t = threadIdx.x, i = blockIdx.x * blockDim.x + t;
      {body}
    }}"""
    x = torch.randint(100, (grid * block,)).float()
    y, flag = torch.zeros_like(x), torch.zeros(4, dtype=torch.int32)
    with jit.as_gpu(arch):
        kernel = ww.compile(source).k
        launch = (kernel.cooperative if cooperative else kernel)[grid, block]
        report = launch.trace(x, y, torch.zeros_like(x), flag)
    assert not report.faults and not report.warnings, report
    return x, y, flag


def test_threads_that_return_before_a_barrier():
    x, y, _ = run("""
      __shared__ float s[64];
      if (t >= 40) { y[t] = -1; return; }
      s[t] = x[t];
      __syncthreads();
      y[t] = s[39 - t];
    """)
    assert torch.equal(y[:40], x[:40].flip(0)) and (y[40:] == -1).all()


def test_a_load_that_the_compiler_takes_out_of_its_branch():
    x, y, _ = run("""
      __shared__ float s;
      if (t == 0) s = x[0];
      if (flag[0]) __syncthreads();
      y[t] = t == 0 ? s : 1.0f;
    """)
    assert y.tolist() == [x[0]] + [1] * 63


def test_blocks_that_pass_different_numbers_of_barriers():
    body = """
      __shared__ float s[64];
      float v = x[i];
      for (int round = 0; round < blockIdx.x; ++round) {
        s[t] = v;
        __syncthreads();
        v = s[(t + 1) % 64];
        __syncthreads();
      }
      s[t] = v;
      __syncthreads();
      y[i] = s[t];
    """
    x, y, _ = run(body, grid=5)
    assert torch.equal(y, torch.cat([row.roll(-i) for i, row in enumerate(x.view(5, 64))]))


@pytest.mark.parametrize(
    "sync",
    [
        "__syncwarp()",
        "__syncwarp(t & 16 ? 0xffff0000 : 0xffff)",
        "if (t & 1) __syncwarp(); else { y[t] = 1; __syncwarp(); }",
        'asm volatile("bar.sync %0, 32;" ::"r"(1 + t / 32) : "memory")',
    ],
)
def test_lanes_that_meet(sync):
    x, y, _ = run(f"__shared__ float s[64]; s[t] = x[t]; {sync}; y[t] = s[t ^ 1];")
    assert torch.equal(y, x.view(32, 2).flip(1).flatten())


def test_a_producer_warp_and_a_consumer_warp():
    x, y, _ = run("""
      __shared__ float s[32];
      for (int round = 0; round < 2; ++round) {
        if (t < 32) {
          if (round > 0) asm volatile("bar.sync 2, 64;" ::: "memory");
          s[t] = x[32 * round + t];
          asm volatile("bar.arrive 1, 64;" ::: "memory");
        } else {
          asm volatile("bar.sync 1, 64;" ::: "memory");
          y[32 * round + t - 32] = s[t - 32];
          if (round == 0) asm volatile("bar.arrive 2, 64;" ::: "memory");
        }
      }
    """)
    assert torch.equal(y, x)


def test_a_histogram_of_atomics():
    body = """
      __shared__ int bins[4];
      if (t < 4) bins[t] = 0;
      __syncthreads();
      atomicAdd(&bins[int(x[i]) % 4], 1);
      __syncthreads();
      if (t < 4) atomicAdd(&flag[t], bins[t]);
    """
    x, _, flag = run(body, grid=300)
    assert flag.tolist() == torch.bincount(x.long() % 4).tolist()


@pytest.mark.parametrize("grid", [7, 300])
@pytest.mark.parametrize(
    "publish",
    [
        "__syncthreads(); if (t == 0) __threadfence();",
        "__threadfence(); __syncthreads();",
    ],
)
def test_the_last_block_finishes_the_sum(grid, publish):
    body = f"""
      __shared__ bool is_last;
      scratch[i] = x[i];
      {publish}
      if (t == 0) is_last = atomicAdd(flag, 1) == gridDim.x - 1;
      __syncthreads();
      if (!is_last) return;
      for (int block = 0; block < gridDim.x; ++block) y[t] += scratch[block * 64 + t];
      if (t == 5) *flag = 0;
    """
    x, y, flag = run(body, grid=grid)
    assert torch.equal(y[:64], x.view(grid, 64).sum(0)) and flag[0] == 0


GRID_BARRIERS = {
    "a counter": """
      __device__ void sync_grid(int* flag, int round) {
        __syncthreads();
        if (threadIdx.x == 0) {
          __threadfence();
          atomicAdd(flag, 1);
          while (atomicAdd(flag, 0) < (round + 1) * gridDim.x) __nanosleep(20);
        }
        __syncthreads();
      }""",
    "a counter and a volatile generation": """
      __device__ void sync_grid(int* flag, int) {
        volatile int* generation = flag + 1;
        __syncthreads();
        if (threadIdx.x == 0) {
          int before = *generation;
          __threadfence();
          if (atomicAdd(flag, 1) == gridDim.x - 1) {
            *flag = 0;
            __threadfence();
            *generation = before + 1;
          }
          while (*generation == before) {}
        }
        __syncthreads();
      }""",
    "cooperative groups": """
      #include <cooperative_groups.h>
      __device__ void sync_grid(int*, int) { cooperative_groups::this_grid().sync(); }""",
}


@pytest.mark.parametrize("barrier", GRID_BARRIERS)
def test_a_barrier_for_the_whole_grid(barrier):
    body = """
      y[i] = x[i];
      for (int round = 0; round < 3; ++round) {
        scratch[i] = y[i];
        sync_grid(flag, 2 * round);
        y[i] = scratch[(i + 100) % (gridDim.x * 64)];
        sync_grid(flag, 2 * round + 1);
      }
    """
    x, y, _ = run(body, grid=12, prelude=GRID_BARRIERS[barrier], cooperative=True)
    assert torch.equal(y, x.roll(-300))


def test_a_spin_lock_that_every_thread_takes():
    body = """
      while (atomicCAS(flag, 0, 1) != 0) {}
      __threadfence();
      y[0] += x[i];
      __threadfence();
      atomicExch(flag, 0);
    """
    x, y, _ = run(body, grid=2, block=40)
    assert y[0] == x.sum()


def test_each_block_waits_for_the_one_before():
    body = """
      if (t == 0) {
        while (*(volatile int*)flag != blockIdx.x) {}
        y[blockIdx.x + 1] = y[blockIdx.x] + x[blockIdx.x];
        __threadfence();
        *(volatile int*)flag = blockIdx.x + 1;
      }
    """
    x, y, _ = run(body, grid=20, block=1024)
    assert torch.equal(y[1:21], x[:20].cumsum(0))


def test_a_maximum_built_from_compare_and_swap():
    body = """
      int mine = x[i], seen = 0;
      for (int expected = -1; seen != expected && seen < mine;) {
        expected = seen;
        seen = atomicCAS(flag, expected, mine);
      }
    """
    x, _, flag = run(body, grid=4)
    assert flag[0] == x.max()


def test_two_stages_of_asynchronous_copies():
    prelude = """
      __device__ void copy(float* to, const float* from, int bytes) {
        unsigned address = __cvta_generic_to_shared(to);
        asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;"
                     ::"r"(address), "l"(from), "r"(bytes));
        asm volatile("cp.async.commit_group;");
      }"""
    body = """
      __shared__ __align__(16) float s[2][16];
      if (t < 4) copy(&s[0][4 * t], x + 4 * t, 16);
      for (int tile = 0; tile < 4; ++tile) {
        int start = 16 * (tile + 1) + 4 * t;  // the data ends at 54
        if (t < 4) copy(&s[(tile + 1) % 2][4 * t], x + start, 4 * max(0, min(54 - start, 4)));
        asm volatile("cp.async.wait_group 1;" ::: "memory");
        __syncthreads();
        if (t >= 48) y[16 * tile + t - 48] = s[tile % 2][t - 48];
        __syncthreads();
      }
    """
    x, y, _ = run(body, prelude=prelude, arch="sm_80")
    assert torch.equal(y[:54], x[:54]) and not y[54:].any()
