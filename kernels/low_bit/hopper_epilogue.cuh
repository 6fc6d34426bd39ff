// The epilogues of hopper.cu. Its accumulators hold y's transpose: of each 8 tokens, a C fragment
// with rows 2g, 2g, 2g + 1, 2g + 1 of tokens 2t, 2t + 1, 2t, 2t + 1.
//
// Needs: sm_90a
#pragma once

#include "hopper/wgmma.cuh"
#include "low_bit/layer.cuh"

// Adds the residual of a warp's 16 rows. `output.rows` must be even.
template <typename T, int COUNT>
__device__ __forceinline__ void add_residual(float (&acc)[COUNT], Output<T, 1> output,
                                             int first_token, int first_row) {
    const int lane = threadIdx.x % WARP_SIZE;
    const int token = first_token + lane % 4 * 2, row = first_row + lane / 4 * 2;
    const int tokens_left = row < output.rows ? output.tokens - token : 0;
    const size_t stride = output.rows;
    const T* residual = output.residual + token * stride + row;
#pragma unroll
    for (int i = 0; i < COUNT / 2; ++i) {
        const int ahead = i / 2 * 8 + i % 2, even_row = i / 2 * 4 + i % 2;
        Pack<T, 2> pair = {};
        if (ahead < tokens_left) pair = load_pack<2>(residual + ahead * stride);
        acc[even_row] += to_float(pair.values[0]);
        acc[even_row + 2] += to_float(pair.values[1]);
    }
}

// For a warpgroup whose accumulators are whole results. It transposes them into a panel, and goes
// on to its next work tile while TMA stores that.
template <typename T, int TOKENS>
__device__ __forceinline__ void store_by_tma(const float (&acc)[TOKENS / 2], Panel<TOKENS>& panel,
                                             const TensorMap& y, Corner at, int consumer) {
    const unsigned thread = threadIdx.x % WARPGROUP, g = thread % WARP_SIZE / 4, t = thread % 4;
    const unsigned vector = thread / 16;  // of 8 rows
    const auto synchronize = [=] {
        asm volatile("bar.sync %0, %1;" ::"r"(2 + consumer), "n"(WARPGROUP) : "memory");
    };
    if (thread == 0) wait_for_stores<0>();
    synchronize();  // the panel's last contents have left
#pragma unroll
    for (int i = 0; i < TOKENS / 4; ++i) {
        const unsigned token = 2 * t + i % 2, even_row = i / 2 * 4 + i % 2;
        reinterpret_cast<unsigned*>(&panel.packs[i / 2 * 8 + token][vector ^ token])[g % 4] =
            pack_pair<T>(acc[even_row], acc[even_row + 2]);
    }
    publish_shared_stores();
    synchronize();  // every warp's part is in the panel
    if (thread == 0) start_store(panel, y, at);
}

// Otherwise the parts of a result meet here: those of a cluster's BLOCKS blocks, and the gate's and
// up's. Each block owns a run of the tile's fragments. The others send it their parts, which takes
// one trip between SMs where fetching them would take two.
template <int BANDS, int MATRICES, int TOKENS, int BLOCKS>
struct PartialSums {
    static constexpr int FRAGMENTS = TOKENS / 8 * BANDS, RUN = (FRAGMENTS + BLOCKS - 1) / BLOCKS;
    float4 parts[RUN][BLOCKS][MATRICES][WARP_SIZE];

    static __device__ __forceinline__ int owned() {
        return max(0, min(RUN, FRAGMENTS - int(blockIdx.z) * RUN));
    }

    static __device__ __forceinline__ int bytes_from_others() {
        return owned() * (BLOCKS - 1) * sizeof(parts[0][0]);
    }

    // A swizzle, with which `finish` reads from all the banks.
    static __device__ __forceinline__ unsigned place_of(unsigned lane) {
        return lane ^ (lane / 16 * 4);
    }

    // The owner's `delivered` counts the bytes that come from other blocks.
    __device__ __forceinline__ void send(const float (&acc)[TOKENS / 2], unsigned slot,
                                         Barrier& delivered) {
        const unsigned place = place_of(threadIdx.x % WARP_SIZE);
#pragma unroll
        for (int n = 0; n < TOKENS / 8; ++n) {
            const unsigned fragment = n * BANDS + slot / MATRICES % BANDS, owner = fragment / RUN;
            float4& to = parts[fragment % RUN][blockIdx.z][slot % MATRICES][place];
            const float4 part = {acc[4 * n], acc[4 * n + 1], acc[4 * n + 2], acc[4 * n + 3]};
            if (BLOCKS == 1 || owner == blockIdx.z) {
                to = part;
            } else {
                asm volatile(
                    "{ .reg .b32 to, barrier;\n"
                    "mapa.shared::cluster.u32 to, %0, %2;\n"
                    "mapa.shared::cluster.u32 barrier, %1, %2;\n"
                    "st.async.weak.shared::cluster.mbarrier::complete_tx::bytes.v4.f32"
                    " [to], {%3, %4, %5, %6}, [barrier]; }" ::"r"(shared_address(&to)),
                    "r"(shared_address(&delivered)), "r"(owner), "f"(part.x), "f"(part.y),
                    "f"(part.z), "f"(part.w)
                    : "memory");
            }
        }
    }

    // A thread adds up WIDTH rows of two tokens, in a fixed order, and stores them as vectors.
    template <typename T>
    __device__ __forceinline__ void finish(Output<T, MATRICES> output, unsigned thread,
                                           int first_token, int first_row) const {
        constexpr int THREADS = BANDS * MATRICES * WARP_SIZE;
        // Narrower vectors, where there are too few fragments to keep the threads busy.
        constexpr bool PLENTY = MATRICES == 1 && RUN * 16 >= THREADS;
        constexpr int WIDTH = PLENTY ? 8 : RUN * WARP_SIZE > THREADS ? 4 : 2;
        constexpr int SHARERS = 4 * TILE_ROWS / WIDTH;  // of a fragment
        const unsigned t = thread % 4, row = thread % SHARERS / 4 * WIDTH;
#pragma unroll 1
        for (unsigned i = thread / SHARERS; i < owned(); i += THREADS / SHARERS) {
            float doubled[2][WIDTH][MATRICES] = {};  // as Output wants them
#pragma unroll
            for (int r = 0; r < WIDTH; r += 2) {
#pragma unroll
                for (int each = 0; each < BLOCKS * MATRICES; ++each) {
                    const int block = each / MATRICES, matrix = each % MATRICES;
                    const float4 part = parts[i][block][matrix][place_of(2 * (row + r) + t)];
                    doubled[0][r][matrix] += 2 * part.x;
                    doubled[1][r][matrix] += 2 * part.y;
                    doubled[0][r + 1][matrix] += 2 * part.z;
                    doubled[1][r + 1][matrix] += 2 * part.w;
                }
            }
            const unsigned fragment = blockIdx.z * RUN + i;
#pragma unroll
            for (int odd = 0; odd < 2; ++odd) {
                store_rows(output, first_token + fragment / BANDS * 8 + 2 * t + odd,
                           first_row + fragment % BANDS * TILE_ROWS + row, doubled[odd]);
            }
        }
    }
};
