// ir::RandomBits, from Philox.

#include <algorithm>
#include <cstring>

#include "backend/cpu/kernels.h"
#include "backend/philox.h"
#include "base/thread_pool.h"

namespace emmex::backend::cpu {
namespace {

class RandomKernel final : public Kernel {
 public:
  explicit RandomKernel(const ir::RandomBits& p)
      : stream_(p.stream), size_(p.type.shape.size()), is_64bit_(p.type.dtype == DType::kUint64) {}

  void launch(const Launch& launch) const override {
    engine::RandomKey key;
    std::memcpy(static_cast<void*>(&key), launch.inputs[0], sizeof(key));
    const RandomStream stream(key, stream_);
    if (is_64bit_) {
      auto* const bits = reinterpret_cast<std::uint64_t*>(launch.outputs[0]);
      return parallel_ranges(size_, kGrain / 16, [&](std::int64_t begin, std::int64_t end) {
        for (std::int64_t i = begin; i < end; ++i) bits[i] = stream.bits53(i);
      });
    }
    auto* const out = reinterpret_cast<std::uint32_t*>(launch.outputs[0]);
    parallel_ranges(size_ / 4, kGrain / 16, [&](std::int64_t begin, std::int64_t end) {
      for (std::int64_t block = begin; block < end; ++block) {
        std::ranges::transform(stream.block(block), out + 4 * block, [](auto x) { return x >> 8; });
      }
    });
    for (std::int64_t i = size_ / 4 * 4; i < size_; ++i) out[i] = stream.bits24(i);
  }

 private:
  std::uint32_t stream_;
  std::int64_t size_;
  bool is_64bit_;
};

}  // namespace

KernelPointer random_kernel(const ir::RandomBits& p, const KernelRequest& /*request*/) {
  return std::make_shared<RandomKernel>(p);
}

}  // namespace emmex::backend::cpu
