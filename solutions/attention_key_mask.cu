// Window attention that hides the keys j with keep[j] false.
//
// A score of -inf fails while top is still -inf too: -inf - -inf is NaN, and a NaN never leaves a
// sum. A hidden key adds nothing, so the loop skips it. If every key is hidden, total stays 0 and
// the division would be 0 / 0; otherwise the top score's weight alone makes total at least 1.
template <int DIM>
__global__ void attend(const float* q, const float* k, const float* v, const bool* keep, float* out,
                       int length, int window) {
    const int i = blockIdx.x * blockDim.x + threadIdx.x;    // this thread's query
    const size_t head = size_t(blockIdx.y) * length * DIM;  // where this head starts in each array
    if (i >= length) return;

    float query[DIM], output[DIM];
    for (int d = 0; d < DIM; ++d) {
        query[d] = q[head + i * DIM + d] / sqrtf(DIM);
        output[d] = 0.0f;
    }
    float top = -INFINITY, total = 0.0f;

    for (int j = max(i - window, 0); j <= min(i + window, length - 1); ++j) {
        if (!keep[j]) continue;
        const float* key = k + head + j * DIM;
        const float* value = v + head + j * DIM;
        float score = 0.0f;
        for (int d = 0; d < DIM; ++d) score += query[d] * key[d];

        const float new_top = fmaxf(top, score);
        const float shrink = expf(top - new_top);
        const float weight = expf(score - new_top);
        total = total * shrink + weight;
        for (int d = 0; d < DIM; ++d) output[d] = output[d] * shrink + weight * value[d];
        top = new_top;
    }

    for (int d = 0; d < DIM; ++d) out[head + i * DIM + d] = total > 0.0f ? output[d] / total : 0.0f;
}
