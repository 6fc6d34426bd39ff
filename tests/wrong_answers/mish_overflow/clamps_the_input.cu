// Rejected: wrong values is 20
__global__ void mish(const float* x, float* y, int n) {
    const int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= n) return;

    const float v = fminf(x[i], 20.0f);
    const float softplus = v > 20.0f ? v : log1pf(expf(v));
    y[i] = v * tanhf(softplus);
}
