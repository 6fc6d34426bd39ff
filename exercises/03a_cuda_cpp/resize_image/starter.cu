// Resize x, [height, width], to out, [out_height, out_width]. Every size is at least 2.
// out[row, col] is x sampled at r = row * (height - 1) / (out_height - 1), and at c likewise:
// a blend of the four pixels around (r, c), each weighted by how near it is.
// Launched with blocks of (32, 8) threads that cover out.
__global__ void resize(const float* x, float* out, int height, int width, int out_height,
                       int out_width) {
    // TODO
}
