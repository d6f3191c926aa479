#pragma once

// What makes CUDA C++ a program for the host. A kernel is compiled between these two texts.

#include <string_view>

namespace emmex::simulator {

struct Index3 {
  unsigned x = 0;
  unsigned y = 0;
  unsigned z = 0;
};

/// What a kernel sees of the machine; the text below declares the same.
struct View {
  Index3 thread;
  Index3 block;
  Index3 block_size;
  Index3 grid_size;
  void (*barrier)();
  float (*from_f16)(unsigned short);
  unsigned short (*to_f16)(float);
  double (*erfinv)(double);
};

inline constexpr std::string_view kBeforeKernel = R"host(
struct Index3 { unsigned x, y, z; };
static const struct View {
  Index3 thread, block, block_size, grid_size;
  void (*barrier)();
  float (*from_f16)(unsigned short);
  unsigned short (*to_f16)(float);
  double (*erfinv)(double);
}* view;
#define threadIdx view->thread
#define blockIdx view->block
#define blockDim view->block_size
#define gridDim view->grid_size
#define __syncthreads view->barrier
#define from_f16 view->from_f16
#define to_f16 view->to_f16
#define __global__
#define __device__
#define __shared__ static
#define __launch_bounds__(threads)
#define __uint_as_float(x) __builtin_bit_cast(float, (unsigned)(x))
#define __float_as_uint(x) __builtin_bit_cast(unsigned, (float)(x))
#define __longlong_as_double(x) __builtin_bit_cast(double, (long long)(x))
#define __double_as_longlong(x) __builtin_bit_cast(long long, (double)(x))
#define ONE(name) extern "C" double name(double); extern "C" float name##f(float);
#define TWO(name) extern "C" double name(double, double); extern "C" float name##f(float, float);
ONE(fabs) ONE(floor) ONE(ceil) ONE(trunc) ONE(sqrt) ONE(exp) ONE(expm1) ONE(log) ONE(log1p) ONE(sin)
ONE(cos) ONE(tanh) ONE(erf) ONE(log2) ONE(log10) ONE(cbrt) ONE(tan) ONE(asin) ONE(acos) ONE(atan)
ONE(sinh) ONE(cosh) ONE(asinh) ONE(acosh) ONE(atanh) ONE(tgamma) ONE(lgamma)
TWO(pow) TWO(fmod) TWO(atan2) TWO(hypot)
static inline float erfinvf(float x) { return view->erfinv(x); }
static inline double erfinv(double x) { return view->erfinv(x); }
template <class T> static void atomicAdd(T* place, T x) { *place += x; }
template <class T> static void atomicMax(T* place, T x) { if (x > *place) *place = x; }
)host";

/// It needs KERNEL defined as the kernel's name.
inline constexpr std::string_view kAfterKernel = R"host(
namespace own {}
using namespace own;
template <class... T> struct Parameters {
  Parameters(void (*)(T...)) {}
  void measure(unsigned long* sizes) { ((*sizes++ = sizeof(T)), ...); }
  struct Call { Call(T... values) { KERNEL(values...); } };
  void call(void** places) { Call{*(T*)*places++...}; }
};
extern "C" void measure_parameters(unsigned long* sizes) { Parameters(&KERNEL).measure(sizes); }
extern "C" void run_thread(const View* given, void** places) {
  view = given;
  Parameters(&KERNEL).call(places);
}
)host";

}  // namespace emmex::simulator
