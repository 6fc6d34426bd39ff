// Times the launches of three_kernels.cu, beside a copy that moves as many bytes as each of them.
#include "frame_median.cu"
#include "row_lengths.cu"
#include "support.cuh"
#include "tone_curve.cu"

template <typename Work>
void report(const char* name, Work work) {
    const float time = milliseconds(work);
    CHECK(cudaGetLastError());
    std::printf("%-13s %6.0f us\n", name, 1000 * time);
}

int main() {
    const int values = 1 << 26;
    const DeviceArray<float> x(noise(values)), y(values / 2);
    const int width = 256, rows = values / width;
    const int n = values / 2, rounds = 12;
    const int frames = 15, pixels = values / 16;

    report("a copy",
           [&] { CHECK(cudaMemcpy(y.data, x.data, n * sizeof(float), cudaMemcpyDeviceToDevice)); });
    report("row_lengths", [&] { row_lengths<<<rows / 256, 256>>>(x.data, y.data, rows, width); });
    report("tone_curve", [&] { tone_curve<<<n / 256, 256>>>(x.data, y.data, rounds, n); });
    report("frame_median",
           [&] { frame_median<<<pixels / 256, 256>>>(x.data, y.data, frames, pixels); });
}
