// y[i] = gelu(x[i] * w[i] + b[i]) for every i below n, with one thread for each element.
// gelu(v) = 0.5 v (1 + tanh(0.7978845608 (v + 0.044715 v^3))). Compute in float, never in double.
// Launched with enough blocks of 256 threads to cover n.
__global__ void fused_gelu(const float* x, const float* w, const float* b, float* y, int n) {
    // TODO: find this thread's element, check that it exists, and compute it.
}
