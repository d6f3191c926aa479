#include "backend/cuda/codegen/prelude.h"

namespace emmex::cuda {

std::string_view prelude() {
  return R"cuda(
typedef signed char i8;
typedef unsigned char u8;
typedef short i16;
typedef unsigned short u16;
typedef int i32;
typedef unsigned u32;
typedef long long i64;
typedef unsigned long long u64;
#define DEVICE static __device__ inline

template <class T> struct alignas(4 * sizeof(T)) Four { T at[4]; };

#ifdef __CUDACC_RTC__
DEVICE float from_f16(u16 x) { float y; asm("cvt.f32.f16 %0, %1;" : "=f"(y) : "h"(x)); return y; }
DEVICE u16 to_f16(float x) { u16 y; asm("cvt.rn.f16.f32 %0, %1;" : "=h"(y) : "f"(x)); return y; }
#endif
DEVICE float from_bf16(u16 x) { return __uint_as_float((u32)x << 16); }
DEVICE u16 to_bf16(float x) {
  const u32 bits = __float_as_uint(x);
  return x != x ? 0x7FC0 : (bits + 0x7FFF + (bits >> 16 & 1)) >> 16;
}
// Rounding this to 16 bits yields what rounding x itself would.
DEVICE float rounded_to_odd(double x) {
  const float y = (float)x;
  if (y == x || x != x) return y;
  return __uint_as_float((__float_as_uint(y) - (x > 0 ? y > x : y < x)) | 1);
}
template <class T> DEVICE i64 to_i64(T x) {
  if (x >= (T)0x1p63) return 0x7FFFFFFFFFFFFFFFLL;
  return x != x ? 0 : x <= (T)-0x1p63 ? -0x7FFFFFFFFFFFFFFFLL - 1 : (i64)x;
}
template <class T> DEVICE u64 to_u64(T x) {
  return x >= (T)0x1p64 ? ~0ULL : x >= (T)0x1p63 ? (u64)x : (u64)to_i64(x);
}

template <class T> DEVICE T larger(T x, T y) { return x > y || x != x ? x : y; }
template <class T> DEVICE T smaller(T x, T y) { return x < y || x != x ? x : y; }
template <class T> DEVICE T with_sign_of(T rest, T y) {
  return y == 0 ? 0 : rest != 0 && (rest > 0) != (y > 0) ? rest + y : rest;
}
DEVICE u64 quotient(u64 x, u64 y) { return y == 0 ? 0 : x / y; }
DEVICE u64 quotient(i64 x, i64 y) { return y == 0 ? 0 : y == -1 ? 0 - (u64)x : (u64)(x / y); }
DEVICE u64 modulo(u64 x, u64 y) { return y == 0 ? 0 : x % y; }
DEVICE u64 modulo(i64 x, i64 y) { return y == 0 || y == -1 ? 0 : with_sign_of(x % y, y); }
template <class T> DEVICE u64 power(T base, T exponent) {
  u64 factor = base, result = 1;
  if (exponent < 1 && exponent != 0)
    return factor != 1 && factor != ~0ULL ? 0 : exponent % 2 == 0 ? 1 : factor;
  for (; exponent > 0; exponent /= 2, factor *= factor) result *= exponent % 2 == 1 ? factor : 1;
  return result;
}

// Integers in the order of the floats, with NaN last and the two zeros equal.
DEVICE u64 rank_of(float x) {
  const u32 bits = x == 0 ? 0 : __float_as_uint(x);
  return x != x ? ~0U : bits >> 31 ? ~bits : bits | 1U << 31;
}
DEVICE u64 rank_of(double x) {
  const u64 bits = x == 0 ? 0 : (u64)__double_as_longlong(x);
  return x != x ? ~0ULL : bits >> 63 ? ~bits : bits | 1ULL << 63;
}
DEVICE i64 clamped(i64 index, i64 dimension) {
  return index < 0 ? 0 : index < dimension ? index : dimension - 1;
}

// The threads of a block that share one reduction: a power of two, `step` threads apart.
struct ThreadGroup { u32 thread, threads, step; };
template <class T> DEVICE T* group_cells() { __shared__ T cells[256]; return cells; }
// Every thread of the block calls it, and gets its group's result.
template <class T, class Join> DEVICE T group_reduce(ThreadGroup group, T own, Join join) {
  if (group.threads == 1) return own;
  T* const cell = group_cells<T>() + threadIdx.x;
  *cell = own;
  __syncthreads();
  for (u32 half = group.threads / 2; half > 0; half /= 2) {
    if (group.thread < half) *cell = join(*cell, cell[half * group.step]);
    __syncthreads();
  }
  const T result = *(cell - group.thread * group.step);
  __syncthreads();
  return result;
}
struct Candidate { u64 rank; i64 index; };

// Philox4x32-10, as backend/philox.h has it.
struct Words { u32 at[4]; };
DEVICE Words philox(u64 low, u64 high, u64 key) {
  u32 c0 = (u32)low, c1 = (u32)(low >> 32), c2 = (u32)high, c3 = (u32)(high >> 32);
  for (u32 round = 0; round < 10; ++round) {
    const u64 a = 0xD2511F53ULL * c0, b = 0xCD9E8D57ULL * c2;
    c0 = (u32)(b >> 32) ^ c1 ^ ((u32)key + round * 0x9E3779B9U);
    c2 = (u32)(a >> 32) ^ c3 ^ ((u32)(key >> 32) + round * 0xBB67AE85U);
    c1 = (u32)b;
    c3 = (u32)a;
  }
  return {{c0, c1, c2, c3}};
}
DEVICE u64 joined(u32 high, u32 low) { return (u64)high << 32 | low; }
)cuda";
}

}  // namespace emmex::cuda
