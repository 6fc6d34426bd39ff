// c = a @ b, with ROWS x COLS elements of c in each thread's registers.
// a: [m, k]   b: [k, n]   c: [m, n]   Blocks of 16 x 16 threads, each block a tile of c.
constexpr int STEP = 16;  // how far along k the tiles reach

template <int ROWS, int COLS>
__global__ void register_tile(const float* a, const float* b, float* c, int m, int n, int k) {
    __shared__ float a_tile[16 * ROWS][STEP];
    __shared__ float b_tile[STEP][16 * COLS];
    const int tx = threadIdx.x, ty = threadIdx.y;
    // sums[i][j] is c[row + 16 * i][col + 16 * j].
    const int row = blockIdx.y * 16 * ROWS + ty, col = blockIdx.x * 16 * COLS + tx;

    float sums[ROWS][COLS] = {};
    for (int start = 0; start < k; start += STEP) {
        for (int i = 0; i < ROWS; ++i) {
            const bool inside = row + 16 * i < m && start + tx < k;
            a_tile[ty + 16 * i][tx] = inside ? a[(row + 16 * i) * k + start + tx] : 0.0f;
        }
        // TODO: fill b_tile in the same way.
        __syncthreads();  // both tiles are complete before anyone reads them

        for (int p = 0; p < STEP; ++p) {
            // TODO: read this thread's ROWS values from column p of a_tile, and its COLS values
            // from row p of b_tile. Add every product of the two to its sum.
        }
        __syncthreads();  // everyone has finished reading before the next step overwrites them
    }

    // TODO: store the sums that lie inside c.
}
