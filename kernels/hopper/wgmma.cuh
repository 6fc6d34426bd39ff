// wgmma: four neighbouring warps, a *warpgroup*, start D += A * B and carry on while it runs.
//
// A is 64 x 16, B is 16 x N and D is 64 x N. B is read straight from shared memory, and A from
// there or from registers. Warp w has rows 16w to 16w + 15 of D, as N / 8 of the fragments that
// common/mma.cuh describes, one after another in an array of N / 2 floats.
//
// All 128 threads must call these functions together.
//
// Needs: sm_90a
#pragma once

#include "hopper/tma.cuh"

constexpr int WARPGROUP = 128;  // threads
constexpr int WGMMA_M = 64, WGMMA_K = 16;

// Tells wgmma where an operand lies in swizzled panels. K_IS_ROW says that k picks a panel's row,
// as in a row-major B. Otherwise it picks the column, as in a row-major A.
template <bool K_IS_ROW>
struct Descriptor {
    uint64_t bits;

    // The same part of a tile that lies `bytes` further on.
    __device__ Descriptor after(unsigned bytes) const {
        return {bits >> 32 << 32 | (static_cast<unsigned>(bits) + bytes / 16)};
    }
};

// The part of a tile that starts at `k`, and at `first` along its other dimension, m or n.
template <bool K_IS_ROW, int ROWS, int PANELS>
__device__ __forceinline__ Descriptor<K_IS_ROW> describe(const Panel<ROWS> (&tile)[PANELS],
                                                         int first, int k) {
    const unsigned row = K_IS_ROW ? k : first, column = K_IS_ROW ? first : k;
    // All in units of 16 bytes. The start is given as if there were no swizzle.
    constexpr unsigned NEXT_PANEL = 8 * ROWS, NEXT_8_ROWS = 8 * 8, SWIZZLE_128_BYTES = 1;
    const unsigned tile_start = shared_address(&tile) / 16 % (1 << 14);
    const unsigned offset = column / PANEL_COLUMNS * NEXT_PANEL + 8 * row + column / 8 % 8;
    const unsigned low = tile_start + offset + (NEXT_PANEL << 16);
    constexpr uint64_t HIGH = NEXT_8_ROWS | SWIZZLE_128_BYTES << 30;
    return {HIGH << 32 | low};
}

// Comes before a batch of wgmmas: earlier writes to their registers finish first.
__device__ __forceinline__ void begin_products() {
    asm volatile("wgmma.fence.sync.aligned;" ::: "memory");
}

// Closes a batch.
__device__ __forceinline__ void commit_products() {
    asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory");
}

// Waits until all but the PENDING latest batches have finished.
template <int PENDING>
__device__ __forceinline__ void wait_for_products() {
    asm volatile("wgmma.wait_group.sync.aligned %0;" ::"n"(PENDING) : "memory");
}

// The compiler believes that a wgmma's result is there at once. This emits nothing, but keeps it
// from moving a use of `d` to the other side of a wait.
template <int COUNT>
__device__ __forceinline__ void pin(float (&d)[COUNT]) {
#pragma unroll
    for (int i = 0; i < COUNT; ++i) asm volatile("" : "+f"(d[i])::"memory");
}

// Inline PTX has no arrays, so each register of D has to be spelled out, twice.
// clang-format off
#define NAMES_8 "%0, %1, %2, %3, %4, %5, %6, %7"
#define NAMES_16 NAMES_8 ", %8, %9, %10, %11, %12, %13, %14, %15"
#define NAMES_24 NAMES_16 ", %16, %17, %18, %19, %20, %21, %22, %23"
#define NAMES_32 NAMES_24 ", %24, %25, %26, %27, %28, %29, %30, %31"
#define NAMES_40 NAMES_32 ", %32, %33, %34, %35, %36, %37, %38, %39"
#define NAMES_48 NAMES_40 ", %40, %41, %42, %43, %44, %45, %46, %47"
#define NAMES_56 NAMES_48 ", %48, %49, %50, %51, %52, %53, %54, %55"
#define NAMES_64 NAMES_56 ", %56, %57, %58, %59, %60, %61, %62, %63"
#define NAMES_72 NAMES_64 ", %64, %65, %66, %67, %68, %69, %70, %71"
#define NAMES_80 NAMES_72 ", %72, %73, %74, %75, %76, %77, %78, %79"
#define NAMES_88 NAMES_80 ", %80, %81, %82, %83, %84, %85, %86, %87"
#define NAMES_96 NAMES_88 ", %88, %89, %90, %91, %92, %93, %94, %95"
#define NAMES_104 NAMES_96 ", %96, %97, %98, %99, %100, %101, %102, %103"
#define NAMES_112 NAMES_104 ", %104, %105, %106, %107, %108, %109, %110, %111"
#define NAMES_120 NAMES_112 ", %112, %113, %114, %115, %116, %117, %118, %119"
#define NAMES_128 NAMES_120 ", %120, %121, %122, %123, %124, %125, %126, %127"
#define VALUES_4(i) "+f"(d[i]), "+f"(d[i + 1]), "+f"(d[i + 2]), "+f"(d[i + 3])
#define VALUES_8(i) VALUES_4(i), VALUES_4(i + 4)
#define VALUES_16(i) VALUES_8(i), VALUES_8(i + 8)
#define VALUES_24(i) VALUES_16(i), VALUES_8(i + 16)
#define VALUES_32(i) VALUES_24(i), VALUES_8(i + 24)
#define VALUES_40(i) VALUES_32(i), VALUES_8(i + 32)
#define VALUES_48(i) VALUES_40(i), VALUES_8(i + 40)
#define VALUES_56(i) VALUES_48(i), VALUES_8(i + 48)
#define VALUES_64(i) VALUES_56(i), VALUES_8(i + 56)
#define VALUES_72(i) VALUES_64(i), VALUES_8(i + 64)
#define VALUES_80(i) VALUES_72(i), VALUES_8(i + 72)
#define VALUES_88(i) VALUES_80(i), VALUES_8(i + 80)
#define VALUES_96(i) VALUES_88(i), VALUES_8(i + 88)
#define VALUES_104(i) VALUES_96(i), VALUES_8(i + 96)
#define VALUES_112(i) VALUES_104(i), VALUES_8(i + 104)
#define VALUES_120(i) VALUES_112(i), VALUES_8(i + 112)
#define VALUES_128(i) VALUES_120(i), VALUES_8(i + 120)

// After A and B come: whether to add to D, the signs of A and B, and whether k picks their rows.
#define WGMMA_OF(TYPE, N, COUNT, ADD, OPERANDS, ...)                                 \
    asm volatile("{ .reg .pred add; setp.ne.b32 add, " ADD ", 0;\n"                  \
                 "wgmma.mma_async.sync.aligned.m64n" #N "k16.f32." TYPE "." TYPE     \
                 " {" NAMES_##COUNT "}, " OPERANDS "; }"                             \
                 : VALUES_##COUNT(0) : "r"(int{add}), __VA_ARGS__)
#define WGMMA(...)                                                   \
    if constexpr (IS_HALF<T>) { WGMMA_OF("f16", __VA_ARGS__); }      \
    else { WGMMA_OF("bf16", __VA_ARGS__); }
// clang-format on

template <typename T>
constexpr bool IS_HALF = false;
template <>
constexpr bool IS_HALF<__half> = true;

// Starts D += A * B, or D = A * B if `add` is false. T is __half or __nv_bfloat16.
template <typename T, int COUNT, bool A_ROWS, bool B_ROWS>
__device__ __forceinline__ void wgmma(float (&d)[COUNT], Descriptor<A_ROWS> a, Descriptor<B_ROWS> b,
                                      bool add = true) {
    static_assert(COUNT % 8 == 0 && COUNT <= 128, "N must be a multiple of 16, up to 256");
    // clang-format off
#define WGMMA_IF(N, D, A, B, A_ORDER, B_ORDER)                                       \
    if constexpr (COUNT == D) {                                                      \
        WGMMA(N, D, "%" #D, "%" #A ", %" #B ", add, 1, 1, %" #A_ORDER ", %" #B_ORDER, \
              "l"(a.bits), "l"(b.bits), "n"(int{A_ROWS}), "n"(int{B_ROWS}))          \
    }
    WGMMA_IF(16, 8, 9, 10, 11, 12)
    WGMMA_IF(32, 16, 17, 18, 19, 20)
    WGMMA_IF(48, 24, 25, 26, 27, 28)
    WGMMA_IF(64, 32, 33, 34, 35, 36)
    WGMMA_IF(80, 40, 41, 42, 43, 44)
    WGMMA_IF(96, 48, 49, 50, 51, 52)
    WGMMA_IF(112, 56, 57, 58, 59, 60)
    WGMMA_IF(128, 64, 65, 66, 67, 68)
    WGMMA_IF(144, 72, 73, 74, 75, 76)
    WGMMA_IF(160, 80, 81, 82, 83, 84)
    WGMMA_IF(176, 88, 89, 90, 91, 92)
    WGMMA_IF(192, 96, 97, 98, 99, 100)
    WGMMA_IF(208, 104, 105, 106, 107, 108)
    WGMMA_IF(224, 112, 113, 114, 115, 116)
    WGMMA_IF(240, 120, 121, 122, 123, 124)
    WGMMA_IF(256, 128, 129, 130, 131, 132)
#undef WGMMA_IF
    // clang-format on
}

// The same with A in registers: each warp has its 16 rows as a fragment of mma.sync.
template <typename T, int COUNT, bool B_ROWS>
__device__ __forceinline__ void wgmma(float (&d)[COUNT], const unsigned (&a)[4],
                                      Descriptor<B_ROWS> b, bool add = true) {
#define INPUTS "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "l"(b.bits), "n"(int{B_ROWS})
    if constexpr (COUNT == 32) {
        WGMMA(64, 32, "%32", "{%33, %34, %35, %36}, %37, add, 1, 1, %38", INPUTS)
    } else if constexpr (COUNT == 64) {
        WGMMA(128, 64, "%64", "{%65, %66, %67, %68}, %69, add, 1, 1, %70", INPUTS)
    } else if constexpr (COUNT == 96) {
        WGMMA(192, 96, "%96", "{%97, %98, %99, %100}, %101, add, 1, 1, %102", INPUTS)
    } else {
        static_assert(COUNT == 128, "N must be a multiple of 64, up to 256");
        WGMMA(256, 128, "%128", "{%129, %130, %131, %132}, %133, add, 1, 1, %134", INPUTS)
    }
#undef INPUTS
}

// Rounds 16 columns of D, from column 16 * step on. They then have the layout of an A fragment.
template <typename T, int COUNT>
__device__ __forceinline__ void pack_fragment(unsigned (&a)[4], const float (&d)[COUNT], int step) {
#pragma unroll
    for (int i = 0; i < 4; ++i) a[i] = pack_pair<T>(d[8 * step + 2 * i], d[8 * step + 2 * i + 1]);
}
