// How attention's jobs are dealt out to blocks that stay on their multiprocessors.
#pragma once

#include "attention/window.cuh"

// Neighbouring queries of one head. None of them sees a key outside [first_key, end_key).
struct Job {
    int batch, head, first_query;
    int first_key, end_key;
};

// Heads are taken a group at a time, and a group's jobs last queries first: in causal attention
// those are the longest. ops/hopper/attention.py fills this in.
struct Schedule {
    unsigned jobs, jobs_per_head;
    unsigned all_heads, heads_per_group;  // over the whole batch

    // Rounds go forwards and backwards over the blocks in turn, so that the block with the longest
    // job of one round gets the shortest of the next.
    __device__ unsigned number(unsigned round) const {
        return round * gridDim.x + (round % 2 == 0 ? blockIdx.x : gridDim.x - 1 - blockIdx.x);
    }

    __device__ bool has_job(unsigned round) const {
        return number(round) < jobs;
    }

    template <int QUERIES>
    __device__ Job job(const Problem& p, unsigned round) const {
        const unsigned first = number(round) / (heads_per_group * jobs_per_head) * heads_per_group;
        const unsigned heads = min(heads_per_group, all_heads - first);  // the last may be short
        const unsigned in_group = number(round) - first * jobs_per_head;
        const unsigned head = first + in_group % heads;
        const int batch = head / p.heads;
        const int first_query = (jobs_per_head - 1 - in_group / heads) * QUERIES;
        return {batch, static_cast<int>(head - batch * p.heads), first_query,
                max(first_query - p.before, 0), min(first_query + QUERIES + p.after, p.length)};
    }
};
