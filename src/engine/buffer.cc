#include "engine/buffer.h"

#include <algorithm>
#include <cstring>

#include "base/fork.h"
#include "emmex/error.h"
#include "engine/driver.h"
#include "engine/placement.h"

namespace emmex::engine {
namespace {

std::uint64_t next_id() {
  static std::atomic<std::uint64_t> count = 0;
  return count.fetch_add(1, std::memory_order_relaxed);
}

// Below this, a copy costs less than keeping track of it.
constexpr std::size_t kSmallestLazyBytes = std::size_t{64} << 10;

// For what several readers of one buffer may change.
LeafMutex& readers_mutex() {
  static auto* const mutex = new LeafMutex;
  return *mutex;
}

}  // namespace

Buffer::Buffer(std::size_t size_bytes, Context context)
    : size_bytes_(size_bytes),
      context_(context),
      device_(device_of(context)),
      pinning_device_(pinning_device(context)),
      id_(next_id()) {}

Buffer::Buffer(std::byte* data, std::size_t size_bytes, Context context,
               std::shared_ptr<void> owner)
    : Buffer(size_bytes, context) {
  data_ = data;
  owner_ = std::move(owner);
  lend();
}

Buffer::Buffer(std::shared_ptr<SharedMemory> memory, std::size_t size_bytes, Context context)
    : Buffer(memory->data(), size_bytes, context, memory) {
  shared_memory_ = memory.get();
}

Buffer::~Buffer() {
  if (!is_plain()) outlast_events();
}

// Waits for pending device work. Device memory is freed in the order of its compute queue, so only
// that queue waits; for other memory the host does.
void Buffer::outlast_events() noexcept {
  const auto outlast = [&](const std::shared_ptr<Event>& event) {
    if (event == nullptr) return;
    if (device_ == nullptr || memory_ == nullptr) return event->wait();
    if (&event->stream() != &device_->compute()) device_->compute().wait_for(*event);
  };
  try {
    outlast(pending_events_.write);
    std::ranges::for_each(pending_events_.reads, outlast);
    // Another library may still have work on it there.
    if (device_ != nullptr && memory_ != nullptr && is_exposed())
      outlast(device_->record_default_stream());
  } catch (const Error&) {
    return;  // The device has failed, or the process has left it, so nothing runs any more.
  }
}

void Buffer::allocate_on(Queue& queue) {
  replace_memory(std::make_shared<const Memory>(std::max<std::size_t>(size_bytes_, 1), queue));
  if (is_zero_) upload_zeros(queue, memory_->data(), size_bytes_);
}

std::byte* Buffer::data() {
  std::byte* data = data_.load(std::memory_order_acquire);
  if (data != nullptr) return data;
  const std::size_t size = std::max<std::size_t>(size_bytes_, 1);
  auto memory = std::make_shared<const Memory>(
      pinning_device_ != nullptr ? Memory::pinned(size, *pinning_device_) : Memory(size, device_));
  if (is_zero_ && device_ != nullptr) upload_zeros(device_->compute(), memory->data(), size_bytes_);
  if (is_zero_ && device_ == nullptr) std::memset(memory->data(), 0, size_bytes_);
  // Two readers of a buffer that nobody wrote may both get here.
  const std::scoped_lock lock(readers_mutex());
  if (memory_ == nullptr) replace_memory(std::move(memory));
  return memory_->data();
}

bool Buffer::may_be_lazy() const {
  return size_bytes_ >= kSmallestLazyBytes && !is_exposed() && is_plain();
}

void Buffer::replace_memory(std::shared_ptr<const Memory> memory) {
  memory_ = std::move(memory);
  data_.store(memory_ == nullptr ? nullptr : memory_->data(), std::memory_order_release);
}

bool Buffer::clear_lazily() {
  if (!may_be_lazy()) return false;
  replace_memory(nullptr);
  is_zero_ = true;
  is_lazy_ = true;
  return true;
}

void Buffer::clear(std::size_t offset_bytes, std::size_t size_bytes) {
  if (size_bytes == 0 || (size_bytes == size_bytes_ && clear_lazily())) return;
  if (!has_memory()) {
    is_zero_ = true;
    is_lazy_ = true;
    return;
  }
  if (is_lazy()) make_writable(true);
  // The region only borrows this buffer.
  fill_with_zeros(
      {std::shared_ptr<Buffer>(std::shared_ptr<void>(), this), offset_bytes, size_bytes});
}

bool Buffer::copy_lazily(Buffer& source) {
  if (!may_be_lazy() || !source.may_be_lazy() || source.size_bytes_ != size_bytes_) return false;
  replace_memory([&] {
    const std::scoped_lock lock(readers_mutex());
    return source.memory_;
  }());
  is_zero_ = source.is_zero_;
  is_lazy_ = true;
  source.is_lazy_ = true;
  return true;
}

void Buffer::make_writable(bool keeps_contents) {
  if (!keeps_contents) is_zero_ = false;
  // Copying the pointer, unlike use_count() alone, orders this after the other owners' last reads.
  if (std::shared_ptr(memory_).use_count() > 2) {
    std::shared_ptr<const Memory> own;
    if (keeps_contents) {
      own = std::make_shared<const Memory>(size_bytes_);
      std::memcpy(own->data(), memory_->data(), size_bytes_);
    }
    replace_memory(std::move(own));
  }
  is_lazy_ = false;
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
