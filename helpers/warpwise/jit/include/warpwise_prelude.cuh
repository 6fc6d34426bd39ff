// Included before every source. NVRTC has no host headers, so this gives the names that people
// expect from <stdint.h>, <math.h>, <float.h> and <limits.h>; the headers themselves are empty.
#pragma once

using int8_t = signed char;
using uint8_t = unsigned char;
using int16_t = short;
using uint16_t = unsigned short;
using int32_t = int;
using uint32_t = unsigned int;
using int64_t = long long;
using uint64_t = unsigned long long;
using intptr_t = long long;
using uintptr_t = unsigned long long;

namespace std {
using ::int16_t, ::int32_t, ::int64_t, ::int8_t, ::intptr_t;
using ::size_t, ::uint16_t, ::uint32_t, ::uint64_t, ::uint8_t, ::uintptr_t;
}  // namespace std

// libcu++ and careful programmers define these too, in other words but with the same values.
#pragma nv_diag_suppress 47
#define INFINITY __builtin_bit_cast(float, 0x7f800000)
#define NAN __builtin_bit_cast(float, 0x7fc00000)
#define M_PI 3.14159265358979323846
#define M_SQRT1_2 0.70710678118654752440
#define M_LOG2E 1.4426950408889634074
#define FLT_MAX 3.40282347e+38f
#define FLT_MIN 1.17549435e-38f
#define FLT_EPSILON 1.19209290e-7f
#define INT_MAX 0x7fffffff
#define INT_MIN (-INT_MAX - 1)
#define UINT_MAX 0xffffffffu
