// `convolve`, by whichever of the two main loops suits the operands.
#pragma once

#include "conv/tile.cuh"

#if POINTWISE
#include "conv/pointwise.cuh"
#else
#include "conv/main_loop.cuh"
#endif
