#include "engine/random_keys.h"

#include <map>
#include <random>
#include <utility>

#include "base/fork.h"
#include "emmex/runtime.h"

namespace emmex {
namespace {

using ContextId = std::pair<DeviceType, int>;

struct Streams {
  LeafMutex mutex;
  // As in MXNet, a program that sets no seed draws differently each time.
  std::uint64_t shared_seed = std::random_device()();
  std::map<ContextId, engine::RandomKey> next;
};

Streams& streams() {
  static auto* const instance = new Streams;
  return *instance;
}

// cpu(0) keeps the seed as it is, and every other context gets one far from it.
std::uint64_t seed_for(Context context, std::uint64_t shared_seed) {
  const std::uint64_t place = (static_cast<std::uint64_t>(context.type) - 1) << 32 | context.id;
  return shared_seed ^ (place * 0x9E3779B97F4A7C15);
}

}  // namespace

engine::RandomKey engine::next_random_key(Context context) {
  const std::scoped_lock lock(streams().mutex);
  const RandomKey first = {seed_for(context, streams().shared_seed), 0};
  RandomKey& next = streams().next.try_emplace({context.type, context.id}, first).first->second;
  return {next.seed, next.counter++};
}

void seed(std::uint64_t value) {
  const std::scoped_lock lock(streams().mutex);
  streams().shared_seed = value;
  streams().next.clear();
}

void seed(std::uint64_t value, Context context) {
  const std::scoped_lock lock(streams().mutex);
  streams().next[{context.type, context.id}] = {value, 0};
}

}  // namespace emmex
