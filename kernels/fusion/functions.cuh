// The functions that fused kernels call, where CUDA has none or has one that differs from
// PyTorch's. T is float or double, and may be an integer where PyTorch allows one.
#pragma once

#include <math.h>

// CUDA's fmax and fmin ignore a NaN. PyTorch passes it on. Only a NaN differs from itself.
template <typename T>
__device__ __forceinline__ T maximum(T a, T b) {
    return a > b || a != a ? a : b;
}

template <typename T>
__device__ __forceinline__ T minimum(T a, T b) {
    return a < b || a != a ? a : b;
}

template <typename T>
__device__ __forceinline__ T relu(T x) {
    return x < 0 ? T(0) : x;
}

// Far to the left exp overflows to infinity, and 1 / infinity is the right answer, 0.
template <typename T>
__device__ __forceinline__ T sigmoid(T x) {
    return 1 / (1 + exp(-x));
}

// The same from the hardware's approximate exponential and reciprocal, in a third of the steps.
// Its error grows with |x|, as does the effect of any rounding already in x.
__device__ __forceinline__ float quick_sigmoid(float x) {
    return __fdividef(1.0f, 1.0f + __expf(-x));
}

__device__ __forceinline__ double quick_sigmoid(double x) {
    return sigmoid(x);
}

template <typename T>
__device__ __forceinline__ T gelu(T x) {
    return T(0.5) * x * (1 + erf(x * T(0.7071067811865476)));
}

// (1 + tanh(u)) / 2 equals sigmoid(2u), which needs one exp and never divides infinity by itself.
template <typename T>
__device__ __forceinline__ T gelu_tanh(T x) {
    constexpr double TWICE_ROOT_2_OVER_PI = 1.5957691216057308;
    return x * quick_sigmoid(
                   x * (T(TWICE_ROOT_2_OVER_PI) + T(TWICE_ROOT_2_OVER_PI * 0.044715) * x * x));
}

// log(1 + exp(x)), arranged so that exp never sees a positive number.
template <typename T>
__device__ __forceinline__ T log1p_exp(T x) {
    return relu(x) + log1p(exp(-fabs(x)));
}

template <typename T>
__device__ __forceinline__ T softplus(T x, T beta, T threshold) {
    return x * beta > threshold ? x : log1p_exp(x * beta) / beta;
}

template <typename T>
__device__ __forceinline__ T log_sigmoid(T x) {
    return -log1p_exp(-x);
}

// With e = exp(x), tanh(log(1 + e)) equals n / (n + 2), where n = e * (e + 2).
// By x = 20 that is 1 even in a double, so stopping x there changes nothing and n cannot overflow.
template <typename T>
__device__ __forceinline__ T mish(T x) {
    const T e = exp(fmin(x, T(20)));
    const T n = e * (e + 2);
    return x * (n / (n + 2));
}

// The remainder of a division that rounds towards zero, as C++'s does.
template <typename T>
__device__ __forceinline__ T truncated_remainder(T a, T b) {
    if constexpr (T(0.5) == 0) {
        return a % b;
    } else {
        return fmod(a, b);
    }
}

// Python's % and // round down instead, which differs when the signs do.
template <typename T>
__device__ __forceinline__ T floor_remainder(T a, T b) {
    const T rest = truncated_remainder(a, b);
    return rest != 0 && (rest < 0) != (b < 0) ? rest + b : rest;
}

template <typename T>
__device__ __forceinline__ T floor_divide(T a, T b) {
    if (b == 0) return a / b;
    const T rest = truncated_remainder(a, b);
    T quotient = (a - rest) / b;
    if constexpr (T(0.5) != 0) quotient = rint(quotient);
    return rest != 0 && (rest < 0) != (b < 0) ? quotient - 1 : quotient;
}
