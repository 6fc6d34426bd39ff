// best[p] = the index of the largest value in plane p. Of equal values, the first wins.
//   x     [planes, size], for any size from 1 up; values may be negative or -INFINITY, never NaN
//   best  [planes]
// Launched with one block of THREADS threads for each plane.
constexpr int THREADS = 256;
constexpr int WARPS = THREADS / 32;

__global__ void plane_argmax(const float* x, int* best, int size) {
    const float* plane = x + (size_t)blockIdx.x * size;

    // TODO: a reduction that carries a value together with its index.
}
