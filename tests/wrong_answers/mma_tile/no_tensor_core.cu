// Rejected: over budget
// Each lane computes its own four sums.

#include <cuda_fp16.h>

// Two neighbouring halves, as the 32 bits of one register.
__device__ unsigned pair(const __half* first) {
    return *reinterpret_cast<const unsigned*>(first);
}

// The whole warp together: C (16 x 8) += A (16 x 8) * B (8 x 8).
__device__ void mma(float c[4], unsigned a0, unsigned a1, unsigned b0) {
    asm volatile(
        "mma.sync.aligned.m16n8k8.row.col.f32.f16.f16.f32 "
        "{%0, %1, %2, %3}, {%4, %5}, {%6}, {%0, %1, %2, %3};"
        : "+f"(c[0]), "+f"(c[1]), "+f"(c[2]), "+f"(c[3])
        : "r"(a0), "r"(a1), "r"(b0));
}

__global__ void mma_tile(const __half* a, const __half* b, float* c, int n, int k) {
    const int first_row = blockIdx.x * 16, first_column = blockIdx.y * 8;
    const int g = threadIdx.x / 4, t = threadIdx.x % 4;

    float sums[4] = {};
    for (int step = 0; step < k; step += 8) {
        for (int i = step; i < step + 8; ++i) {
            for (int e = 0; e < 4; ++e) {
                sums[e] += float(a[(first_row + g + e / 2 * 8) * k + i]) *
                           float(b[(first_column + 2 * t + e % 2) * k + i]);
            }
        }
    }

    float* out = &c[(first_row + g) * n + first_column + 2 * t];
    out[0] = sums[0];
    out[1] = sums[1];
    out[8 * n] = sums[2];
    out[8 * n + 1] = sums[3];
}
