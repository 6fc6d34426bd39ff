#pragma once

#include <cstdio>
#include <cstdlib>

// CUDA's functions throw nothing: each returns a status, which is lost unless you look at it.
inline void check(cudaError_t status, const char* file, int line) {
    if (status == cudaSuccess) return;
    std::printf("%s:%d: %s\n", file, line, cudaGetErrorString(status));
    std::exit(1);
}

#define CHECK(call) check(call, __FILE__, __LINE__)
