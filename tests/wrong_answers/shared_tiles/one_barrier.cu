// Rejected: fault race
// Nothing stops a quick warp from overwriting the tiles.
constexpr int TILE = 16;

__global__ void shared_tiles(const float* a, const float* b, float* c, int m, int n, int k) {
    __shared__ float a_tile[TILE][TILE];
    __shared__ float b_tile[TILE][TILE];
    const int tx = threadIdx.x, ty = threadIdx.y;
    const int row = blockIdx.y * TILE + ty, col = blockIdx.x * TILE + tx;

    float sum = 0.0f;
    for (int start = 0; start < k; start += TILE) {
        a_tile[ty][tx] = row < m && start + tx < k ? a[row * k + start + tx] : 0.0f;
        b_tile[ty][tx] = start + ty < k && col < n ? b[(start + ty) * n + col] : 0.0f;
        __syncthreads();

        for (int p = 0; p < TILE; ++p) sum += a_tile[ty][p] * b_tile[p][tx];
    }
    if (row < m && col < n) c[row * n + col] = sum;
}
