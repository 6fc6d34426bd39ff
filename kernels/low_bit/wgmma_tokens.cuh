// wgmma with A in registers, for every N that is a multiple of 16. Here N counts tokens, and a
// product takes time in proportion to it, so a tile should have no more than it needs.
//
// Needs: sm_90a
#pragma once

#include "hopper/wgmma.cuh"

// clang-format off
#define PRODUCT(N, D, ADD, A_AND_B)                                                     \
    if constexpr (COUNT == D) {                                                         \
        WGMMA(N, D, ADD, A_AND_B ", add, 1, 1, 0",                                      \
              "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "l"(b.bits))                  \
    }
// clang-format on

// Starts D += A * B, where a row of B's panel is a token.
template <typename T, int COUNT>
__device__ __forceinline__ void wgmma_tokens(float (&d)[COUNT], const unsigned (&a)[4],
                                             Descriptor<false> b, bool add) {
    static_assert(COUNT % 8 == 0 && COUNT <= 128, "N must be a multiple of 16, up to 256");
    PRODUCT(16, 8, "%8", "{%9, %10, %11, %12}, %13")
    PRODUCT(32, 16, "%16", "{%17, %18, %19, %20}, %21")
    PRODUCT(48, 24, "%24", "{%25, %26, %27, %28}, %29")
    PRODUCT(64, 32, "%32", "{%33, %34, %35, %36}, %37")
    PRODUCT(80, 40, "%40", "{%41, %42, %43, %44}, %45")
    PRODUCT(96, 48, "%48", "{%49, %50, %51, %52}, %53")
    PRODUCT(112, 56, "%56", "{%57, %58, %59, %60}, %61")
    PRODUCT(128, 64, "%64", "{%65, %66, %67, %68}, %69")
    PRODUCT(144, 72, "%72", "{%73, %74, %75, %76}, %77")
    PRODUCT(160, 80, "%80", "{%81, %82, %83, %84}, %85")
    PRODUCT(176, 88, "%88", "{%89, %90, %91, %92}, %93")
    PRODUCT(192, 96, "%96", "{%97, %98, %99, %100}, %101")
    PRODUCT(208, 104, "%104", "{%105, %106, %107, %108}, %109")
    PRODUCT(224, 112, "%112", "{%113, %114, %115, %116}, %117")
    PRODUCT(240, 120, "%120", "{%121, %122, %123, %124}, %125")
    PRODUCT(256, 128, "%128", "{%129, %130, %131, %132}, %133")
}

// As `pin` does for D: keeps the arithmetic that makes `a` ahead of `begin_products`. Between two
// products of one batch, it would hold up the tensor cores.
__device__ __forceinline__ void pin_fragment(unsigned (&a)[4]) {
#pragma unroll
    for (int i = 0; i < 4; ++i) asm volatile("" : "+r"(a[i]));
}
