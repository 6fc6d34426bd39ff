// Rejected: fault
// Guards the stores with the indices of the loads.
constexpr int TILE = 32;

__global__ void transpose(const float* x, float* y, int rows, int cols) {
    __shared__ float tile[TILE][TILE + 1];
    const int top = blockIdx.y * TILE, left = blockIdx.x * TILE;
    const int tx = threadIdx.x;

    for (int i = threadIdx.y; i < TILE; i += blockDim.y) {
        if (top + i < rows && left + tx < cols) tile[i][tx] = x[(top + i) * cols + left + tx];
    }
    __syncthreads();

    for (int i = threadIdx.y; i < TILE; i += blockDim.y) {
        if (top + i < rows && left + tx < cols) y[(left + i) * rows + top + tx] = tile[tx][i];
    }
}
