// Accesses to shared memory, from single requests with a chosen pattern up to a matrix product.
#include "common/mma.cuh"

constexpr int SLOTS = 1056;
constexpr int TILE = 32;

// A block is one warp, which stores to and then loads from the slots that the host chose.
// Lanes that share a slot store the same value.
template <typename T>
__global__ void visit_slots(const T* x, const int* slots, T* y) {
    __shared__ T tile[SLOTS];
    const int i = blockIdx.x * 32 + threadIdx.x;
    const int slot = slots[i];
    tile[slot] = x[slot];
    __syncthreads();  // keeps the compiler from passing the value along in a register
    y[i] = tile[slot];
}

// One warp reads four 8 x 8 matrices, whose 16-byte rows lie in the slots that the host chose.
template <bool TRANSPOSE>
__global__ void load_matrices(const uint4* x, const int* slots, uint4* y) {
    __shared__ uint4 tile[SLOTS];
    const int i = blockIdx.x * 32 + threadIdx.x;
    const int slot = slots[i];
    tile[slot] = x[slot];
    __syncthreads();  // every row is written before the warp reads them together
    unsigned r[4];
    TRANSPOSE ? ldmatrix_x4_trans(r, &tile[slot]) : ldmatrix_x4(r, &tile[slot]);
    y[i] = make_uint4(r[0], r[1], r[2], r[3]);
}

// y = x.T for n x n matrices, n a multiple of 32. Blocks of 32 x 8 threads.
template <int PADDING>
__global__ void transpose(const float* x, float* y, int n) {
    __shared__ float tile[TILE][TILE + PADDING];
    const int top = blockIdx.y * TILE, left = blockIdx.x * TILE;
    for (int row = threadIdx.y; row < TILE; row += 8) {
        tile[row][threadIdx.x] = x[(top + row) * n + left + threadIdx.x];
    }
    __syncthreads();  // the rows are written before the columns are read
    for (int row = threadIdx.y; row < TILE; row += 8) {
        y[(left + row) * n + top + threadIdx.x] = tile[threadIdx.x][row];
    }
}

// c = a @ b for n x n matrices. Blocks of 16 x 16 threads.
__global__ void tiled_matmul(const float* a, const float* b, float* c, int n) {
    __shared__ float a_tile[16][16], b_tile[16][16];
    const int tx = threadIdx.x, ty = threadIdx.y;
    const int row = blockIdx.y * 16 + ty, col = blockIdx.x * 16 + tx;
    float sum = 0.0f;
    for (int start = 0; start < n; start += 16) {
        a_tile[ty][tx] = row < n && start + tx < n ? a[row * n + start + tx] : 0.0f;
        b_tile[ty][tx] = col < n && start + ty < n ? b[(start + ty) * n + col] : 0.0f;
        __syncthreads();  // both tiles are complete before anyone reads them
        for (int k = 0; k < 16; ++k) sum += a_tile[ty][k] * b_tile[k][tx];
        __syncthreads();  // everyone has finished with them before they are overwritten
    }
    if (row < n && col < n) c[row * n + col] = sum;
}
