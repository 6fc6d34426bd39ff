// What one launch is asked to do. ops/conv/problem.py fills these structs, field for field.
#pragma once

// The input or the weight as PyTorch stores it: [outer, groups * channels, height, width].
struct Operand {
    long long packed_at;  // where its packed copy starts in scratch, in bytes; -1 if it needs none
    long long outer_stride, channel_stride, y_stride, x_stride;  // in elements
    long long outer;                                             // images, or output channels
    int groups, channels, height, width;
    int pixel_chunks;  // from one pixel of the packed copy to the next
};

struct Problem {
    Operand input, weight;
    // How the main loop steps through the input, packed or not, in chunks of 16 bytes.
    long long image_chunks, group_chunks;
    int y_chunks, x_chunks;
    int tap_chunks;    // chunks that hold one group's channels of one pixel
    int out_channels;  // in one group
    int out_width, out_pixels;
    int stride_y, stride_x, padding_y, padding_x, dilation_y, dilation_x;
    int pixel_tiles, channel_tiles;  // in one group of one image
    // Scratch starts with the tiles' statistics. This is where the planes' start, in bytes.
    long long merged_at;
    int few_tiles;    // whether each block of one_pass can afford to merge its planes for itself
    int packs_first;  // whether one_pass does the packing itself
    float eps;
    int relu;
};
