// SiLU, also called Swish: x * sigmoid(x).
#pragma once

#include "fusion/functions.cuh"

__device__ __forceinline__ float silu(float x) {
    return x * quick_sigmoid(x);
}
