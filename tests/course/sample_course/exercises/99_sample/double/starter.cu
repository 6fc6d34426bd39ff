__global__ void twice(float* x, float* y, int rows, int columns) {
    // TODO
}
