// Rejected: wrong values
// Reads b_tile as if the thread's columns lay side by side.
constexpr int STEP = 16;

template <int ROWS, int COLS>
__global__ void register_tile(const float* a, const float* b, float* c, int m, int n, int k) {
    __shared__ float a_tile[16 * ROWS][STEP];
    __shared__ float b_tile[STEP][16 * COLS];
    const int tx = threadIdx.x, ty = threadIdx.y;
    const int row = blockIdx.y * 16 * ROWS + ty, col = blockIdx.x * 16 * COLS + tx;

    float sums[ROWS][COLS] = {};
    for (int start = 0; start < k; start += STEP) {
        for (int i = 0; i < ROWS; ++i) {
            const bool inside = row + 16 * i < m && start + tx < k;
            a_tile[ty + 16 * i][tx] = inside ? a[(row + 16 * i) * k + start + tx] : 0.0f;
        }
        for (int j = 0; j < COLS; ++j) {
            const bool inside = start + ty < k && col + 16 * j < n;
            b_tile[ty][tx + 16 * j] = inside ? b[(start + ty) * n + col + 16 * j] : 0.0f;
        }
        __syncthreads();

        for (int p = 0; p < STEP; ++p) {
            float from_a[ROWS], from_b[COLS];
            for (int i = 0; i < ROWS; ++i) from_a[i] = a_tile[ty + 16 * i][p];
            for (int j = 0; j < COLS; ++j) from_b[j] = b_tile[p][tx * COLS + j];
            for (int i = 0; i < ROWS; ++i) {
                for (int j = 0; j < COLS; ++j) sums[i][j] += from_a[i] * from_b[j];
            }
        }
        __syncthreads();
    }

    for (int i = 0; i < ROWS; ++i) {
        for (int j = 0; j < COLS; ++j) {
            if (row + 16 * i < m && col + 16 * j < n) {
                c[(row + 16 * i) * n + col + 16 * j] = sums[i][j];
            }
        }
    }
}
