// Each kernel applies many operations to a[i] and b[i], and writes the k-th result to y[k][i].
// There is exactly one thread for each i.
#include <cuda_bf16.h>
#include <cuda_fp16.h>

__device__ int element() {
    return blockIdx.x * blockDim.x + threadIdx.x;
}

template <typename T, typename... Results>
__device__ void write_rows(T* y, Results... results) {
    int row = 0;
    ((y[row++ * gridDim.x * blockDim.x + element()] = T(results)), ...);
}

__global__ void integers(const int* as, const int* bs, int* y) {
    const int a = as[element()], b = bs[element()];
    const unsigned u = a, v = b;
    const int divisor = b == 0 || b == -1 ? 7 : b;
    write_rows(y, u + v, u * v, a / divisor, a % divisor, u / unsigned(divisor), a / 7, u % 10,
               __mulhi(a, b), __umulhi(u, v), a >> (b & 31), u << (b & 31), __popc(u), __clz(a),
               __ffs(a), __brev(u), __byte_perm(u, v, v), __funnelshift_l(u, v, v), min(a, b),
               max(u, v), __sad(a, b, 3), (int64_t(a) * b) >> 17, __mul24(a, b));
}

// Operations that IEEE 754 defines to the last bit, in every rounding mode.
__global__ void rounded_floats(const float* as, const float* bs, float* y) {
    const float a = as[element()], b = bs[element()];
    write_rows(y, a + b, a * b, a / b, sqrtf(a), fmaf(a, b, a), __fadd_rd(a, b), __fadd_ru(a, b),
               __fmul_rz(a, b), __fmaf_rd(a, b, b), __fdiv_ru(a, b), __frcp_rn(a), fminf(a, b),
               fmaxf(a, b), floorf(a), ceilf(a), rintf(a), truncf(a), roundf(a), __saturatef(a),
               copysignf(a, b), double(a) * b + a, double(a) / b);
}

__global__ void conversions(const float* as, const float* bs, int* y) {
    const float a = as[element()];
    const int bits = __float_as_int(bs[element()]);
    write_rows(y, __float2int_rz(a), __float2int_rn(a), __float2int_rd(a), __float2uint_ru(a),
               __float2ll_rz(a) >> 20, __float_as_int(float(bits)),
               __float_as_int(__uint2float_rz(bits)), __half_as_ushort(__float2half(a)),
               __half_as_ushort(__float2half_rz(a)), __bfloat16_as_ushort(__float2bfloat16(a)),
               __bfloat16_as_ushort(__float2bfloat16_rd(a)));
}

// T is __half or __nv_bfloat16, and Pair is two of them.
template <typename T, typename Pair>
__global__ void narrow_floats(const T* as, const T* bs, T* y) {
    const T a = as[element()], b = bs[element()];
    const Pair pair = __hfma2(Pair(a, b), Pair(b, b), Pair(b, a));
    write_rows(y, __hadd(a, b), __hsub(a, b), __hmul(a, b), __hfma(a, b, a), __hneg(a), __habs(a),
               __hmax(a, b), __hlt(a, b) ? a : b, pair.x, pair.y, float(a) * float(b) + 1.0f);
}

// The maths library. It starts from the hardware's approximations, which only a GPU has exactly.
__global__ void library(const float* as, const float* bs, float* y) {
    const float a = as[element()], b = bs[element()];
    write_rows(y, expf(a), exp2f(a), expm1f(a), logf(a), log2f(a), log1pf(a), sinf(a), cosf(a),
               tanf(a), tanhf(a), erff(a), atan2f(a, b), powf(a, b), rsqrtf(a), cbrtf(a),
               hypotf(a, b), fmodf(a, b), exp(double(a)), log(double(a)));
}

// The approximations themselves, for a and b between 0.5 and 3.
__global__ void fast_intrinsics(const float* as, const float* bs, float* y) {
    const float a = as[element()], b = bs[element()];
    write_rows(y, __expf(a), __logf(a), __sinf(a), __cosf(a), __fdividef(a, b), __powf(a, b));
}
