#include "base/system.h"

#include <sched.h>
#include <sys/mman.h>
#include <sys/sysinfo.h>
#include <unistd.h>

#if defined(__x86_64__)
#include <cpuid.h>
#include <xmmintrin.h>
#endif

#include <algorithm>
#include <atomic>
#include <cmath>
#include <csignal>
#include <cstdint>
#include <cstdlib>
#include <fstream>
#include <string>
#include <thread>

#include "base/error.h"
#include "base/parse.h"
#include "base/rounding.h"
#include "base/thread_pool.h"

namespace emmex {
namespace {

int allowed_processors() {
  cpu_set_t set;
  if (sched_getaffinity(0, sizeof(set), &set) == 0) return CPU_COUNT(&set);
  return static_cast<int>(std::thread::hardware_concurrency());
}

// In processors; a cgroup without a limit says "max" or -1.
double quota_of(std::istream& quota_file, std::istream& period_file) {
  double quota = 0;
  double period = 0;
  const bool is_limited = quota_file >> quota && period_file >> period && quota > 0 && period > 0;
  return is_limited ? quota / period : kMaxThreads;
}

// The folders of this process's cgroup of version 2 and of its ancestors, whose limits hold too.
std::vector<std::string> cgroup_folders() {
  std::string group;
  std::ifstream groups("/proc/self/cgroup");
  for (std::string line; std::getline(groups, line);) {
    if (line.starts_with("0::/")) group = line.substr(3);
  }
  for (std::vector<std::string> folders;; group.resize(group.rfind('/'))) {
    folders.push_back("/sys/fs/cgroup" + group);
    if (group.empty()) return folders;
  }
}

double cgroup_quota() {
  std::ifstream v1_quota("/sys/fs/cgroup/cpu/cpu.cfs_quota_us");
  std::ifstream v1_period("/sys/fs/cgroup/cpu/cpu.cfs_period_us");
  double quota = quota_of(v1_quota, v1_period);
  for (const std::string& folder : cgroup_folders()) {
    std::ifstream limit(folder + "/cpu.max");
    quota = std::min(quota, quota_of(limit, limit));
  }
  return quota;
}

std::size_t number_in(const std::string& path, std::size_t fallback) {
  std::size_t number = 0;
  return std::ifstream(path) >> number ? number : fallback;
}

std::size_t megabytes_in(const char* setting) {
  const std::int64_t count = parse_integer(setting);
  if (count < 1 || count > INT32_MAX) fail("'{}' is not a positive count of megabytes", setting);
  return count * 1'000'000;
}

#ifdef __x86_64__
constexpr std::uint64_t kFlushBits = 0x8040;  // For results, and for operands.
std::uint64_t control_word() { return _mm_getcsr(); }
void set_control_word(std::uint64_t word) { _mm_setcsr(word); }
#else
constexpr std::uint64_t kFlushBits = 1 << 24;
std::uint64_t control_word() {
  std::uint64_t word = 0;
  asm volatile("mrs %0, fpcr" : "=r"(word));
  return word;
}
void set_control_word(std::uint64_t word) { asm volatile("msr fpcr, %0" : : "r"(word)); }
#endif

enum Mode { kAsInherited, kKeep, kFlush };
std::atomic<Mode> mode = kAsInherited;

}  // namespace

int default_thread_count() {
  const char* const setting = std::getenv("OMP_NUM_THREADS");
  if (setting != nullptr && !trimmed(setting).empty()) {
    try {
      // OpenMP allows a list, with a count for each level of nesting.
      const Shape counts = parse_shape(setting);
      if (counts.rank() > 0 && counts[0] > 0) {
        return static_cast<int>(std::min<std::int64_t>(counts[0], kMaxThreads));
      }
      fail("'{}' is not a positive count", setting);
    } catch (const Error& error) {
      rethrow_at("OMP_NUM_THREADS", error);
    }
  }
  return std::clamp(allowed_processors(), 1, static_cast<int>(std::ceil(cgroup_quota())));
}

std::size_t memory_limit_bytes() {
  const char* const setting = std::getenv("EMMEX_MEMORY_LIMIT_MB");
  try {
    if (setting != nullptr && !trimmed(setting).empty()) return megabytes_in(setting);
  } catch (const Error& error) {
    rethrow_at("EMMEX_MEMORY_LIMIT_MB", error);
  }
  struct sysinfo machine{};
  if (sysinfo(&machine) != 0) return SIZE_MAX;
  std::size_t memory = machine.totalram * machine.mem_unit;
  std::size_t swap = machine.totalswap * machine.mem_unit;
  memory = std::min(memory, number_in("/sys/fs/cgroup/memory/memory.limit_in_bytes", memory));
  for (const std::string& folder : cgroup_folders()) {
    memory = std::min(memory, number_in(folder + "/memory.max", memory));
    swap = std::min(swap, number_in(folder + "/memory.swap.max", swap));
  }
  return memory + swap;
}

std::vector<std::string> cpu_features() {
  std::vector<std::string> features;
#if defined(__x86_64__)
  const auto add = [&](const char* name, int is_present) {
    if (is_present != 0) features.emplace_back(name);
  };
  add("SSE", __builtin_cpu_supports("sse"));
  add("SSE2", __builtin_cpu_supports("sse2"));
  add("SSE3", __builtin_cpu_supports("sse3"));
  add("SSE4_1", __builtin_cpu_supports("sse4.1"));
  add("SSE4_2", __builtin_cpu_supports("sse4.2"));
  add("SSE4A", __builtin_cpu_supports("sse4a"));
  add("AVX", __builtin_cpu_supports("avx"));
  add("AVX2", __builtin_cpu_supports("avx2"));
  add("FMA", __builtin_cpu_supports("fma"));
  add("AVX512F", __builtin_cpu_supports("avx512f"));
  unsigned other = 0;
  unsigned flags = 0;  // Older compilers have no built-in test for F16C.
  add("F16C", __get_cpuid(1, &other, &other, &flags, &other) != 0 && (flags & bit_F16C) != 0);
#elif defined(__aarch64__)
  features.emplace_back("NEON");
#endif
  return features;
}

void set_environment_variable(const char* name, const char* value) {
  if ((value == nullptr ? unsetenv(name) : setenv(name, value, 1)) != 0)
    fail("'{}' can't be set as an environment variable", name);
}

std::byte* map_pages(std::size_t size_bytes) {
  const std::size_t size = rounded_up(size_bytes, getpagesize());
  const std::size_t slack = size >= kHugePageBytes ? kHugePageBytes : 0;
  void* const mapping =
      mmap(nullptr, size + slack, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (mapping == MAP_FAILED) return nullptr;
  auto* const start = static_cast<std::byte*>(mapping);
  if (slack == 0) return start;

  const auto address = reinterpret_cast<std::uintptr_t>(start);
  const std::size_t lead = rounded_up(address, kHugePageBytes) - address;
  if (lead > 0) munmap(start, lead);
  munmap(start + lead + size, slack - lead);
  madvise(start + lead, size, MADV_HUGEPAGE);
  return start + lead;
}

void unmap_pages(std::byte* pages, std::size_t size_bytes) { munmap(pages, size_bytes); }

void spin_pause() {
#if defined(__x86_64__)
  __builtin_ia32_pause();
#elif defined(__aarch64__)
  asm volatile("yield");
#endif
}

void stop_preempting_on_this_thread() {
  const sched_param no_priority{};
  sched_setscheduler(0, SCHED_BATCH, &no_priority);
}

void block_signals_on_this_thread() {
  sigset_t signals;
  sigfillset(&signals);
  // A fault belongs to the thread that caused it, and a profiler's tick to the one that runs.
  for (const int own : {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGPROF}) sigdelset(&signals, own);
  pthread_sigmask(SIG_BLOCK, &signals, nullptr);
}

void check_allocatable(std::int64_t count, std::size_t item_bytes) {
  constexpr std::int64_t kSurelyThereBytes = std::int64_t{1} << 30;
  std::int64_t size_bytes = 0;
  const bool overflows = __builtin_mul_overflow(count, item_bytes, &size_bytes);
  if (!overflows && size_bytes <= kSurelyThereBytes) return;
  std::byte* const pages = overflows ? nullptr : map_pages(size_bytes);
  if (pages == nullptr) fail("out of memory: {} items of {} bytes were needed", count, item_bytes);
  unmap_pages(pages, size_bytes);
}

bool set_flushing_denormals(bool flushes) {
  const bool flushed = (control_word() & kFlushBits) != 0;
  mode = flushes ? kFlush : kKeep;
  follow_denormal_mode();
  return flushed;
}

void follow_denormal_mode() {
  const Mode wanted = mode.load(std::memory_order_relaxed);
  if (wanted == kAsInherited) return;
  const std::uint64_t word = control_word();
  const std::uint64_t changed = wanted == kFlush ? word | kFlushBits : word & ~kFlushBits;
  if (changed != word) set_control_word(changed);
}

}  // namespace emmex
