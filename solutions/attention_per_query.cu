// Window attention with one thread per query.
//
// The thread walks along its window with an online softmax, so a score lives for one turn of the
// loop. The window is clipped at both ends of the sequence: beyond them lies another head, or
// nothing. All DIM outputs share one top and one total, because they share the weights.
template <int DIM>
__global__ void attend(const float* q, const float* k, const float* v, float* out, int length,
                       int window) {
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

    for (int d = 0; d < DIM; ++d) out[head + i * DIM + d] = output[d] / total;
}
