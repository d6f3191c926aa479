// ir::RandomBits, from Philox.

#include <cstring>

#include "backend/cpu/kernels.h"
#include "backend/cpu/random_loops.h"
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
    std::byte* const out = launch.outputs[0];
    const std::int64_t group_size = kBlocksPerGroup * (is_64bit_ ? 2 : 4);
    parallel_ranges(size_ / group_size, kGrain / group_size,
                    [&](std::int64_t begin, std::int64_t end) {
                      write_random_groups(stream, is_64bit_, begin, end, out);
                    });
    for (std::int64_t i = size_ / group_size * group_size; i < size_; ++i) {
      if (is_64bit_) {
        reinterpret_cast<std::uint64_t*>(out)[i] = stream.bits53(i);
      } else {
        reinterpret_cast<std::uint32_t*>(out)[i] = stream.bits24(i);
      }
    }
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
