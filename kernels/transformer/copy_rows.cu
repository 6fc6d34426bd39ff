// Copies between two views of one shape, each with its own strides: tokens to heads, heads to
// tokens, and new rows into a cache.
//
// Both views are cut into vectors of WIDTH neighbours, and each has an offset calculator that finds
// its vector number i. A thread moves VECTORS of them. No shared memory is needed, as it is for a
// transpose, because these permutations keep the last dimension last: a row is whole sectors on
// both sides.
//
// Instance: copy_vectors<__half, 8, 3, 1, 2>
// Instance: copy_vectors<float, 1, 2, 4, 2>
#include "common/vector.cuh"
#include "transformer/offsets.cuh"

template <typename T, int WIDTH, int FROM_DIMS, int TO_DIMS, int VECTORS>
__global__ void copy_vectors(const T* source, T* destination, unsigned vectors,
                             OffsetCalculator<FROM_DIMS> from, OffsetCalculator<TO_DIMS> to) {
    Pack<T, WIDTH> held[VECTORS];
#pragma unroll
    for (int v = 0; v < VECTORS; ++v) {
        const unsigned i = vector_index<VECTORS>(v);
        if (i < vectors) held[v] = load_pack<WIDTH>(source + from.offset(i));
    }
#pragma unroll
    for (int v = 0; v < VECTORS; ++v) {
        const unsigned i = vector_index<VECTORS>(v);
        if (i < vectors) store_pack(destination + to.offset(i), held[v]);
    }
}
