// What the longer programs share: arrays that free themselves, and a stopwatch.
#pragma once

#include <algorithm>
#include <vector>

#include "check.cuh"

// Owns its GPU memory as a tensor does, and frees it on going out of scope.
template <typename T>
struct DeviceArray {
    T* data;
    size_t size;

    explicit DeviceArray(size_t size) : size(size) {
        CHECK(cudaMalloc(&data, size * sizeof(T)));
    }
    explicit DeviceArray(const std::vector<T>& values) : DeviceArray(values.size()) {
        CHECK(cudaMemcpy(data, values.data(), size * sizeof(T), cudaMemcpyHostToDevice));
    }
    DeviceArray(const DeviceArray&) = delete;  // a copy would free the memory a second time
    DeviceArray& operator=(const DeviceArray&) = delete;
    ~DeviceArray() {
        cudaFree(data);
    }

    std::vector<T> to_host() const {
        std::vector<T> values(size);
        CHECK(cudaMemcpy(values.data(), data, size * sizeof(T), cudaMemcpyDeviceToHost));
        return values;
    }
};

// Values from 0 to 1 that look random, and are the same on every run.
inline std::vector<float> noise(size_t size, unsigned state = 1) {
    std::vector<float> values(size);
    for (float& value : values) {
        state = state * 1664525u + 1013904223u;
        value = (state >> 8) / 16777216.0f;
    }
    return values;
}

// The median of five runs. The default stream waits for those made by cudaStreamCreate, and they
// for it, so its two events enclose their work too.
template <typename Work>
float milliseconds(Work work) {
    cudaEvent_t start, stop;
    CHECK(cudaEventCreate(&start));
    CHECK(cudaEventCreate(&stop));
    work();  // warm up
    std::vector<float> times(5);
    for (float& time : times) {
        CHECK(cudaEventRecord(start));
        work();
        CHECK(cudaEventRecord(stop));
        CHECK(cudaEventSynchronize(stop));
        CHECK(cudaEventElapsedTime(&time, start, stop));
    }
    CHECK(cudaEventDestroy(start));
    CHECK(cudaEventDestroy(stop));
    std::sort(times.begin(), times.end());
    return times[times.size() / 2];
}
