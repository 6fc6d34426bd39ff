// A prefix sum from CUB, timed beside a copy of the same array.
#include <cub/device/device_scan.cuh>
#include <numeric>

#include "support.cuh"

int main() {
    const int n = 1 << 26;
    std::vector<int> values(n);
    for (int i = 0; i < n; ++i) values[i] = i % 7;
    const DeviceArray<int> x(values), y(n);

    // CUB allocates nothing. Given no scratch memory, it only says how much it needs.
    size_t bytes = 0;
    CHECK(cub::DeviceScan::InclusiveSum(nullptr, bytes, x.data, y.data, n));
    const DeviceArray<char> scratch(bytes);
    const auto scan = [&] {
        CHECK(cub::DeviceScan::InclusiveSum(scratch.data, bytes, x.data, y.data, n));
    };
    const auto copy = [&] {
        CHECK(cudaMemcpy(y.data, x.data, n * sizeof(int), cudaMemcpyDeviceToDevice));
    };
    std::printf("a copy      %.3f ms\n", milliseconds(copy));
    std::printf("CUB's scan  %.3f ms\n", milliseconds(scan));

    std::partial_sum(values.begin(), values.end(), values.begin());
    const bool right = y.to_host() == values;
    std::printf("The sums are %s.\n", right ? "right" : "wrong");
    return right ? 0 : 1;
}
