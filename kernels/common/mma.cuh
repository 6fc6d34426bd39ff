// Tensor cores: one warp multiplies small matrices with one instruction, C += A * B.
//
// A is 16 x K, B is K x 8 and C is 16 x 8. Each lane holds a fixed part of each, its *fragment*.
// With g = lane / 4 and t = lane % 4:
//
//   C, floats                 c[0] = C[g][2t]          c[1] = C[g][2t + 1]
//                             c[2] = C[g + 8][2t]      c[3] = C[g + 8][2t + 1]
//
//   16-bit inputs (K = 16), two neighbours along K packed in each register
//                             a[0] = A[g][2t..]        a[2] = A[g][2t + 8..]
//                             a[1] = A[g + 8][2t..]    a[3] = A[g + 8][2t + 8..]
//                             b0 = B[2t..][g]          b1 = B[2t + 8..][g]
//
//   TF32 inputs (K = 8)       a[0] = A[g][t]           a[2] = A[g][t + 4]
//                             a[1] = A[g + 8][t]       a[3] = A[g + 8][t + 4]
//                             b0 = B[t][g]             b1 = B[t + 4][g]
//
// All 32 lanes must call these functions together.
#pragma once

#include <cuda_bf16.h>
#include <cuda_fp16.h>

// Instructions that work only on shared memory take a 32-bit offset in place of a pointer.
__device__ __forceinline__ unsigned shared_address(const void* pointer) {
    return static_cast<unsigned>(__cvta_generic_to_shared(pointer));
}

// ldmatrix reads four matrices from shared memory, each 8 rows of 16 bytes. Lanes 8m to
// 8m + 7 pass the addresses of matrix m's rows, 16-byte aligned. Every lane then finds bytes
// 4t to 4t + 3 of that matrix's row g in r[m]: two 16-bit values, or one float.
__device__ __forceinline__ void ldmatrix_x4(unsigned (&r)[4], const void* row) {
    asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
                 : "=r"(r[0]), "=r"(r[1]), "=r"(r[2]), "=r"(r[3])
                 : "r"(shared_address(row))
                 : "memory");
}

// The same, with each matrix of 16-bit values transposed: r[m] holds column g of rows 2t and
// 2t + 1. Use it for a B operand whose rows in shared memory are indexed by K.
__device__ __forceinline__ void ldmatrix_x4_trans(unsigned (&r)[4], const void* row) {
    asm volatile("ldmatrix.sync.aligned.m8n8.x4.trans.shared.b16 {%0, %1, %2, %3}, [%4];"
                 : "=r"(r[0]), "=r"(r[1]), "=r"(r[2]), "=r"(r[3])
                 : "r"(shared_address(row))
                 : "memory");
}

// C += A * B with K = 8 in fp16, the only shape that a T4 has for floating-point inputs.
__device__ __forceinline__ void mma_m16n8k8_half(float (&c)[4], unsigned a0, unsigned a1,
                                                 unsigned b0) {
    asm volatile(
        "mma.sync.aligned.m16n8k8.row.col.f32.f16.f16.f32 "
        "{%0, %1, %2, %3}, {%4, %5}, {%6}, {%0, %1, %2, %3};"
        : "+f"(c[0]), "+f"(c[1]), "+f"(c[2]), "+f"(c[3])
        : "r"(a0), "r"(a1), "r"(b0));
}

// C += A * B with K = 16. T is __half, or from sm_80 on __nv_bfloat16.
template <typename T>
__device__ void mma_m16n8k16(float (&c)[4], const unsigned (&a)[4], unsigned b0,
                             unsigned b1) = delete;

template <>
__device__ __forceinline__ void mma_m16n8k16<__half>(float (&c)[4], const unsigned (&a)[4],
                                                     unsigned b0, unsigned b1) {
#if __CUDA_ARCH__ >= 800
    asm volatile(
        "mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 "
        "{%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
        : "+f"(c[0]), "+f"(c[1]), "+f"(c[2]), "+f"(c[3])
        : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b0), "r"(b1));
#else
    // A fragment with K = 16 is two fragments with K = 8, side by side.
    mma_m16n8k8_half(c, a[0], a[1], b0);
    mma_m16n8k8_half(c, a[2], a[3], b1);
#endif
}

#if __CUDA_ARCH__ >= 800

template <>
__device__ __forceinline__ void mma_m16n8k16<__nv_bfloat16>(float (&c)[4], const unsigned (&a)[4],
                                                            unsigned b0, unsigned b1) {
    asm volatile(
        "mma.sync.aligned.m16n8k16.row.col.f32.bf16.bf16.f32 "
        "{%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
        : "+f"(c[0]), "+f"(c[1]), "+f"(c[2]), "+f"(c[3])
        : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b0), "r"(b1));
}

// TF32 is a float with 10 bits of mantissa. The tensor core ignores the other 13, which rounds
// towards zero; this rounds to the nearest instead.
__device__ __forceinline__ unsigned round_to_tf32(float x) {
    unsigned bits;
    asm("cvt.rna.tf32.f32 %0, %1;" : "=r"(bits) : "f"(x));
    return bits;
}

// C += A * B with K = 8 in TF32.
__device__ __forceinline__ void mma_m16n8k8_tf32(float (&c)[4], const unsigned (&a)[4], unsigned b0,
                                                 unsigned b1) {
    asm volatile(
        "mma.sync.aligned.m16n8k8.row.col.f32.tf32.tf32.f32 "
        "{%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
        : "+f"(c[0]), "+f"(c[1]), "+f"(c[2]), "+f"(c[3])
        : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b0), "r"(b1));
}

#endif  // __CUDA_ARCH__ >= 800

// Rounds two floats to T and packs them into one fragment register, `low` first in memory.
template <typename T>
__device__ unsigned pack_pair(float low, float high) = delete;

template <>
__device__ __forceinline__ unsigned pack_pair<__half>(float low, float high) {
    const __half2 pair = __floats2half2_rn(low, high);
    return *reinterpret_cast<const unsigned*>(&pair);
}

template <>
__device__ __forceinline__ unsigned pack_pair<__nv_bfloat16>(float low, float high) {
    const __nv_bfloat162 pair = __floats2bfloat162_rn(low, high);
    return *reinterpret_cast<const unsigned*>(&pair);
}
