// Prints the best rates that so many threads reach: of multiply-adds in registers, and of reading
// and of copying arrays far larger than the caches.

#include <algorithm>
#include <string>
#include <thread>

#include "backend/cpu/vector_targets.h"
#include "serving.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "machine.cc"
#include <hwy/foreach_target.h>  // IWYU pragma: keep
// foreach_target.h must come first.
#include <hwy/aligned_allocator.h>
#include <hwy/cache_control.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace bench::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;
constexpr hn::ScalableTag<float> kFloats;

// Each returns the operations or the bytes that it has done.

double multiply_add(float* data, std::size_t /*count*/) {
  constexpr int kRounds = 1 << 23;
  std::array<hn::Vec<decltype(kFloats)>, 12> sums;
  HWY_UNROLL(12)
  for (std::size_t i = 0; i < sums.size(); ++i) sums[i] = hn::Set(kFloats, data[i]);
  const auto half = hn::Set(kFloats, 0.5F);
  for (int round = 0; round < kRounds; ++round) {
    HWY_UNROLL(12)
    for (auto& sum : sums) sum = hn::MulAdd(sum, half, half);
  }
  HWY_UNROLL(12)
  for (std::size_t i = 0; i < sums.size(); ++i) data[i] = hn::GetLane(sums[i]);
  return 2.0 * kRounds * static_cast<double>(sums.size() * hn::Lanes(kFloats));
}

double read(float* data, std::size_t count) {
  auto bits = hn::Zero(kFloats);
  for (std::size_t i = 0; i < count; i += hn::Lanes(kFloats))
    bits = hn::Or(bits, hn::Load(kFloats, data + i));
  hn::Store(bits, kFloats, data);
  return 4.0 * static_cast<double>(count);
}

double copy(float* data, std::size_t count) {
  for (std::size_t i = 0; i < count / 2; i += hn::Lanes(kFloats))
    hn::Stream(hn::Load(kFloats, data + i), kFloats, data + (count / 2) + i);
  hwy::FlushStream();
  return 4.0 * static_cast<double>(count);
}

}  // namespace bench::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace bench {

HWY_EXPORT(multiply_add);
HWY_EXPORT(read);
HWY_EXPORT(copy);

namespace {

constexpr std::size_t kFloatsPerThread = std::size_t{1} << 25;

double best_rate(double (*work)(float*, std::size_t), float* data, int threads) {
  double best = 0;
  for (int attempt = 0; attempt < 20; ++attempt) {
    std::vector<double> done(threads);
    const auto start = std::chrono::steady_clock::now();
    {
      std::vector<std::jthread> running;
      running.reserve(threads);
      for (int i = 0; i < threads; ++i) {
        running.emplace_back(
            [&, i] { done[i] = work(data + (i * kFloatsPerThread), kFloatsPerThread); });
      }
    }
    const std::chrono::duration<double> taken = std::chrono::steady_clock::now() - start;
    best = std::max(best, done[0] * threads / taken.count());
  }
  return best;
}

void measure(char** arguments) {
  const int threads = std::stoi(arguments[0]);
  const auto data = hwy::AllocateAligned<float>(threads * kFloatsPerThread);
  std::fill_n(data.get(), threads * kFloatsPerThread, 1);
  const auto rate = [&](auto* work) { return best_rate(work, data.get(), threads); };
  // A first call chooses the target.
  HWY_DYNAMIC_DISPATCH(read)(data.get(), 0);
  std::cout << nlohmann::json{{"flops", rate(HWY_DYNAMIC_POINTER(multiply_add))},
                              {"read_bytes", rate(HWY_DYNAMIC_POINTER(read))},
                              {"copy_bytes", rate(HWY_DYNAMIC_POINTER(copy))}};
}

}  // namespace
}  // namespace bench

int main(int argc, char** argv) { return bench::run_worker(argc, argv, 1, bench::measure); }
#endif
