// A whole CUDA program: no Python, and no PyTorch.
#include <vector>

#include "check.cuh"

__global__ void square(float* x, int n) {
    const int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) x[i] *= x[i];
}

int main() {
    std::vector<float> host = {1, 2, 3, 4, 5};
    const int n = host.size();
    const size_t bytes = n * sizeof(float);

    float* device;  // an address in the GPU's memory, which the CPU must not follow
    CHECK(cudaMalloc(&device, bytes));
    CHECK(cudaMemcpy(device, host.data(), bytes, cudaMemcpyHostToDevice));

    square<<<(n + 255) / 256, 256>>>(device, n);
    CHECK(cudaGetLastError());  // a launch returns no status, so ask for it

    CHECK(cudaMemcpy(host.data(), device, bytes, cudaMemcpyDeviceToHost));  // waits for the kernel
    CHECK(cudaFree(device));
    for (float value : host) std::printf("%g\n", value);
}
