"""An undefined value is a fault where it matters, and nowhere else."""

import pytest
import torch
from numba import cuda

import warpwise as ww

PRELUDE = """
__device__ __noinline__ float larger(float a, float b) { return fmaxf(a, b); }
__device__ __noinline__ float first(float a, float b, int n) { return n ? a : b; }
constexpr unsigned ALL = 0xffffffff;
"""
START = "(float* x, float* y, int n) {\n  int t = threadIdx.x; float v = x[t];"
THREADS = 11

# Each is launched with 11 threads. Its words are in the message, and `here` marks its lines.
FAULTY = {
    "maximum": (
        "Thread 0 of block 0 shuffles on line .* from lane 16, which does not exist in a block of "
        r"11 threads.* It then writes .* to y\[0\]",
        """
        for (int d = 16; d; d /= 2) v = fmaxf(v, __shfl_down_sync(__activemask(), v, d));  // here
        if (t == 0) y[0] = v;  // here
        """,
    ),
    "through_another_thread": (
        r"Thread 3 .* lane 11, .* Thread 0 of block 0 then writes .* to an element of s on",
        """
        __shared__ float s[32];
        v = __shfl_down_sync(ALL, v, 8);  // here
        v = __shfl_down_sync(ALL, v, 3);
        if (t == 0) s[0] = v;  // here
        __syncthreads();
        y[t] = s[0];
        """,
    ),
    "exited": (
        "lane 8, which has exited",
        """
        if (t >= 8) return;
        v = __shfl_down_sync(ALL, v, 4);  // here
        atomicAdd(y, v);  // here
        """,
    ),
    "outside_the_mask": (
        "lane 8, which is outside the mask",
        """
        if (t < 8) v = __shfl_down_sync(0xff, v, 4);  // here
        y[t] = v;  // here
        """,
    ),
    "branch": (
        "then branches on",
        """
        v = __shfl_down_sync(ALL, v, 1);  // here
        if (v > 0) y[t] = 1.0f;  // here
        """,
    ),
    "address": (
        "in an address",
        """
        int i = __shfl_down_sync(ALL, t, 1);  // here
        y[t] = x[i];  // here
        """,
    ),
    "times_zero": (  # 0 * infinity is not 0
        r"to y\[10\]",
        "y[t] = __shfl_down_sync(ALL, v, 1) * float(t + 1 < n);  // here\n",
    ),
    "vote": (
        r"Thread 10 .* Thread 0 of block 0 then writes",
        """
        v = __shfl_down_sync(ALL, v, 1);  // here
        y[t] = __any_sync(ALL, v > 0);  // here
        """,
    ),
    "call": (
        r"to y\[10\]",
        """
        float other = __shfl_down_sync(ALL, v, 1);  // here
        y[t] = larger(v, other);  // here
        """,
    ),
    "local_array": (
        r"to y\[10\]",
        """
        float kept[64] = {};
        kept[t + n] = __shfl_down_sync(ALL, v, 1);  // here
        y[t] = kept[t + blockDim.x];  // here
        """,
    ),
    "two_branches": (
        r"to y\[10\]",
        """
        if (t % 2) v = __shfl_down_sync(ALL, x[t + n], 1), x[t + 32] = 1.0f;
        else v = __shfl_down_sync(ALL, v, 1);  // here
        y[t] = v;  // here
        """,
    ),
}

# Each leaves the largest of the first `count` values in y[0].
RIGHT = {
    "select": (
        11,
        """
        for (int d = 16; d; d /= 2) {
          float other = __shfl_down_sync(ALL, v, d);
          if (t + d < n) v = fmaxf(v, other);
        }
        y[t] = v;
        """,
    ),
    "two_tests": (
        11,
        """
        for (int d = 16; d; d /= 2) {
          float other = __shfl_down_sync(ALL, v, d);
          if (other > v && t + d < n) v = other;
        }
        y[t] = v;
        """,
    ),
    "lane_0_never_depends_on_it": (
        8,
        """
        int where = t;
        if (t >= 8) return;
        for (int d = 4; d; d /= 2) {
          float other = __shfl_down_sync(0xff, v, d);
          int there = __shfl_down_sync(0xff, where, d);
          if (other > v) v = other, where = there;
        }
        if (t == 0) y[0] = x[where];
        """,
    ),
    "integer_times_zero": (
        11,
        """
        int bits = __float_as_int(v + 64.0f);
        for (int d = 16; d; d /= 2)
          bits = max(bits, __shfl_down_sync(ALL, bits, d) * min(max(n - t - d, 0), 1));
        y[t] = __int_as_float(bits) - 64.0f;
        """,
    ),
    "dropped_by_a_call": (
        2,
        "y[t] = larger(v, first(__shfl_down_sync(ALL, v, 1), v, t + 1 < n));",
    ),
    "overwritten_in_a_local_array": (
        1,
        """
        float kept[64];
        kept[t + n] = __shfl_down_sync(ALL, v, 1);
        kept[t + blockDim.x] = v;
        y[t] = kept[t + n];
        """,
    ),
    "a_variable_set_only_where_it_is_used": (
        1,
        """
        float w;
        if (t < n / 2) w = x[t];
        __syncthreads();
        if (2 * t + 1 < n) y[t] = w;
        """,
    ),
}

UNSET = {
    "loop": "float sum; for (int i = 0; i < n; ++i) sum += x[i]; y[t] = sum;",
    "unrolled": "float sum; for (int i = 0; i < 4; ++i) sum += x[i]; y[t] = sum;",
    "one_branch": "float w; if (t < n / 2) w = x[t + 1]; y[t] = 2.0f * w;",
    "top": "float top; for (int i = 0; i < n; ++i) top = fmaxf(top, x[i]); y[t] = top;",
    "count": "int count; for (int i = 0; i < n; ++i) count += x[i] > 0; y[t] = count;",
    "array": "float a[40]; for (int i = 0; i < n; ++i) a[i + t] += x[i]; y[t] = a[n - 1];",
}

BODIES = {name: body for name, (_, body) in (FAULTY | RIGHT).items()} | UNSET
BODIES["meant_nan"] = "y[t] += __int_as_float(0x7fc00000); x[t] += 1.0f;"
SOURCE = PRELUDE + "".join(f"__global__ void {k}{START}{body}}}\n" for k, body in BODIES.items())


@pytest.fixture(scope="module")
def module():
    return ww.compile(SOURCE, name="k.cu")


def arguments(device="cpu"):
    return -1.0 - torch.randperm(64, device=device), torch.zeros(64, device=device), THREADS


@pytest.mark.parametrize("name", FAULTY)
def test_a_shuffle_from_a_lane_that_takes_no_part(module, name):
    words, body = FAULTY[name]
    with pytest.raises(ww.KernelFault, match=words) as caught:
        module[name][1, THREADS](*arguments())
    fault = caught.value.faults[0]
    assert fault.kind == "undefined-shuffle"
    assert all(each.text.endswith("// here") for each in fault.locations)
    assert len(fault.locations) == body.count("// here")
    assert fault in module[name][1, THREADS].trace(*arguments()).faults


@pytest.mark.parametrize("name", RIGHT)
def test_an_undefined_value_that_is_dropped(module, name, device):
    x, y, n = arguments(device)
    module[name][1, THREADS](x, y, n)
    assert y[0] == x[: RIGHT[name][0]].max()
    assert not module[name][1, THREADS].trace(x, y, n).faults


def test_the_fault_is_shown_with_both_lines(module):
    (fault,) = module.maximum[1, THREADS].trace(*arguments()).faults
    shown = ww.show.fault(fault)._repr_html_()
    assert all(words in shown for words in ("lane 16", "__shfl_down_sync", "neutral value"))
    assert all(f"{line:>4}  " in shown for line in fault.lines)


@pytest.mark.parametrize("name", UNSET)
def test_a_plain_launch_raises_for_a_variable_with_no_value(module, name):
    with pytest.raises(ww.KernelFault, match=r"uninitialized: .* a variable that has no value"):
        module[name][1, THREADS](*arguments())


def test_a_nan_that_is_meant_is_no_fault_and_the_kernel_runs_once(module):
    x, y, n = arguments()
    expected = x[:THREADS] + 1
    module["meant_nan"][1, THREADS](x, y, n)
    assert y[:THREADS].isnan().all() and torch.equal(x[:THREADS], expected)


@cuda.jit
def numba_maximum(x, y, guarded):
    t = cuda.threadIdx.x
    v = x[t]
    for d in (16, 8, 4, 2, 1):
        other = cuda.shfl_down_sync(0xFFFFFFFF, v, d)
        if t + d < THREADS or not guarded:
            v = max(v, other)
    if t == 0:
        y[0] = v


def test_numba():
    launch, (x, y, _) = ww.wrap(numba_maximum)[1, THREADS], arguments()
    assert not launch.trace(x, y, True).faults and y[0] == x[:THREADS].max()
    assert [each.kind for each in launch.trace(x, y, False).faults] == ["undefined-shuffle"]
