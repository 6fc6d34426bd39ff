// A ReLU that a launch can switch off: `lowest` is 0, or else minus infinity.
#pragma once

// fmaxf would hide a NaN.
__device__ __forceinline__ float at_least(float lowest, float value) {
#if __CUDA_ARCH__ >= 800
    asm("max.NaN.f32 %0, %0, %1;" : "+f"(value) : "f"(lowest));
    return value;
#else
    return value < lowest ? lowest : value;
#endif
}
