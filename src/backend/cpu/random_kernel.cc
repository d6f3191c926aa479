#include <algorithm>
#include <cstring>

#include "backend/cpu/kernels.h"
#include "backend/philox.h"
#include "base/thread_pool.h"

namespace emmex::backend::cpu {
namespace {

class RandomKernel final : public Kernel {
 public:
  RandomKernel(std::uint32_t stream, std::int64_t size) : stream_(stream), size_(size) {}

  void launch(const Launch& launch) const override {
    engine::RandomKey key;
    std::memcpy(static_cast<void*>(&key), launch.inputs[0], sizeof(key));
    const RandomStream stream(key, stream_);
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
};

}  // namespace

KernelPointer random_kernel(const ir::RandomBits& p, const KernelRequest& request) {
  return std::make_shared<RandomKernel>(p.stream, request.outputs[0].shape().size());
}

}  // namespace emmex::backend::cpu
