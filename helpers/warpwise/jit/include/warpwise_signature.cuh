// Lets the compiler itself say what a kernel's parameters are. Each type becomes one number, and
// the numbers appear in the mangled name of report<...>, where signature.py reads them.
#pragma once

struct __half;
struct __half2;
struct __nv_bfloat16;
struct __nv_bfloat162;

namespace warpwise_signature {

// kind: 'f' floating point, 'b' bfloat16, 'i' signed, 'u' unsigned, '?' bool, 's' anything else.
template <class AnyType>
struct element {
    static constexpr long long kind = 's', bytes = 1, alignment = 1;
};

#define WARPWISE_ELEMENT(type, its_kind, its_bytes, its_alignment)                                \
    template <>                                                                                   \
    struct element<type> {                                                                        \
        static constexpr long long kind = its_kind, bytes = its_bytes, alignment = its_alignment; \
    };
#define WARPWISE_VECTORS(stem, kind, bytes)           \
    WARPWISE_ELEMENT(stem##2, kind, bytes, 2 * bytes) \
    WARPWISE_ELEMENT(stem##3, kind, bytes, bytes)     \
    WARPWISE_ELEMENT(stem##4, kind, bytes, 4 * bytes)
#define WARPWISE_SCALAR(type, kind) WARPWISE_ELEMENT(type, kind, sizeof(type), sizeof(type))

WARPWISE_SCALAR(bool, '?')
WARPWISE_SCALAR(char, 'i')
WARPWISE_SCALAR(signed char, 'i')
WARPWISE_SCALAR(unsigned char, 'u')
WARPWISE_SCALAR(short, 'i')
WARPWISE_SCALAR(unsigned short, 'u')
WARPWISE_SCALAR(int, 'i')
WARPWISE_SCALAR(unsigned, 'u')
WARPWISE_SCALAR(long, 'i')
WARPWISE_SCALAR(unsigned long, 'u')
WARPWISE_SCALAR(long long, 'i')
WARPWISE_SCALAR(unsigned long long, 'u')
WARPWISE_SCALAR(float, 'f')
WARPWISE_SCALAR(double, 'f')
WARPWISE_ELEMENT(__half, 'f', 2, 2)
WARPWISE_ELEMENT(__half2, 'f', 2, 4)
WARPWISE_ELEMENT(__nv_bfloat16, 'b', 2, 2)
WARPWISE_ELEMENT(__nv_bfloat162, 'b', 2, 4)
WARPWISE_ELEMENT(double2, 'f', 8, 16)
WARPWISE_VECTORS(float, 'f', 4)
WARPWISE_VECTORS(int, 'i', 4)
WARPWISE_VECTORS(uint, 'u', 4)
WARPWISE_VECTORS(uchar, 'u', 1)

template <class AnyType>
struct element<const AnyType> : element<AnyType> {};
template <class AnyType>
struct element<volatile AnyType> : element<AnyType> {};
template <class AnyType>
struct element<const volatile AnyType> : element<AnyType> {};

// One byte a field; the size of a value passed by copy takes all the rest.
template <class AnyType>
constexpr long long element_code =
    element<AnyType>::kind << 8 | element<AnyType>::bytes << 16 | element<AnyType>::alignment << 24;
template <class AnyType>
constexpr long long code =
    (__is_enum(AnyType) ? 'i' << 8 | sizeof(AnyType) << 16 : element_code<AnyType>) |
    sizeof(AnyType) << 32;
// The lowest byte is 1 for a pointer that the kernel may write through, and 2 for one to const.
template <class AnyType>
constexpr long long code<AnyType*> = 1 | element_code<AnyType> | 8ll << 32;
template <class AnyType>
constexpr long long code<const AnyType*> = 2 | element_code<AnyType> | 8ll << 32;
template <class AnyType>
constexpr long long code<AnyType* __restrict__> = code<AnyType*>;

template <long long... all_codes>
struct codes {};
template <class... AllParameters>
__device__ codes<code<AllParameters>...> codes_of(void (*)(AllParameters...));
template <class CodeList>
__global__ void report() {}
// Never defined, so asking for its name adds nothing to the code of a build.
template <class CodeList>
__global__ void report_without_code();

}  // namespace warpwise_signature
