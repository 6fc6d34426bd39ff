// Rejected: fault misaligned
// A lane's pair starts at 2t, not at t.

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
        const unsigned a0 = pair(&patches[(first_pixel + g) * depth + k + t]);
        const unsigned a1 = pair(&patches[(first_pixel + g + 8) * depth + k + t]);
        const unsigned b0 = pair(&weights[(first_filter + g) * depth + k + t]);
        mma(c, a0, a1, b0);
    }

    float* out = &y[(first_pixel + g) * filters + first_filter + 2 * t];
    out[0] = c[0];
    out[1] = c[1];
    out[8 * filters] = c[2];
    out[8 * filters + 1] = c[3];
}
