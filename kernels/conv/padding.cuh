// What a convolution sees beyond the edges of x.
#pragma once

#ifndef REFLECT
#define REFLECT 0  // 0: the padding is zeros
#endif

// The row or column of x that a padded coordinate shows. Outside x where it shows nothing.
__device__ __forceinline__ int unpadded(int coordinate, int size) {
    return REFLECT ? size - 1 - abs(size - 1 - abs(coordinate)) : coordinate;
}

// The same, but always negative where it shows nothing.
__device__ __forceinline__ int source_of(int coordinate, int size) {
    return REFLECT || coordinate < size ? unpadded(coordinate, size) : -1;
}
