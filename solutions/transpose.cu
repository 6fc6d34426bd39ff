// y = x.T, for x: [rows, cols] and y: [cols, rows]. Blocks of 32 x 8 threads, each block a tile.
//
// Somewhere a warp has to go down a column. In global memory that costs 32 sectors. In shared
// memory it costs nothing, once a column of padding has moved each row one bank further on.
constexpr int TILE = 32;

__global__ void transpose(const float* x, float* y, int rows, int cols) {
    __shared__ float tile[TILE][TILE + 1];
    const int top = blockIdx.y * TILE, left = blockIdx.x * TILE;  // the tile's corner in x
    const int tx = threadIdx.x;

    for (int i = threadIdx.y; i < TILE; i += blockDim.y) {
        if (top + i < rows && left + tx < cols) tile[i][tx] = x[(top + i) * cols + left + tx];
    }
    __syncthreads();  // a column of the tile was written by all eight warps

    // In y the tile's corner is [left][top], and its row i is column i of the tile.
    for (int i = threadIdx.y; i < TILE; i += blockDim.y) {
        if (left + i < cols && top + tx < rows) y[(left + i) * rows + top + tx] = tile[tx][i];
    }
}
