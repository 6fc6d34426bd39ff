# Scan each chunk on its own; scan the chunks' totals; add to each chunk the total of those before
# it. The middle step is the same problem, 256 times smaller, so launch calls itself.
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

__global__ void scan_chunks(const int* x, int* y, int* totals, int size) {
    const int i = blockIdx.x * blockDim.x + threadIdx.x;
    const int sum = block_scan(i < size ? x[i] : 0);
    if (i < size) y[i] = sum;
    // The last thread's sum covers the whole chunk, even a short one, since the padding is 0.
    if (threadIdx.x == blockDim.x - 1) totals[blockIdx.x] = sum;
}

__global__ void add_earlier_chunks(int* y, const int* running_totals, int size) {
    const int i = blockIdx.x * blockDim.x + threadIdx.x;
    // running_totals[b] includes chunk b itself, so chunk b needs the one before.
    if (blockIdx.x > 0 && i < size) y[i] += running_totals[blockIdx.x - 1];
}
""")

THREADS = 256


def launch(x, y):
    size = x.numel()
    chunks = (size + THREADS - 1) // THREADS
    totals = torch.empty(chunks, dtype=torch.int32, device=x.device)
    module.scan_chunks[chunks, THREADS](x, y, totals, size)
    if chunks > 1:
        running_totals = torch.empty_like(totals)
        launch(totals, running_totals)
        module.add_earlier_chunks[chunks, THREADS](y, running_totals, size)
