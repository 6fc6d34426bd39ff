"""C++ features and library functions give the same results in the optimised and the -G build."""

import numpy as np
import pytest
import torch

from warpwise import emulator, jit
from warpwise.jit import Source, nvrtc


@pytest.fixture(params=["optimised", "debug"])
def build(request):
    def compile_source(text):
        built = nvrtc.build(Source(text, "k.cu", {}), "sm_80", debug=request.param == "debug")
        return emulator.parse(built.ptx)

    return compile_source


def launch(program, *arguments, grid=1, block=64):
    def convert(each):
        if isinstance(each, bytes):
            return each
        return emulator.Pointer("x", each.view(np.uint8), each.itemsize, each.shape, (1,))

    arguments, gpu = list(map(convert, arguments)), jit.MODELS["sm_80"]
    report = emulator.run(program, "k", (grid, 1, 1), (block, 1, 1), arguments, gpu=gpu, track=True)
    assert not report.faults, report.faults[0]
    return report


NAMES = "exp exp2 expm1 log log2 log10 log1p sqrt rsqrt sin cos tan tanh sinh atan asinh"
MATHS = {name: getattr(torch, name) for name in f"{NAMES} erf erfc lgamma floor".split()}


@pytest.mark.parametrize(("dtype", "tolerance"), [(np.float32, 1e-6), (np.float64, 4e-15)])
def test_libdevice(build, dtype, tolerance):
    real = "float" if dtype is np.float32 else "double"
    calls = [f"{name}(v)" for name in MATHS] + [f"pow(v, {real}(1.5))", f"fmod(v, {real}(0.75))"]
    stores = "".join(f"y[{i} * 64 + threadIdx.x] = {call};" for i, call in enumerate(calls))
    program = build(f"""extern "C" __global__ void k({real}* x, {real}* y) {{
      auto v = x[threadIdx.x]; {stores}
    }}""")
    x = np.array(
        [*np.geomspace(3e-5, 8, 55), -0.3, -1.7, 0, 1e6, 1e22, np.inf, np.nan, 40, -40], dtype
    )
    y = np.zeros(64 * len(calls), dtype)
    launch(program, x, y)
    wide = torch.from_numpy(x).double()
    expected = [function(wide) for function in MATHS.values()] + [wide**1.5, wide.fmod(0.75)]
    for call, result, exact in zip(calls, y.reshape(-1, 64), expected, strict=True):
        exact = exact.to(torch.from_numpy(x).dtype).numpy()
        atol = (
            tolerance if "gamma" in call else 0
        )  # near its zeros only the absolute error is small
        np.testing.assert_allclose(result, exact, rtol=tolerance, atol=atol, err_msg=call)


def test_control_flow(build):
    program = build("""
      __device__ int fibonacci(int n) { return n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2); }
      __device__ __noinline__ int twice(int n) { return 2 * n; }
      __device__ int (*functions[])(int) = {fibonacci, twice};
      extern "C" __global__ void k(int* x) {
        int t = threadIdx.x, total = functions[t % 2](t % 9);
        for (int i = 0;; ++i) {
          if (i % 3 == t % 3) continue;
          if (i > t % 7) break;
          switch ((t + i) % 8) {
            case 0: total += 5; break;
            case 1: total *= 3;
            case 2: total -= t; break;
            case 3: total ^= 9; break;
            case 4: total += i; break;
            case 5: goto done;
          }
        }
      done:
        x[t] = total + __shfl_xor_sync(0xffffffff, t, 1);
      }""")

    def expected(t):
        total = 2 * (t % 9) if t % 2 else [0, 1, 1, 2, 3, 5, 8, 13, 21][t % 9]
        for i in (i for i in range(t % 7 + 1) if i % 3 != t % 3):
            if (case := (t + i) % 8) == 5:
                break
            total = [total + 5, 3 * total - t, total - t, total ^ 9, total + i, 0, total, total][
                case
            ]
        return total + (t ^ 1)

    launch(program, x := np.zeros(64, np.int32))
    assert x.tolist() == [expected(t) for t in range(64)]


def test_structs_local_arrays_and_mixed_pointers(build):
    program = build("""
      struct Table { char tag; short values[5]; double scale; };
      __constant__ int offsets[] = {10, 20, 30};
      __device__ __noinline__ Table scaled(Table table, int i) {
        table.values[i] *= table.scale;
        return table;
      }
      extern "C" __global__ void k(int* x, Table table) {
        __shared__ int shared[64];
        int t = threadIdx.x, local[4] = {1, 2, 3, 4};
        shared[t] = -t;
        local[t % 4] += 100;
        reinterpret_cast<char*>(local)[1] = 1;
        const int* places[] = {x + t, shared + t, local + t % 3, offsets + t % 3};
        x[t] = *places[t / 16] + scaled(table, t % 2).values[t % 5] + table.tag;
      }""")
    table = np.array((7, [1, 2, 3, 4, 5], 3.0), np.dtype("i1, (5,)i2, f8", align=True))

    def expected(t):
        local = t % 3 + 1 + 100 * (t % 3 == t % 4) + 256 * (t % 3 == 0)
        value = (t % 5 + 1) * (3 if t % 2 == t % 5 else 1)
        return [t, -t, local, 10 * (t % 3 + 1)][t // 16] + value + 7

    launch(program, x := np.arange(64, dtype=np.int32), table.tobytes())
    assert x.tolist() == [expected(t) for t in range(64)]


def test_halves(build):
    program = build("""
      #include <cuda_fp16.h>
      #include <cuda_bf16.h>
      extern "C" __global__ void k(half2* x, float* y) {
        half2 v = x[threadIdx.x];
        v = __hfma2(v, v, __hmax2(__lowhigh2highlow(v), h2exp(__hneg2(__habs2(v)))));
        __nv_bfloat16 b = __float2bfloat16(__low2float(v / __float2half2_rn(2.0f)));
        y[threadIdx.x] = float(b * b + b) + float(hsqrt(v.y)) + (v.x > v.y);
      }""")
    x = np.random.default_rng(0).standard_normal(128).astype(np.float16)
    launch(program, x, y := np.zeros(64, np.float32))
    pairs = x.reshape(64, 2).astype(float)
    low, high = (pairs**2 + np.maximum(pairs[:, ::-1], np.exp(-abs(pairs)))).T
    np.testing.assert_allclose(y, low**2 / 4 + low / 2 + np.sqrt(high) + (low > high), rtol=0.01)


def test_printf(build):
    program = build(r"""extern "C" __global__ void k() {
      int t = threadIdx.x;
      if (t == 1) return;
      printf("%s %2d%% %c %5.2f %llx %u\n", t ? "b" : "a", t, 'x' + t, t / 3.0f, 1ll << 40, -t);
    }""")
    lines = ["a  0% x  0.00 10000000000 0", "b  2% z  0.67 10000000000 4294967294"]
    assert launch(program, block=3).output.splitlines() == lines


def test_device_variables_outlive_a_launch(build):
    program = build("""
      namespace stats { __device__ int calls = 5; }
      __device__ int* counter = &stats::calls;
      extern "C" __global__ void k() { atomicAdd(counter, 1); }""")
    launch(program)
    launch(program, grid=2)
    assert program.variable("calls").view(np.int32).tolist() == [5 + 3 * 64]


def test_parameter_names_come_from_the_debug_data():
    text = """__device__ int f(int inner) { return inner; }
      extern "C" __global__ void k(int* out, float, int n) { int local = f(n); *out = local; }"""
    ptx = nvrtc.build(Source(text, "k.cu", {}), "sm_75", debug=True).ptx
    assert emulator.parameter_names(ptx, "k") == ["out", "", "n"]
