// c = a @ b, for a: [m, k] and b: [k, n]. Blocks of 16 x 16 threads, each block 128 x 128 of c.
// This is right, but it reads shared memory one float at a time, and has two barriers in a step.
constexpr int TILE = 128, STEP = 8, THREADS = 256;

__global__ void double_buffer(const float* a, const float* b, float* c, int m, int n, int k) {
    // TODO: two of each tile, with a's transposed and padded, and both aligned for float4.
    __shared__ float a_tile[TILE][STEP];
    __shared__ float b_tile[STEP][TILE];
    const int tx = threadIdx.x, ty = threadIdx.y;
    const int top = blockIdx.y * TILE, left = blockIdx.x * TILE;

    float sums[8][8] = {};
    for (int start = 0; start < k; start += STEP) {
        // TODO: load the next step's values before the arithmetic, and store them after it.
        for (int pass = 0; pass < 4; ++pass) {
            const int cell = pass * THREADS + ty * 16 + tx;
            const int row = top + cell / STEP, a_k = start + cell % STEP;
            a_tile[cell / STEP][cell % STEP] = row < m && a_k < k ? a[row * k + a_k] : 0.0f;
            const int b_k = start + cell / TILE, col = left + cell % TILE;
            b_tile[cell / TILE][cell % TILE] = b_k < k && col < n ? b[b_k * n + col] : 0.0f;
        }
        __syncthreads();  // both tiles are complete before anyone reads them

        for (int p = 0; p < STEP; ++p) {
            // TODO: give the thread two quads of rows and two of columns, each one float4 read.
            float from_a[8], from_b[8];
            for (int i = 0; i < 8; ++i) from_a[i] = a_tile[ty + 16 * i][p];
            for (int j = 0; j < 8; ++j) from_b[j] = b_tile[p][tx + 16 * j];
            for (int i = 0; i < 8; ++i) {
                for (int j = 0; j < 8; ++j) sums[i][j] += from_a[i] * from_b[j];
            }
        }
        __syncthreads();  // everyone has finished reading before the next step overwrites them
    }

    for (int i = 0; i < 8; ++i) {
        for (int j = 0; j < 8; ++j) {
            const int row = top + ty + 16 * i, col = left + tx + 16 * j;
            if (row < m && col < n) c[row * n + col] = sums[i][j];
        }
    }
}
