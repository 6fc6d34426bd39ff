// Add up each plane: sums[p] = x[p][0] + ... + x[p][size - 1].
//   x     [planes, size], for any size from 1 up
//   sums  [planes]
// Launched with one block of THREADS threads for each plane.
constexpr int THREADS = 256;

__global__ void plane_sum(const float* x, float* sums, int size) {
    __shared__ float partial[THREADS];
    const float* plane = x + (size_t)blockIdx.x * size;
    const int t = threadIdx.x;

    // TODO: add up this thread's share of the plane, and put the result in partial[t].

    // TODO: fold partial in half, again and again, until partial[0] holds the total.

    // TODO: have one thread write sums[blockIdx.x].
}
