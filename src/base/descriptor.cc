#include "base/descriptor.h"

#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <system_error>

namespace emmex {
namespace {

bool may_work_later() { return errno == EAGAIN || errno == EINTR; }

}  // namespace

Descriptor::~Descriptor() {
  if (is_open()) ::close(number_);
}

bool Descriptor::read_some(std::string& bytes) const {
  std::array<char, 16384> block;
  const ssize_t count = ::read(number_, block.data(), block.size());
  if (count > 0) bytes.append(block.data(), count);
  return count > 0 || (count < 0 && may_work_later());
}

bool Descriptor::write_some(std::string& bytes) const {
  if (bytes.empty()) return true;
  const ssize_t count = ::send(number_, bytes.data(), bytes.size(), MSG_NOSIGNAL);
  if (count > 0) bytes.erase(0, count);
  return count >= 0 || may_work_later();
}

void wait_for_any(const std::vector<Interest>& interests, Seconds limit) {
  std::vector<pollfd> entries;
  entries.reserve(interests.size());
  for (const auto& [descriptor, has_output] : interests)
    entries.push_back({descriptor, static_cast<short>(POLLIN | (has_output ? POLLOUT : 0)), 0});
  ::poll(entries.data(), entries.size(), static_cast<int>(limit.count() * 1000));
}

std::string last_system_error() { return std::generic_category().message(errno); }

}  // namespace emmex
