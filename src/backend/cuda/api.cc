#include "backend/cuda/api.h"

#include <cstdlib>
#include <string_view>

#include "base/fork.h"

namespace emmex::cuda {
namespace {

bool is_forked = false;

bool flag(const char* name, bool fallback) {
  const char* const value = std::getenv(name);
  if (value == nullptr || *value == '\0') return fallback;
  const std::string_view word = value;
  if (word == "1" || word == "true") return true;
  if (word != "0" && word != "false") fail("{} must be 0 or 1, not '{}'", name, word);
  return false;
}

std::recursive_mutex& library_mutex() {
  static auto* const mutex = new std::recursive_mutex;
  return *mutex;
}

}  // namespace

void check(CUresult result, const char* call) {
  if (result == CUDA_SUCCESS) return;
  const char* cause = nullptr;
  cuGetErrorString(result, &cause);
  fail("CUDA: {} failed: {} (error {})", call, cause != nullptr ? cause : "no cause is known",
       static_cast<int>(result));
}

void ignoring_errors(FunctionRef<void()> action) noexcept {
  try {
    action();
  } catch (const Error&) {
    return;  // What it would have freed goes with the context.
  }
}

ContextGuard::ContextGuard(CUcontext context) {
  [[maybe_unused]] static const bool watches_forks = [] {
    on_fork({.in_child = [] { is_forked = true; }});
    return true;
  }();
  if (is_forked) fail("CUDA doesn't work in a process that was forked after it had started");
  check(cuCtxPushCurrent(context), "cuCtxPushCurrent");
}

ContextGuard::~ContextGuard() {
  CUcontext left = nullptr;
  cuCtxPopCurrent(&left);
}

LibraryCall::LibraryCall(CUcontext context) : current_(context), lock_(library_mutex()) {}

const Settings& settings() {
  static const Settings found = {.allows_tf32 = flag("MXNET_CUDA_ALLOW_TENSOR_CORE", true),
                                 .is_deterministic = flag("MXNET_ENFORCE_DETERMINISM", false),
                                 .uses_graphs = flag("MXNET_ENABLE_CUDA_GRAPHS", true)};
  return found;
}

}  // namespace emmex::cuda
