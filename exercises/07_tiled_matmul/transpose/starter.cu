// y = x.T, for x: [rows, cols] and y: [cols, rows]. Blocks of 32 x 8 threads, each block a tile.
// This is right, but its stores do not coalesce.
constexpr int TILE = 32;

__global__ void transpose(const float* x, float* y, int rows, int cols) {
    const int top = blockIdx.y * TILE, left = blockIdx.x * TILE;  // the tile's corner in x
    const int tx = threadIdx.x;

    // TODO: go through shared memory, so that tx runs along a row of x, and then along a row of y.
    for (int i = threadIdx.y; i < TILE; i += blockDim.y) {
        if (top + i < rows && left + tx < cols) {
            y[(left + tx) * rows + top + i] = x[(top + i) * cols + left + tx];
        }
    }
}
