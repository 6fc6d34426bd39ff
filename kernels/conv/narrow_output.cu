// y = conv(x, weight) + bias, for a layer with so few output channels that they number at most 32
// when multiplied by the filter's columns. A network's last layer, to RGB, is one.
//
// Each column of each filter is treated as a filter of its own: n = filter column * out channels +
// channel (narrow.cuh). An output is then the sum of one such part from each of its neighbours in
// the row. So a tile gives filter columns - 1 fewer columns than it reads, and tiles overlap.
//
// x is [images, channels, height, width] and y is [images, out channels, out height, out width].
// x and the weight are read in whole chunks (pack.cuh). There is one block of THREADS threads for
// each tile, with enough dynamic shared memory for the lines, and for the parts.
#include "common/async_copy.cuh"
#include "conv/narrow.cuh"

#ifndef OUT_CHANNELS
#define OUT_CHANNELS 3
#define FILTER_WIDTH 9
#define CHANNELS_LAST 1  // the output's layout; 0: each plane is contiguous
#endif

constexpr int PARTS = FILTER_WIDTH * OUT_CHANNELS;
constexpr int OUT_COLUMNS = TILE_COLUMNS - (FILTER_WIDTH - 1);
// The parts lie as [n][pixel]. Four spare floats put the lanes of a C fragment in different banks.
constexpr int PART_STRIDE = TILE_ROWS * TILE_COLUMNS + 4;
static_assert(PARTS <= DEPTH && OUT_COLUMNS > 0);

__device__ __forceinline__ const Chunk* chunks_of(const Element* source, const Operand& operand,
                                                  const char* scratch) {
    if (operand.packed_at < 0) return reinterpret_cast<const Chunk*>(source);
    return reinterpret_cast<const Chunk*>(scratch + operand.packed_at);
}

// Fetches DEPTH channels, from chunk `first` on. Four neighbouring threads copy one line.
__device__ __forceinline__ void fetch_lines(Chunk* lines, const Chunk* image, const Chunk* filters,
                                            int first, const Problem& problem, const Tile& tile) {
    constexpr int LINES_AT_ONCE = THREADS / LINE_CHUNKS;
    const int chunk = threadIdx.x % LINE_CHUNKS;
    const bool has_channels = first + chunk < problem.tap_chunks;
#pragma unroll 4
    for (unsigned line = threadIdx.x / LINE_CHUNKS; line < PIXEL_LINES; line += LINES_AT_ONCE) {
        const int row = line / TILE_COLUMNS, column = line % TILE_COLUMNS;
        const int y = source_of(tile.top + row - problem.padding_y, problem.input.height);
        const int x = source_of(tile.left + column - problem.padding_x, problem.input.width);
        const bool exists = has_channels && y >= 0 && x >= 0;
        const int place = exists ? y * problem.y_chunks + x * problem.x_chunks + first + chunk : 0;
        copy_16_async(lines + swizzled(line, chunk), image + place, exists);
    }
#pragma unroll 4
    for (unsigned line = threadIdx.x / LINE_CHUNKS; line < WEIGHT_LINES; line += LINES_AT_ONCE) {
        const int n = line % DEPTH;
        const int filter_row = n % OUT_CHANNELS * FILTER_HEIGHT + line / DEPTH;
        const int tap = filter_row * FILTER_WIDTH + n / OUT_CHANNELS;
        const bool exists = has_channels && n < PARTS;
        const int place = exists ? tap * problem.tap_chunks + first + chunk : 0;
        copy_16_async(lines + swizzled(PIXEL_LINES + line, chunk), filters + place, exists);
    }
    commit_copies();
    wait_for_copies<0>();
}

__device__ __forceinline__ void share_parts(const Accumulators& acc, float* parts) {
    const int lane = threadIdx.x % WARP_SIZE;
#pragma unroll
    for (int row = 0; row < WARP_ROWS; ++row) {
#pragma unroll
        for (int j = 0; j < DEPTH / 8; ++j) {
#pragma unroll
            for (int i = 0; i < 4; ++i) {
                const int n = 8 * j + lane % 4 * 2 + i % 2;
                const int column = warp_column() + lane / 4 + i / 2 * 8;
                const int pixel = (warp_row() + row) * TILE_COLUMNS + column;
                if (n < PARTS) parts[n * PART_STRIDE + pixel] = acc[row][j][i];
            }
        }
    }
}

// A thread for each output pixel adds up the parts that its neighbours computed for it.
__device__ __forceinline__ void fold_columns(const float* parts, const Element* bias, Element* y,
                                             const Problem& problem, const Tile& tile) {
    const int out_height = problem.out_pixels / problem.out_width;
    for (int pixel = threadIdx.x; pixel < TILE_ROWS * TILE_COLUMNS; pixel += THREADS) {
        const int row = tile.top + pixel / TILE_COLUMNS, column = tile.left + pixel % TILE_COLUMNS;
        if (row >= out_height || column >= min(tile.left + OUT_COLUMNS, problem.out_width))
            continue;
        const long long place = row * problem.out_width + column;
#pragma unroll
        for (int channel = 0; channel < OUT_CHANNELS; ++channel) {
            float sum = bias ? to_float(bias[channel]) : 0.0f;
#pragma unroll
            for (int dx = 0; dx < FILTER_WIDTH; ++dx) {
                sum += parts[(dx * OUT_CHANNELS + channel) * PART_STRIDE + pixel + dx];
            }
            const long long plane = static_cast<long long>(channel) * problem.out_pixels;
            y[CHANNELS_LAST ? place * OUT_CHANNELS + channel : plane + place] =
                from_float<Element>(sum);
        }
    }
}

__global__ void __launch_bounds__(THREADS, MIN_BLOCKS)
    narrow_output(const Element* x, const Element* weight, const Element* __restrict__ bias,
                  Element* __restrict__ y, const char* scratch, const Problem problem) {
    extern __shared__ Chunk shared_lines[];
    const Tile tile(problem, OUT_COLUMNS);
    const long long image = tile.image;
    const Chunk* pixels = chunks_of(x, problem.input, scratch) + image * problem.image_chunks;
    const Chunk* filters = chunks_of(weight, problem.weight, scratch);

    Accumulators acc = {};
    for (int first = 0; first < problem.tap_chunks; first += LINE_CHUNKS) {
        fetch_lines(shared_lines, pixels, filters, first, problem, tile);
        __syncthreads();  // everyone's lines have landed before anyone reads them
        multiply(shared_lines, acc);
        __syncthreads();  // nobody still reads the lines when more, or the parts, replace them
    }

    float* shared_parts = reinterpret_cast<float*>(shared_lines);
    share_parts(acc, shared_parts);
    __syncthreads();  // all the parts are there before their neighbours look
    fold_columns(shared_parts, bias, y + image * OUT_CHANNELS * problem.out_pixels, problem, tile);
}
