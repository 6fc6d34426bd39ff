"""Shuffles, votes, atomics and tensor cores, against NumPy. The same tests run on a GPU."""

import itertools

import numpy as np
import pytest
import torch

import warpwise as ww
from warpwise import jit

LANE = np.arange(32)


@pytest.fixture(autouse=True)
def sm_80(device):
    if device == "cuda" and torch.cuda.get_device_capability() < (8, 0):
        pytest.skip("these instructions need sm_80")
    with jit.as_gpu("sm_80"):
        yield


def per_lane(device, expression, values):
    """The expression's value in each lane of two warps, where `v` is the lane's own value."""
    source = f"""__global__ void k(int* x) {{
      const unsigned all = 0xffffffff, lane = threadIdx.x % 32, half = lane < 16 ? 0xffff : ~0xffff;
      int v = x[threadIdx.x], same;
      x[threadIdx.x] = {expression};
    }}"""
    x = torch.tensor(values, dtype=torch.int32, device=device)
    ww.compile(source).k[1, 64](x)
    return x.cpu().numpy()


def bits(flags):
    return np.packbits(flags, axis=-1, bitorder="little").view(np.int32)[..., 0]


WARP_FUNCTIONS = {
    "__shfl_sync(all, v, 5)": lambda v: v[5],
    "__shfl_sync(all, v, v, 8)": lambda v: v[LANE & 24 | v % 8],
    "__shfl_up_sync(all, v, 3, 16)": lambda v: v[np.where(LANE % 16 >= 3, LANE - 3, LANE)],
    "__shfl_down_sync(all, v, 3)": lambda v: v[np.where(LANE < 29, LANE + 3, LANE)],
    "__shfl_xor_sync(half, v, 9)": lambda v: v[LANE ^ 9],
    "__ballot_sync(all, v > 4)": lambda v: bits(v > 4),
    "__ballot_sync(half, v > 4)": lambda v: bits((v > 4) & (LANE[:, None] // 16 == LANE // 16)),
    "__any_sync(all, v == 3) + 2 * __all_sync(all, v < 9)": lambda v: (3 in v) + 2 * (max(v) < 9),
    "__match_any_sync(all, v)": lambda v: bits(v[:, None] == v),
    "__match_all_sync(all, v / 10, &same) + same": lambda v: 0,
    "__reduce_add_sync(half, v)": lambda v: v.reshape(2, 16).sum(1).repeat(16),
    "__reduce_max_sync(all, v - 20)": lambda v: v.max() - 20,
    "__fns(0xf0f0, 0, v + 1)": lambda v: np.array([4, 5, 6, 7, 12, 13, 14, 15, -1, -1])[v],
}


@pytest.mark.parametrize("expression", WARP_FUNCTIONS)
def test_warp_function(device, expression):
    values = np.random.default_rng(0).integers(10, size=(2, 32))
    expected = [np.broadcast_to(WARP_FUNCTIONS[expression](warp), 32) for warp in values]
    assert (per_lane(device, expression, values) == expected).all()


def test_barriers_that_count(device):
    values = np.arange(64).reshape(2, 32)
    expression = (
        "__syncthreads_count(v < 40) + 100 * __syncthreads_or(v == 63) + __syncthreads_and(v)"
    )
    assert (per_lane(device, expression, values) == 140).all()


ATOMICS = {
    "add.u32": lambda old, a, b: old + a,
    "max.s32": lambda old, a, b: max(old, a),
    "xor.b32": lambda old, a, b: old ^ a,
    "exch.b32": lambda old, a, b: a,
    "cas.b32": lambda old, a, b: b if old == a else old,
    "inc.u32": lambda old, a, b: 0 if old >= a else old + 1,
    "dec.u32": lambda old, a, b: a if old == 0 or old > a else old - 1,
}


@pytest.mark.parametrize("device", ["cpu"])  # a GPU's order is its own
@pytest.mark.parametrize("places", [2, 100])
@pytest.mark.parametrize("name", ATOMICS)
def test_atomics_go_in_the_order_of_the_threads(run_ptx, name, places):
    random = np.random.default_rng(0)
    cells = random.integers(5, size=places, dtype=np.int32)
    work = random.integers([5, 5, places, 1], size=(200, 4), dtype=np.int32)
    expected, found = cells.tolist(), []
    for a, b, place, _ in work.tolist():
        found.append(expected[place])
        expected[place] = ATOMICS[name](expected[place], a, b)
    body = f"""
      mov.u32 %r0, %tid.x; mad.wide.u32 %a1, %r0, 16, %a1;
      ld.global.v4.b32 {{%r1, %r2, %r3, %r4}}, [%a1]; mad.wide.u32 %a0, %r3, 4, %a0;
      atom.global.{name} %r4, [%a0], %r1 {", %r2" * (name == "cas.b32")};
      st.global.b32 [%a1+12], %r4;
    """
    run_ptx(body, cells, work, block=200)
    assert cells.tolist() == expected and work[:, 3].tolist() == found


def test_atomic_sums_of_halves(device):
    source = """#include <cuda_fp16.h>
    __global__ void k(half* x) {
      atomicAdd(reinterpret_cast<half2*>(x), __floats2half2_rn(1.0f, 0.25f));
      atomicAdd(x + 3, __float2half(-2.0f));
    }"""
    x = torch.zeros(4, dtype=torch.float16, device=device)
    ww.compile(source).k[2, 50](x)
    assert x.tolist() == [100, 25, 0, -200]


SUBNORMAL_SUMS = """#include <cuda_bf16.h>
#include <cuda_fp16.h>
template <class T>
__global__ void add(T* sums, const T* terms, T* found, bool in_shared, bool is_read) {
  __shared__ T copies[8];
  int t = threadIdx.x;
  copies[t] = sums[t];
  T* place = in_shared ? copies + t : sums + t;  // a generic address
  if (is_read) found[t] = atomicAdd(place, terms[t]);
  else if (in_shared) atomicAdd(copies + t, terms[t]);
  else atomicAdd(sums + t, terms[t]);
  if (in_shared) sums[t] = copies[t];
}"""


@pytest.mark.parametrize(
    ("name", "dtype"),
    [
        ("float", torch.float32),
        ("double", torch.float64),
        ("half", torch.float16),
        ("nv_bfloat16", torch.bfloat16),
    ],
)
def test_only_float32_atomics_in_global_memory_flush_subnormals(device, name, dtype):
    def in_smallest_normals(*values):
        return (torch.tensor(values).double() * torch.finfo(dtype).smallest_normal).to(dtype)

    start = in_smallest_normals(0, 0.5, 0.5, 1.5, -1.5, 2, -0.5, 1)
    terms = in_smallest_normals(0.25, 0, 0.5, -1, 1, 0.5, -0.25, 1)
    flushed = in_smallest_normals(0, 0, 0, 0, -0.0, 2, -0.0, 2)
    exact = in_smallest_normals(0.25, 0.5, 1, 0.5, -0.5, 2.5, -0.75, 2)
    launch = ww.compile(SUBNORMAL_SUMS)[f"add<{name}>"][1, 8]
    for in_shared, is_read in itertools.product([False, True], repeat=2):
        sums, found = start.to(device, copy=True), torch.zeros_like(start, device=device)
        launch(sums, terms.to(device), found, in_shared, is_read)
        expected = flushed if dtype == torch.float32 and not in_shared else exact
        assert torch.equal(sums.cpu().view(torch.uint8), expected.view(torch.uint8))
        assert not is_read or torch.equal(found.cpu(), start)


@pytest.mark.parametrize(("start", "term", "expected"), [(0, 0.5, 0), (1.5, -1, -99), (1, 1, 101)])
def test_a_queue_of_atomic_sums_flushes_at_each_turn(device, start, term, expected):
    source = "__global__ void k(float* sum, float term) { atomicAdd(sum, term); }"
    tiny = 2.0**-126
    total = torch.tensor([start * tiny], device=device)
    ww.compile(source).k[1, 100](total, term * tiny)
    assert total.item() == expected * tiny


def register_list(first, count):
    return "{" + ", ".join(f"%{first + i}" for i in range(count)) + "}"


@pytest.mark.parametrize(
    ("element", "depth", "total"),
    [
        ("f16", 8, "f32"),
        ("f16", 16, "f32"),
        ("f16", 16, "f16"),
        ("bf16", 16, "f32"),
        ("tf32", 4, "f32"),
        ("tf32", 8, "f32"),
    ],
)
def test_mma(device, element, depth, total):
    dtypes = {
        "f16": torch.float16,
        "bf16": torch.bfloat16,
        "tf32": torch.float32,
        "f32": torch.float32,
    }
    words = depth * dtypes[element].itemsize // 4  # in a row of A, or a column of B
    na, nb, nc = words // 2, words // 4, 4 if total == "f32" else 2
    c_index = "8 * (g + i / 2 * 8) + 2 * q + i % 2" if total == "f32" else "4 * (g + 8 * i) + q"
    c_registers = register_list(0, nc)
    source = f"""__global__ void k(const int* a, const int* b, int* c) {{
      int g = threadIdx.x % 32 / 4, q = threadIdx.x % 4, warp = 2 * blockIdx.x + threadIdx.x / 32;
      a += warp * 16 * {words}, b += warp * 8 * {words}, c += warp * 32 * {nc};
      int A[4], B[2], C[4];
      for (int i = 0; i < {na}; ++i) A[i] = a[(g + i % 2 * 8) * {words} + i / 2 * 4 + q];
      for (int i = 0; i < {nb}; ++i) B[i] = b[g * {words} + 4 * i + q];
      for (int i = 0; i < {nc}; ++i) C[i] = c[{c_index}];
      asm("mma.sync.aligned.m16n8k{depth}.row.col.{total}.{element}.{element}.{total} "
          "{c_registers}, {register_list(nc, na)}, {register_list(nc + na, nb)}, {c_registers};"
          : {", ".join(f'"+r"(C[{i}])' for i in range(nc))}
          : {", ".join([f'"r"(A[{i}])' for i in range(na)] + [f'"r"(B[{i}])' for i in range(nb)])});
      for (int i = 0; i < {nc}; ++i) c[{c_index}] = C[i];
    }}"""
    a, b = (torch.randint(-5, 6, (6, rows, depth), device=device).double() for rows in (16, 8))
    c = torch.randint(-5, 6, (6, 16, 8), device=device).to(dtypes[total])
    expected = a @ b.mT + c
    inputs = [each.to(dtypes[element]).view(torch.int32) for each in (a, b)]
    ww.compile(source).k[3, 64](*inputs, c.view(torch.int32))
    assert torch.equal(c.double(), expected)


@pytest.mark.parametrize("count", [1, 2, 4])
@pytest.mark.parametrize("transpose", ["", ".trans", "movmatrix"])
def test_ldmatrix(device, count, transpose):
    move = 'asm("movmatrix.sync.aligned.m8n8.trans.b16 %0, %0;" : "+r"(r[i]));'
    modifier, move = ("", move) if transpose == "movmatrix" else (transpose, "")
    source = f"""__global__ void k(const int* x, int* y) {{
      __shared__ __align__(16) int rows[32][32];
      int t = threadIdx.x, r[4];
      for (int i = 0; i < 4; ++i) rows[t][i] = x[4 * t + i];
      __syncwarp();
      asm volatile("ldmatrix.sync.aligned.m8n8.x{count}{modifier}.shared.b16"
          " {register_list(0, count)}, [%{count}];"
          : {", ".join(f'"=r"(r[{i}])' for i in range(count))}
          : "r"(unsigned(__cvta_generic_to_shared(rows[t]))) : "memory");
      for (int i = 0; i < {count}; ++i) {{ {move} y[32 * i + t] = r[i]; }}
    }}"""
    x = torch.randint(1000, (4, 8, 8), dtype=torch.int16, device=device)
    y = torch.zeros_like(x[:count])
    launch = ww.compile(source).k[1, 32]
    launch(x.view(torch.int32), y.view(torch.int32))
    assert torch.equal(y, x[:count].mT if transpose else x[:count])
    # The rows are 128 bytes apart, so all eight of a tile share their banks.
    report = launch.trace(x.view(torch.int32), y.view(torch.int32))
    assert not report.faults and report.counts.load_bank_conflicts == 7 * count
