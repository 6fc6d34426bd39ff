# y[i] = x[0] + ... + x[i], for int32 tensors of one dimension and any length from 1 up.
# The checker calls launch(x, y). It may allocate with torch, but only kernels may compute.
import torch

import warpwise as ww

module = ww.compile(r"""
// Thread t of the block gets the sum of the values that threads 0 to t passed in.
// Every thread must call it, and may call it again. The block must be whole warps.
__device__ int block_scan(int value) {
    __shared__ int by_warp[32];
    const int lane = threadIdx.x % 32, warp = threadIdx.x / 32;
    for (int distance = 1; distance < 32; distance *= 2) {
        const int from_the_left = __shfl_up_sync(0xffffffff, value, distance);
        if (lane >= distance) value += from_the_left;
    }
    if (lane == 31) by_warp[warp] = value;
    __syncthreads();  // every warp has written its total before later warps read it
    for (int earlier = 0; earlier < warp; ++earlier) value += by_warp[earlier];
    __syncthreads();  // the totals are read before the next call overwrites them
    return value;
}

// TODO: your kernels.
""")


def launch(x, y):
    # TODO: your launches.
    pass
