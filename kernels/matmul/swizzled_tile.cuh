// A tile of 16-bit values in shared memory that can be read down its columns without bank
// conflicts.
//
// Shared memory's 32 banks together are 128 bytes wide: eight vectors of 16 bytes. ldmatrix reads
// the same vector of eight rows at once. In rows of 128 bytes, all eight would lie in the same
// banks and take turns. So each row keeps its vectors in another order, vector v of row r in place
// v XOR r:
//
//     row 0    0 1 2 3 4 5 6 7
//     row 1    1 0 3 2 5 4 7 6        Any one row, and any one vector of eight rows,
//     row 2    2 3 0 1 6 7 4 5        now covers every bank once. Unlike padding,
//     row 3    3 2 1 0 7 6 5 4        this *swizzle* takes no extra memory.
//     ...
#pragma once

constexpr int VECTOR_SIZE = 8;  // 16-bit values in 16 bytes

template <typename T, int ROWS, int COLUMNS>
struct alignas(128) SwizzledTile {
    static_assert(COLUMNS % 32 == 0, "a row is a multiple of half the banks' width");
    T values[ROWS * COLUMNS];

    __device__ T* at(unsigned row, unsigned column) {
        // If rows end half way across the banks, they start in alternate halves already. Then it is
        // enough to reorder groups of four vectors, every other row.
        const unsigned order = COLUMNS % 64 == 0 ? row % 8 : row / 2 % 4;
        return &values[row * COLUMNS + (column ^ (order * VECTOR_SIZE))];
    }
};
