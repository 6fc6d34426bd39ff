// y = patches @ weights.T on a tensor core. A block is one warp: 16 pixels x 8 filters of y.
// patches: [pixels, depth]   weights: [filters, depth]   y: [pixels, filters]
// pixels is a multiple of 16; filters and depth are multiples of 8.

#include <cuda_fp16.h>

// Two neighbouring halves, as the 32 bits of one register.
__device__ unsigned pair(const __half* first) {
    return *reinterpret_cast<const unsigned*>(first);
}

// The whole warp together: C (16 x 8) += A (16 x 8) * B (8 x 8).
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
        // TODO: load this lane's a0, a1 and b0 with pair(&...), and call mma.
    }

    // TODO: store this lane's four results.
}
