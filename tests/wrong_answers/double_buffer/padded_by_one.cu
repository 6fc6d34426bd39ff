// Rejected: fault misaligned
// Padding by one float leaves the quads of most rows misaligned.
constexpr int TILE = 128, STEP = 8, THREADS = 256;

__device__ int place(int t, int i) {
    return i / 4 * 64 + t * 4 + i % 4;
}

__device__ void read_quads(float* values, const float* tile_row, int t) {
    for (int i = 0; i < 8; i += 4) {
        const float4 quad = *reinterpret_cast<const float4*>(tile_row + place(t, i));
        values[i] = quad.x;
        values[i + 1] = quad.y;
        values[i + 2] = quad.z;
        values[i + 3] = quad.w;
    }
}

__global__ void __launch_bounds__(THREADS, 2)
    double_buffer(const float* a, const float* b, float* c, int m, int n, int k) {
    __shared__ __align__(16) float a_tiles[2][STEP][TILE + 1];
    __shared__ __align__(16) float b_tiles[2][STEP][TILE];
    const int tx = threadIdx.x, ty = threadIdx.y;
    const int top = blockIdx.y * TILE, left = blockIdx.x * TILE;

    float sums[8][8] = {};
    int filling = 0;
    for (int start = 0; start < k + STEP; start += STEP) {
        float next_a[4], next_b[4];
        for (int pass = 0; pass < 4; ++pass) {
            const int cell = pass * THREADS + ty * 16 + tx;
            const int row = top + cell / STEP, a_k = start + cell % STEP;
            next_a[pass] = row < m && a_k < k ? a[row * k + a_k] : 0.0f;
            const int b_k = start + cell / TILE, col = left + cell % TILE;
            next_b[pass] = b_k < k && col < n ? b[b_k * n + col] : 0.0f;
        }

        if (start > 0) {
            for (int p = 0; p < STEP; ++p) {
                float from_a[8], from_b[8];
                read_quads(from_a, a_tiles[1 - filling][p], ty);
                read_quads(from_b, b_tiles[1 - filling][p], tx);
                for (int i = 0; i < 8; ++i) {
                    for (int j = 0; j < 8; ++j) sums[i][j] += from_a[i] * from_b[j];
                }
            }
        }

        for (int pass = 0; pass < 4; ++pass) {
            const int cell = pass * THREADS + ty * 16 + tx;
            a_tiles[filling][cell % STEP][cell / STEP] = next_a[pass];
            b_tiles[filling][cell / TILE][cell % TILE] = next_b[pass];
        }
        __syncthreads();
        filling = 1 - filling;
    }

    for (int i = 0; i < 8; ++i) {
        for (int j = 0; j < 8; ++j) {
            const int row = top + place(ty, i), col = left + place(tx, j);
            if (row < m && col < n) c[row * n + col] = sums[i][j];
        }
    }
}
