#pragma once

// Philox4x32-10 (Salmon, Moraes, Dror and Shaw, 2011), which defines ir::RandomBits.

#include <array>
#include <cstdint>

#include "engine/random_keys.h"

namespace emmex::backend {

using PhiloxBlock = std::array<std::uint32_t, 4>;

inline constexpr int kPhiloxRounds = 10;
inline constexpr std::array<std::uint32_t, 2> kPhiloxFactors = {0xD2511F53, 0xCD9E8D57};
inline constexpr std::array<std::uint32_t, 2> kPhiloxKeySteps = {0x9E3779B9, 0xBB67AE85};

constexpr PhiloxBlock philox(PhiloxBlock counter, std::uint64_t key) {
  auto low_key = static_cast<std::uint32_t>(key);
  auto high_key = static_cast<std::uint32_t>(key >> 32);
  for (int round = 0; round < kPhiloxRounds; ++round) {
    const std::uint64_t a = std::uint64_t{kPhiloxFactors[0]} * counter[0];
    const std::uint64_t b = std::uint64_t{kPhiloxFactors[1]} * counter[2];
    counter = {
        static_cast<std::uint32_t>(b >> 32) ^ counter[1] ^ low_key, static_cast<std::uint32_t>(b),
        static_cast<std::uint32_t>(a >> 32) ^ counter[3] ^ high_key, static_cast<std::uint32_t>(a)};
    low_key += kPhiloxKeySteps[0];
    high_key += kPhiloxKeySteps[1];
  }
  return counter;
}

constexpr PhiloxBlock counter_of(std::uint64_t low, std::uint64_t high) {
  return {static_cast<std::uint32_t>(low), static_cast<std::uint32_t>(low >> 32),
          static_cast<std::uint32_t>(high), static_cast<std::uint32_t>(high >> 32)};
}

/// The numbers of one stream of one run.
class RandomStream {
 public:
  constexpr RandomStream(engine::RandomKey key, std::uint32_t stream) {
    const PhiloxBlock mixed = philox(counter_of(key.counter, stream), key.seed);
    key_ = std::uint64_t{mixed[1]} << 32 | mixed[0];
    high_counter_ = std::uint64_t{mixed[3]} << 32 | mixed[2];
  }

  constexpr std::uint64_t key() const { return key_; }
  constexpr std::uint64_t high_counter() const { return high_counter_; }

  constexpr PhiloxBlock block(std::uint64_t index) const {
    return philox(counter_of(index, high_counter_), key_);
  }
  constexpr std::uint32_t bits24(std::uint64_t index) const {
    return block(index / 4)[index % 4] >> 8;
  }
  constexpr std::uint64_t bits53(std::uint64_t index) const {
    const PhiloxBlock words = block(index / 2);
    return (std::uint64_t{words[index % 2 * 2]} << 32 | words[index % 2 * 2 + 1]) >> 11;
  }

 private:
  std::uint64_t key_ = 0;
  std::uint64_t high_counter_ = 0;
};

}  // namespace emmex::backend
