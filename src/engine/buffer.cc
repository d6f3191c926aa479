#include "engine/buffer.h"

#include <algorithm>

#include "base/fork.h"
#include "engine/derived.h"

namespace emmex::engine {
namespace {

std::uint64_t next_id() {
  static std::atomic<std::uint64_t> count = 0;
  return count.fetch_add(1, std::memory_order_relaxed);
}

// Several readers may share a buffer.
LeafMutex& derived_keys_mutex() {
  static auto* const mutex = new LeafMutex;
  return *mutex;
}

}  // namespace

Buffer::Buffer(std::size_t size_bytes, Context context)
    : size_bytes_(size_bytes), context_(context), id_(next_id()) {
  check_available(context);
}

Buffer::Buffer(std::byte* data, std::size_t size_bytes, Context context,
               std::shared_ptr<void> owner)
    : Buffer(size_bytes, context) {
  data_ = data;
  owner_ = std::move(owner);
  expose();
}

Buffer::Buffer(std::shared_ptr<SharedMemory> memory, std::size_t size_bytes, Context context)
    : Buffer(memory->data(), size_bytes, context, memory) {
  shared_memory_ = memory.get();
}

Buffer::~Buffer() {
  for (const std::string& key : derived_keys_) forget_derived(key);
}

std::byte* Buffer::data() {
  std::byte* data = data_.load(std::memory_order_acquire);
  if (data != nullptr) return data;
  Memory memory(std::max<std::size_t>(size_bytes_, 1));
  // Two readers of a buffer that nobody wrote may both get here.
  if (!data_.compare_exchange_strong(data, memory.data())) return data;
  memory_ = std::move(memory);
  return memory_.data();
}

void Buffer::note_derived(const std::string& key) {
  const std::scoped_lock lock(derived_keys_mutex());
  if (std::ranges::find(derived_keys_, key) == derived_keys_.end()) derived_keys_.push_back(key);
}

Region Region::allocate(std::size_t size_bytes, Context context) {
  if (context.type != DeviceType::kCpuShared)
    return {std::make_shared<Buffer>(size_bytes, context), 0, size_bytes};
  return {std::make_shared<Buffer>(std::make_shared<SharedMemory>(size_bytes), size_bytes, context),
          0, size_bytes};
}

bool Region::overlaps(const Region& other) const {
  return buffer == other.buffer && offset_bytes < other.offset_bytes + other.size_bytes &&
         other.offset_bytes < offset_bytes + size_bytes;
}

}  // namespace emmex::engine
