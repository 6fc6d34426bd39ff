// Copies between two views of one shape, each with its own strides: tokens to heads, heads to
// tokens, and new rows into a cache.
//
// Both views are cut into packs of WIDTH neighbours, and each has a walk that finds its pack
// number i. A thread moves PACKS packs. No shared memory is needed, as it is for a transpose,
// because these permutations keep the last dimension last: a row is whole sectors on both sides.
//
// Instance: copy_packs<__half, 8, 3, 1, 2>
// Instance: copy_packs<float, 1, 2, 4, 2>
#include "common/vector.cuh"
#include "transformer/offsets.cuh"

template <typename T, int WIDTH, int FROM_DIMS, int TO_DIMS, int PACKS>
__global__ void copy_packs(const T* source, T* destination, unsigned packs, Walk<FROM_DIMS> from,
                           Walk<TO_DIMS> to) {
    Pack<T, WIDTH> held[PACKS];
#pragma unroll
    for (int p = 0; p < PACKS; ++p) {
        const unsigned i = pack_number<PACKS>(p);
        if (i < packs) held[p] = load_pack<WIDTH>(source + from.offset(i));
    }
#pragma unroll
    for (int p = 0; p < PACKS; ++p) {
        const unsigned i = pack_number<PACKS>(p);
        if (i < packs) store_pack(destination + to.offset(i), held[p]);
    }
}
