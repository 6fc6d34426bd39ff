// y[i] = gelu(x[i] * w[i] + b[i]), with one thread for each element.
// Three loads and one store: what lies between them stays in registers.
__global__ void fused_gelu(const float* x, const float* w, const float* b, float* y, int n) {
    const int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= n) return;  // the last block may have threads to spare

    const float v = x[i] * w[i] + b[i];
    // Every literal ends in f. One without it would turn the arithmetic around it into double.
    y[i] = 0.5f * v * (1.0f + tanhf(0.7978845608f * (v + 0.044715f * v * v * v)));
}
