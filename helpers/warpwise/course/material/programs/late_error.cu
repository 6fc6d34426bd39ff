// Two bad launches, and what each later call says about them.
#include "check.cuh"

__global__ void fill(float* x) {
    x[threadIdx.x] = 1.0f;
}

void report(const char* step, cudaError_t status) {
    std::printf("%-26s %s\n", step, cudaGetErrorString(status));
}

int main() {
    float* x;
    CHECK(cudaMalloc(&x, 2048 * sizeof(float)));

    fill<<<1, 2048>>>(x);
    report("1. too large a block", cudaGetLastError());
    report("2. wait for the GPU", cudaDeviceSynchronize());

    fill<<<1, 32>>>(nullptr);
    report("3. a null pointer", cudaGetLastError());
    float first;
    report("4. an innocent copy", cudaMemcpy(&first, x, sizeof(float), cudaMemcpyDeviceToHost));

    fill<<<1, 32>>>(x);
    report("5. a good launch", cudaGetLastError());
}
