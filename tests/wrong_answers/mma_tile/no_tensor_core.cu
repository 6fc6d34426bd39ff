// Rejected: over budget
// Right, but with ordinary multiply-adds.

#include <cuda_fp16.h>

__device__ unsigned pair(const __half* first) {
    return *reinterpret_cast<const unsigned*>(first);
}

__device__ void mma(float c[4], unsigned a0, unsigned a1, unsigned b0) {
    asm("mma.sync.aligned.m16n8k8.row.col.f32.f16.f16.f32 "
        "{%0, %1, %2, %3}, {%4, %5}, {%6}, {%0, %1, %2, %3};"
        : "+f"(c[0]), "+f"(c[1]), "+f"(c[2]), "+f"(c[3])
        : "r"(a0), "r"(a1), "r"(b0));
}

__global__ void mma_tile(const __half* patches, const __half* weights, float* y, int filters,
                         int depth) {
    const int first_pixel = blockIdx.x * 16, first_filter = blockIdx.y * 8;
    const int g = threadIdx.x / 4, t = threadIdx.x % 4;

    float c[4] = {};
    for (int k = 0; k < depth; k += 8) {
        for (int n = k; n < k + 8; ++n) {
            for (int i = 0; i < 4; ++i) {
                c[i] += __half2float(patches[(first_pixel + g + i / 2 * 8) * depth + n]) *
                        __half2float(weights[(first_filter + 2 * t + i % 2) * depth + n]);
            }
        }
    }

    float* out = &y[(first_pixel + g) * filters + first_filter + 2 * t];
    out[0] = c[0];
    out[1] = c[1];
    out[8 * filters] = c[2];
    out[8 * filters + 1] = c[3];
}
