#include "backend/cpu/fft_loops.h"

#include <array>

#include "backend/cpu/vector_targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backend/cpu/fft_loops.cc"
#include <hwy/foreach_target.h>  // IWYU pragma: keep
// foreach_target.h must come first.
#include <hwy/highway.h>

#include "backend/cpu/vector_lanes-inl.h"

HWY_BEFORE_NAMESPACE();
namespace emmex::backend::cpu::HWY_NAMESPACE {
namespace {

template <class D>
struct Complexes {
  using T = hn::TFromD<D>;

  static HWY_INLINE Complexes load(Signals<T> from, std::int64_t offset) {
    return {hn::LoadU(D(), from.real + offset), hn::LoadU(D(), from.imaginary + offset)};
  }
  HWY_INLINE void store(Signals<T> to, std::int64_t offset) const {
    hn::StoreU(real, D(), to.real + offset);
    hn::StoreU(imaginary, D(), to.imaginary + offset);
  }
  HWY_INLINE Complexes operator+(Complexes y) const {
    return {real + y.real, imaginary + y.imaginary};
  }
  HWY_INLINE Complexes operator-(Complexes y) const {
    return {real - y.real, imaginary - y.imaginary};
  }
  HWY_INLINE Complexes operator*(std::complex<T> y) const {
    const auto cosine = hn::Set(D(), y.real());
    const auto sine = hn::Set(D(), y.imag());
    return {hn::NegMulAdd(imaginary, sine, real * cosine),
            hn::MulAdd(real, sine, imaginary * cosine)};
  }
  HWY_INLINE Complexes times_i() const { return {hn::Neg(imaginary), real}; }

  hn::Vec<D> real;
  hn::Vec<D> imaginary;
};

// Calls body(tag, first) for each whole vector, and then for each number that is left.
template <class T, class Body>
HWY_INLINE void for_each_piece(std::int64_t count, Body body) {
  const hn::ScalableTag<T> whole;
  const auto lanes = static_cast<std::int64_t>(hn::Lanes(whole));
  std::int64_t first = 0;
  for (; first + lanes <= count; first += lanes) body(whole, first);
  for (; first < count; ++first) body(hn::CappedTag<T, 1>(), first);
}

template <class T>
void run_radix_4(const FftPass<T> pass, Signals<T> source, Signals<T> target) {
  const std::int64_t count = pass.count;
  const std::int64_t part = pass.rest * count;
  for (std::int64_t p = 0; p < pass.rest; ++p) {
    const std::int64_t root = p * pass.root_step;
    const std::array twiddles = {pass.roots[root], pass.roots[2 * root], pass.roots[3 * root]};
    for_each_piece<T>(count, [&]<class D>(D, std::int64_t q) HWY_ATTR {
      const auto input = [&](int k) HWY_ATTR {
        return Complexes<D>::load(source, (p * count) + q + (k * part));
      };
      const auto even_sum = input(0) + input(2);
      const auto even_difference = input(0) - input(2);
      const auto odd_sum = input(1) + input(3);
      const auto odd_difference = (input(1) - input(3)).times_i();
      const std::int64_t first = (4 * p * count) + q;
      (even_sum + odd_sum).store(target, first);
      ((even_difference - odd_difference) * twiddles[0]).store(target, first + count);
      ((even_sum - odd_sum) * twiddles[1]).store(target, first + (2 * count));
      ((even_difference + odd_difference) * twiddles[2]).store(target, first + (3 * count));
    });
  }
}

template <class T>
void run_pass(const FftPass<T>& pass, Signals<T> source, Signals<T> target) {
  if (pass.radix == 4) return run_radix_4(pass, source, target);
  const int radix = pass.radix;
  const std::int64_t count = pass.count;
  const std::int64_t part = pass.rest * count;
  std::array<std::array<std::complex<T>, kLargestRadix>, kLargestRadix> matrix;
  for (int k = 0; k < radix; ++k) {
    for (int j = 0; j < radix; ++j)
      matrix[k][j] = pass.roots[j * k % radix * pass.rest * pass.root_step];
  }
  for (std::int64_t p = 0; p < pass.rest; ++p) {
    for (int k = 0; k < radix; ++k) {
      const std::complex<T> twiddle = pass.roots[p * k * pass.root_step];
      for_each_piece<T>(count, [&]<class D>(D, std::int64_t q) HWY_ATTR {
        auto sum = Complexes<D>::load(source, (p * count) + q);
        for (int j = 1; j < radix; ++j)
          sum = sum + (Complexes<D>::load(source, (p * count) + q + (j * part)) * matrix[k][j]);
        (sum * twiddle).store(target, (((radix * p) + k) * count) + q);
      });
    }
  }
}

template <class T>
void modulate(Signals<T> signals, std::int64_t count, const std::complex<T>* factors,
              std::int64_t length) {
  for (std::int64_t i = 0; i < length; ++i) {
    for_each_piece<T>(count, [&]<class D>(D, std::int64_t q) HWY_ATTR {
      (Complexes<D>::load(signals, (i * count) + q) * factors[i]).store(signals, (i * count) + q);
    });
  }
}

template <class T>
constexpr FftLoops<T> loops_for() {
  return {hn::MaxLanes(hn::ScalableTag<T>()), run_pass<T>, modulate<T>};
}

}  // namespace

const EveryFftLoops* fft_loops_of_target() {
  static constexpr EveryFftLoops kLoops = {loops_for<float>(), loops_for<double>()};
  return &kLoops;
}

}  // namespace emmex::backend::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace emmex::backend::cpu {

HWY_EXPORT(fft_loops_of_target);

const EveryFftLoops& fft_loops() { return *HWY_DYNAMIC_DISPATCH(fft_loops_of_target)(); }

}  // namespace emmex::backend::cpu
#endif
