#include "backend/backend.h"

#include <cstring>

#include "engine/memory.h"

namespace emmex::backend {
namespace {

class HostStream final : public Stream {
 public:
  void copy(const std::byte* source, std::byte* target, std::size_t size_bytes) override {
    std::memcpy(target, source, size_bytes);
  }
  std::unique_ptr<Event> record() override { return nullptr; }
};

}  // namespace

Stream& host_stream() {
  static auto* const stream = new HostStream;
  return *stream;
}

const Backend& backend_for(Context context) {
  engine::check_available(context);
  return cpu_backend();
}

}  // namespace emmex::backend
