// Send an array to the GPU, work on it and fetch it back, in three ways.
#include "support.cuh"

constexpr int CHUNKS = 8;
constexpr int CHUNK = 1 << 22;  // values
constexpr int N = CHUNKS * CHUNK;
constexpr size_t CHUNK_BYTES = CHUNK * sizeof(float);
constexpr size_t BYTES = CHUNKS * CHUNK_BYTES;

// Stands for real work: enough arithmetic that an H100 takes about as long as for a copy.
__global__ void work(float* x) {
    const int i = blockIdx.x * blockDim.x + threadIdx.x;
    float value = x[i];
    for (int step = 0; step < 2048; ++step) value = value * 0.999f + 0.001f;
    x[i] = value;
}

void in_turn(const float* input, float* output, float* device) {
    CHECK(cudaMemcpy(device, input, BYTES, cudaMemcpyHostToDevice));
    work<<<N / 256, 256>>>(device);
    CHECK(cudaGetLastError());
    CHECK(cudaMemcpy(output, device, BYTES, cudaMemcpyDeviceToHost));
}

// Every call returns at once. A chunk's three steps share a stream, which keeps them in order.
void overlapped(const float* input, float* output, float* device, const cudaStream_t* streams) {
    for (int chunk = 0; chunk < CHUNKS; ++chunk) {
        const cudaStream_t stream = streams[chunk];
        const int at = chunk * CHUNK;
        CHECK(cudaMemcpyAsync(device + at, input + at, CHUNK_BYTES, cudaMemcpyDefault, stream));
        work<<<CHUNK / 256, 256, 0, stream>>>(device + at);
        CHECK(cudaGetLastError());
        CHECK(cudaMemcpyAsync(output + at, device + at, CHUNK_BYTES, cudaMemcpyDefault, stream));
    }
    CHECK(cudaDeviceSynchronize());  // only now may the CPU read the output
}

void report(const char* what, float time) {
    std::printf("%-24s %6.2f ms\n", what, time);
}

int main() {
    const std::vector<float> pageable_input = noise(N);
    std::vector<float> pageable_output(N);
    float *input, *output;
    CHECK(cudaMallocHost(&input, BYTES));  // pinned
    CHECK(cudaMallocHost(&output, BYTES));
    std::copy(pageable_input.begin(), pageable_input.end(), input);
    const DeviceArray<float> array(N);
    float* device = array.data;
    cudaStream_t streams[CHUNKS];
    for (cudaStream_t& stream : streams) CHECK(cudaStreamCreate(&stream));

    const auto copy = [](float* to, const float* from) {
        CHECK(cudaMemcpy(to, from, BYTES, cudaMemcpyDefault));
    };
    report("upload alone, pinned", milliseconds([&] { copy(device, input); }));
    report("kernel alone", milliseconds([&] { work<<<N / 256, 256>>>(device); }));
    report("download alone, pinned", milliseconds([&] { copy(output, device); }));
    report("in turn, pageable",
           milliseconds([&] { in_turn(pageable_input.data(), pageable_output.data(), device); }));
    report("in turn, pinned", milliseconds([&] { in_turn(input, output, device); }));
    std::fill(output, output + N, -1.0f);  // or the last run's results could pass for the next's
    report("overlapped, pinned", milliseconds([&] { overlapped(input, output, device, streams); }));

    const bool same = std::equal(output, output + N, pageable_output.begin());
    std::printf("The results %s.\n", same ? "agree" : "differ");
    for (cudaStream_t stream : streams) CHECK(cudaStreamDestroy(stream));
    CHECK(cudaFreeHost(input));
    CHECK(cudaFreeHost(output));
    return same ? 0 : 1;
}
