// Copies from global to shared memory that run in the background (cp.async, sm_80 and later).
//
//     copy_16_async(...);      // any number of them
//     commit_copies();         // makes this thread's copies since the last commit one group
//     ... other work ...
//     wait_for_copies<0>();    // this thread's own groups have landed
//     __syncthreads();         // and now everyone else's have too
//
// A T4 has no such instruction. There the copy is an ordinary load and store, and the other two
// calls do nothing, so the same kernel is correct on both.
#pragma once

// Copies 16 bytes, or writes 16 zero bytes if `valid` is false, without reading `global`.
// Both addresses must be multiples of 16. The data bypasses the L1 cache.
__device__ __forceinline__ void copy_16_async(void* shared, const void* global, bool valid = true) {
#if __CUDA_ARCH__ >= 800
    asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;"
                 :
                 : "r"(static_cast<unsigned>(__cvta_generic_to_shared(shared))), "l"(global),
                   "r"(valid ? 16 : 0)
                 : "memory");
#else
    uint4 bytes = make_uint4(0, 0, 0, 0);
    if (valid) bytes = __ldg(static_cast<const uint4*>(global));
    *static_cast<uint4*>(shared) = bytes;
#endif
}

// The same through the L1 cache, for data that this SM will soon read again.
__device__ __forceinline__ void copy_16_async_cached(void* shared, const void* global,
                                                     bool valid = true) {
#if __CUDA_ARCH__ >= 800
    asm volatile("cp.async.ca.shared.global [%0], [%1], 16, %2;"
                 :
                 : "r"(static_cast<unsigned>(__cvta_generic_to_shared(shared))), "l"(global),
                   "r"(valid ? 16 : 0)
                 : "memory");
#else
    copy_16_async(shared, global, valid);
#endif
}

// The same for 4 bytes, which always pass through the L1 cache. This one does not compile for a T4.
__device__ __forceinline__ void copy_4_async(void* shared, const void* global, bool valid) {
    asm volatile("cp.async.ca.shared.global [%0], [%1], 4, %2;"
                 :
                 : "r"(static_cast<unsigned>(__cvta_generic_to_shared(shared))), "l"(global),
                   "r"(valid ? 4 : 0)
                 : "memory");
}

__device__ __forceinline__ void commit_copies() {
#if __CUDA_ARCH__ >= 800
    asm volatile("cp.async.commit_group;" ::: "memory");
#endif
}

// Waits until at most the newest PENDING groups of this thread are still on their way.
template <int PENDING>
__device__ __forceinline__ void wait_for_copies() {
#if __CUDA_ARCH__ >= 800
    asm volatile("cp.async.wait_group %0;" : : "n"(PENDING) : "memory");
#endif
}
