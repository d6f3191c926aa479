#pragma once

// File descriptors for sockets and pipes, and polling them.

#include <chrono>
#include <string>
#include <utility>
#include <vector>

namespace emmex {

using Seconds = std::chrono::duration<double>;

/// An open socket or pipe that never blocks.
class Descriptor {
 public:
  explicit Descriptor(int number = -1) : number_(number) {}
  Descriptor(Descriptor&& other) noexcept : number_(std::exchange(other.number_, -1)) {}
  Descriptor& operator=(Descriptor other) noexcept {
    std::swap(number_, other.number_);
    return *this;
  }
  ~Descriptor();

  int number() const { return number_; }
  bool is_open() const { return number_ >= 0; }

  /// Appends some of what has arrived. False once the other side has gone.
  bool read_some(std::string& bytes) const;
  /// For a socket. Erases what could be sent. False once the other side has gone.
  bool write_some(std::string& bytes) const;

 private:
  int number_;
};

struct Interest {
  int descriptor;
  bool has_output = false;
};

/// Returns when one can be read, or written if it has output, at a signal, or after the limit.
void wait_for_any(const std::vector<Interest>& interests, Seconds limit);

/// The cause of the last call to the system that failed on this thread.
std::string last_system_error();

}  // namespace emmex
