// Copies whose only difference is which addresses a warp touches. One thread for each element.

// y[i] = x[offset + i * stride]: coalesced, shifted off a sector's edge, strided or broadcast.
template <typename T>
__global__ void read_strided(const T* x, T* y, int n, int offset, int stride) {
    const int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) y[i] = x[offset + i * stride];
}

// y[to[i]] = x[from[i]]
__global__ void gather_scatter(const float* x, const int* from, const int* to, float* y, int n) {
    const int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) y[to[i]] = x[from[i]];
}

// The two halves of a branch make a request each.
__global__ void divergent_copy(const float* x, float* y, float* z, int n) {
    const int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= n) return;
    if (i % 3 == 0) {
        y[i] = x[i];
    } else {
        for (int k = 0; k < i % 4; ++k) z[k * n + i] = x[n - 1 - i];
    }
}
