// counts[v] = how many of the `size` pixels have the value v. counts starts as 256 zeros.
// Launched with any number of blocks, of 64 to 512 threads each: use gridDim.x and blockDim.x.
// Budget: 256 atomics on global memory for each block.
constexpr int BINS = 256;

__global__ void histogram(const unsigned char* pixels, int* counts, int size) {
    __shared__ int block_counts[BINS];

    // TODO: count this block's share of the pixels in block_counts, then add that to counts.
}
