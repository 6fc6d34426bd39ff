// y[r][i] = x[r][0] + ... + x[r][i], like torch.cumsum along each row.
//   x, y  [rows, size], for any size from 1 to THREADS
// Launched with one block of THREADS threads for each row.
constexpr int THREADS = 256;

__global__ void prefix_sum(const int* x, int* y, int size) {
    __shared__ int sums[THREADS];
    const size_t start = (size_t)blockIdx.x * size;
    const int t = threadIdx.x;

    // TODO: load the row, run eight rounds at distances 1, 2, 4, ..., 128, and store it.
}
