#include "backend/cpu/random_loops.h"

#include "backend/cpu/vector_targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backend/cpu/random_loops.cc"
#include <hwy/foreach_target.h>  // IWYU pragma: keep
// foreach_target.h must come first.
#include <hwy/highway.h>

#include "backend/cpu/vector_lanes-inl.h"

HWY_BEFORE_NAMESPACE();
namespace emmex::backend::cpu::HWY_NAMESPACE {
namespace {

constexpr hn::ScalableTag<std::uint64_t> kWide;
constexpr hn::ScalableTag<std::uint32_t> kHalves;
using Wide = hn::Vec<hn::ScalableTag<std::uint64_t>>;

// A block in each lane. Its words lie in the low halves, which are all that a product reads.
struct Blocks {
  Wide a;
  Wide b;
  Wide c;
  Wide d;
};

HWY_INLINE Wide product(Wide word, std::uint32_t factor) {
  return hn::MulEven(hn::BitCast(kHalves, word), hn::Set(kHalves, factor));
}

HWY_INLINE Blocks counters(const RandomStream& stream, std::int64_t first) {
  const Wide index = hn::Iota(kWide, first);
  return {index, hn::ShiftRight<32>(index), hn::Set(kWide, stream.high_counter()),
          hn::Set(kWide, stream.high_counter() >> 32)};
}

HWY_INLINE Blocks mixed(const Blocks& x, Wide low_key, Wide high_key) {
  const Wide first = product(x.a, kPhiloxFactors[0]);
  const Wide second = product(x.c, kPhiloxFactors[1]);
  return {hn::Xor(hn::ShiftRight<32>(second), hn::Xor(x.b, low_key)), second,
          hn::Xor(hn::ShiftRight<32>(first), hn::Xor(x.d, high_key)), first};
}

HWY_INLINE Wide joined(Wide high, Wide low) {
  return hn::OrAnd(hn::ShiftLeft<32>(high), low, hn::Set(kWide, 0xFFFFFFFF));
}

HWY_INLINE void store(const Blocks& x, bool is_64bit, std::uint64_t* out) {
  const auto bits = [&](Wide first, Wide second) HWY_ATTR {
    if (is_64bit) return hn::ShiftRight<11>(joined(first, second));
    return hn::BitCast(kWide, hn::ShiftRight<8>(hn::BitCast(kHalves, joined(second, first))));
  };
  hn::StoreInterleaved2(bits(x.a, x.b), bits(x.c, x.d), kWide, out);
}

}  // namespace

// Two vectors at a time hide the products' latency.
void write_groups_of_target(const RandomStream& given, bool is_64bit, std::int64_t begin,
                            std::int64_t end, std::byte* out) {
  constexpr std::int64_t kWidth = hn::MaxLanes(kWide);
  static_assert(kBlocksPerGroup % (2 * kWidth) == 0);
  const RandomStream stream = given;
  for (std::int64_t i = begin * kBlocksPerGroup; i < end * kBlocksPerGroup; i += 2 * kWidth) {
    Blocks first = counters(stream, i);
    Blocks second = counters(stream, i + kWidth);
    Wide low_key = hn::Set(kWide, stream.key());
    Wide high_key = hn::Set(kWide, stream.key() >> 32);
    for (int round = 0; round < kPhiloxRounds; ++round) {
      first = mixed(first, low_key, high_key);
      second = mixed(second, low_key, high_key);
      low_key = hn::Add(low_key, hn::Set(kWide, kPhiloxKeySteps[0]));
      high_key = hn::Add(high_key, hn::Set(kWide, kPhiloxKeySteps[1]));
    }
    store(first, is_64bit, reinterpret_cast<std::uint64_t*>(out) + (2 * i));
    store(second, is_64bit, reinterpret_cast<std::uint64_t*>(out) + (2 * (i + kWidth)));
  }
}

}  // namespace emmex::backend::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace emmex::backend::cpu {

HWY_EXPORT(write_groups_of_target);

void write_random_groups(const RandomStream& stream, bool is_64bit, std::int64_t begin,
                         std::int64_t end, std::byte* out) {
  HWY_DYNAMIC_DISPATCH(write_groups_of_target)(stream, is_64bit, begin, end, out);
}

}  // namespace emmex::backend::cpu
#endif
