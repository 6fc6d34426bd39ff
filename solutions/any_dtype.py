# One source for three dtypes. Only the load and the store know what T is: the arithmetic between
# them is float, so the result is rounded once.
import torch

import warpwise as ww

module = ww.compile(r"""
#include <cuda_bf16.h>
#include <cuda_fp16.h>

template <typename T>
__global__ void silu(const T* x, T* y, int n) {
    const int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= n) return;
    const float v = float(x[i]);
    y[i] = T(v / (1.0f + expf(-v)));
}
""")

CUDA_TYPES = {torch.float32: "float", torch.float16: "__half", torch.bfloat16: "__nv_bfloat16"}


def launch(x, y):
    kernel = module[f"silu<{CUDA_TYPES[x.dtype]}>"]
    kernel[(x.numel() + 255) // 256, 256](x, y, x.numel())
