// Rejected: fault race
// Reads a column that other warps may not have written yet.
constexpr int TILE = 32;

__global__ void transpose(const float* x, float* y, int rows, int cols) {
    __shared__ float tile[TILE][TILE + 1];
    const int top = blockIdx.y * TILE, left = blockIdx.x * TILE;
    const int tx = threadIdx.x;

    for (int i = threadIdx.y; i < TILE; i += blockDim.y) {
        if (top + i < rows && left + tx < cols) tile[i][tx] = x[(top + i) * cols + left + tx];
    }

    for (int i = threadIdx.y; i < TILE; i += blockDim.y) {
        if (left + i < cols && top + tx < rows) y[(left + i) * rows + top + tx] = tile[tx][i];
    }
}
