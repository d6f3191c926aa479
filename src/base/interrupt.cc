#include "base/interrupt.h"

#include <atomic>
#include <csignal>
#include <cstdint>
#include <ctime>

namespace emmex {
namespace {

std::atomic<int> first_signal = 0;
std::atomic<std::int64_t> first_time_ms = 0;

// One Ctrl-C can arrive twice: from the terminal, and from a wrapper that passes it on.
constexpr std::int64_t kEchoMs = 1000;

void on_signal(int signal) {
  timespec now{};
  ::clock_gettime(CLOCK_MONOTONIC, &now);
  const std::int64_t now_ms = now.tv_sec * 1000 + now.tv_nsec / 1'000'000;
  std::int64_t first_ms = 0;
  if (first_time_ms.compare_exchange_strong(first_ms, now_ms)) {
    first_signal = signal;
  } else if (now_ms - first_ms >= kEchoMs) {
    std::signal(signal, SIG_DFL);
    std::raise(signal);
  }
}

}  // namespace

void defer_interrupts() {
  struct sigaction action{};
  action.sa_handler = on_signal;
  action.sa_flags = SA_RESTART;
  ::sigaction(SIGINT, &action, nullptr);
  ::sigaction(SIGTERM, &action, nullptr);
  // Ctrl-C also ends the `tee` behind our output, and the next message must not end us unsaved.
  std::signal(SIGPIPE, SIG_IGN);
}

int pending_interrupt() { return first_signal; }

void survive_file_size_limit() { std::signal(SIGXFSZ, SIG_IGN); }

}  // namespace emmex
