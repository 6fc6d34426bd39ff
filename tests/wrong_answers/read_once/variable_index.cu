// Rejected: over budget local
// The loop's length is not a constant, so held[p] has a variable index and lives in memory.
constexpr int THREADS = 256;
constexpr int WARPS = THREADS / 32;
constexpr int PACKS = 8;  // 256 threads * 8 packs * 4 values = 8192

// Every thread of the block passes in a value, and every thread gets the sum of them all.
__device__ float block_sum(float value) {
    __shared__ float by_warp[WARPS];
    for (int distance = 16; distance > 0; distance /= 2) {
        value += __shfl_xor_sync(0xffffffff, value, distance);
    }
    if (threadIdx.x % 32 == 0) by_warp[threadIdx.x / 32] = value;
    __syncthreads();  // every warp has written its slot before any thread reads them all
    float total = 0.0f;
    for (int warp = 0; warp < WARPS; ++warp) total += by_warp[warp];
    __syncthreads();  // every thread has read the slots before the next call overwrites them
    return total;
}

__global__ void read_once(const float4* x, float4* y, int size, float eps) {
    const int packs = size / 4;  // float4s in a plane
    const size_t start = (size_t)blockIdx.x * packs;

    float4 held[PACKS] = {};
    for (int i = threadIdx.x, p = 0; i < packs; i += THREADS, ++p) held[p] = x[start + i];

    float sum = 0.0f;
#pragma unroll
    for (int p = 0; p < PACKS; ++p) sum += held[p].x + held[p].y + held[p].z + held[p].w;
    const float mean = block_sum(sum) / size;

    float squares = 0.0f;
#pragma unroll
    for (int p = 0; p < PACKS; ++p) {
        float4& v = held[p];
        v = make_float4(v.x - mean, v.y - mean, v.z - mean, v.w - mean);
        // The padding added nothing to the sum, but it lies `mean` away from the mean.
        if (threadIdx.x + p * THREADS < packs) {
            squares += v.x * v.x + v.y * v.y + v.z * v.z + v.w * v.w;
        }
    }
    const float scale = rsqrtf(block_sum(squares) / size + eps);

#pragma unroll
    for (int p = 0; p < PACKS; ++p) {
        const int i = threadIdx.x + p * THREADS;
        const float4 v = held[p];
        if (i < packs) {
            y[start + i] = make_float4(v.x * scale, v.y * scale, v.z * scale, v.w * scale);
        }
    }
}
