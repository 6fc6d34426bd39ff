// An ordinary test: run a kernel, and compare each of its results with the CPU's.
#include <cmath>

#include "nearest_centre.cu"
#include "support.cuh"

int main() {
    const int n = 64, m = 100;
    const std::vector<float> points = noise(n, 1), centres = noise(m, 2);
    const DeviceArray<float> gpu_points(points), gpu_centres(centres), gpu_distance(n);
    nearest_centre<<<1, 64>>>(gpu_points.data, gpu_centres.data, gpu_distance.data, n, m);
    CHECK(cudaGetLastError());
    const std::vector<float> distance = gpu_distance.to_host();

    int right = 0;
    for (int i = 0; i < n; ++i) {
        float nearest = INFINITY;
        for (float centre : centres) nearest = std::min(nearest, std::abs(points[i] - centre));
        right += distance[i] == nearest;
    }
    std::printf("%d of %d results are right.\n", right, n);
    return right == n ? 0 : 1;
}
