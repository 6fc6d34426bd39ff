// y[i] = x[i] where x[i] is positive, and slope * x[i] elsewhere, for every i below n.
// Launched with enough blocks of 256 threads to cover n.
__global__ void leaky_relu(const float* x, float* y, float slope, int n) {
    // TODO: find this thread's element, guard it, and write it.
}
