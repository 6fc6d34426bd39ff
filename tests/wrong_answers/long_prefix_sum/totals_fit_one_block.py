# Rejected: wrong values
# One block scans the totals, which is too few for a long input.
import torch

import warpwise as ww

module = ww.compile(r"""
__device__ int block_scan(int value) {
    __shared__ int by_warp[32];
    const int lane = threadIdx.x % 32, warp = threadIdx.x / 32;
    for (int distance = 1; distance < 32; distance *= 2) {
        const int from_the_left = __shfl_up_sync(0xffffffff, value, distance);
        if (lane >= distance) value += from_the_left;
    }
    if (lane == 31) by_warp[warp] = value;
    __syncthreads();
    for (int earlier = 0; earlier < warp; ++earlier) value += by_warp[earlier];
    __syncthreads();
    return value;
}

__global__ void scan_chunks(const int* x, int* y, int* totals, int size) {
    const int i = blockIdx.x * blockDim.x + threadIdx.x;
    const int sum = block_scan(i < size ? x[i] : 0);
    if (i < size) y[i] = sum;
    if (threadIdx.x == blockDim.x - 1) totals[blockIdx.x] = sum;
}

__global__ void add_earlier_chunks(int* y, const int* running_totals, int size) {
    const int i = blockIdx.x * blockDim.x + threadIdx.x;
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
        running_totals = torch.zeros_like(totals)
        module.scan_chunks[1, THREADS](totals, running_totals, torch.empty_like(totals), chunks)
        module.add_earlier_chunks[chunks, THREADS](y, running_totals, size)
