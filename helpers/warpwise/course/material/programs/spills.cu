// A thread's 8 x 8 tile of a matrix product: 64 sums, all in use throughout the loop.
extern "C" __global__ void tile(const float* a, const float* b, float* c, int depth) {
    a += threadIdx.x * depth * 8;
    b += threadIdx.x * depth * 8;
    c += threadIdx.x * 64;
    float sums[8][8] = {};
    for (int k = 0; k < depth; ++k) {
        for (int i = 0; i < 8; ++i) {
            for (int j = 0; j < 8; ++j) sums[i][j] += a[k * 8 + i] * b[k * 8 + j];
        }
    }
    for (int i = 0; i < 8; ++i) {
        for (int j = 0; j < 8; ++j) c[i * 8 + j] = sums[i][j];
    }
}
