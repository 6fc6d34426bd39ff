// One launch of each of three kernels, for a profiler to watch. Each has about 256 MiB to move.
#include "frame_median.cu"
#include "row_lengths.cu"
#include "support.cuh"
#include "tone_curve.cu"

int main() {
    const int values = 1 << 26;
    const DeviceArray<float> x(noise(values)), y(values / 2);

    const int width = 256, rows = values / width;
    row_lengths<<<rows / 256, 256>>>(x.data, y.data, rows, width);
    CHECK(cudaGetLastError());

    const int n = values / 2, rounds = 12;
    tone_curve<<<n / 256, 256>>>(x.data, y.data, rounds, n);
    CHECK(cudaGetLastError());

    const int frames = 15, pixels = values / 16;
    frame_median<<<pixels / 256, 256>>>(x.data, y.data, frames, pixels);
    CHECK(cudaGetLastError());
    CHECK(cudaDeviceSynchronize());
}
