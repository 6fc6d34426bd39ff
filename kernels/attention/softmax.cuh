// The online softmax of one query, whose scores are spread over several lanes of a warp.
//
// It works in powers of two, which the hardware computes in one instruction.
#pragma once

__device__ __forceinline__ float power_of_two(float x) {
    float y;
    asm("ex2.approx.ftz.f32 %0, %1;" : "=f"(y) : "f"(x));
    return y;
}

struct RunningSoftmax {
    // Subtracted from every scaled score, so that no weight overflows. It starts finite: while
    // every key so far is masked, -inf - shift is then -inf and gives weight 0, not NaN.
    float shift = -1e38f;
    float sum = 0.0f;  // of this lane's weights only; the lanes add theirs up once, at the end

    // Raises the shift to `top` if that is higher. Returns the factor by which everything summed
    // under the old shift must shrink.
    __device__ float raise_shift(float top) {
        const float raised = fmaxf(shift, top);
        const float shrink = power_of_two(shift - raised);
        shift = raised;
        sum *= shrink;
        return shrink;
    }

    __device__ float weigh(float score, float scale_log2) {
        const float weight = power_of_two(fmaf(score, scale_log2, -shift));
        sum += weight;
        return weight;
    }
};

// What to multiply a query's output by. A query that saw no key gets zeros.
__device__ __forceinline__ float normalizer(float sum_of_weights) {
    return sum_of_weights == 0.0f ? 0.0f : __fdividef(1.0f, sum_of_weights);
}
