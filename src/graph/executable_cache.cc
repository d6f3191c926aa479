// A dimension starts as a constant, and becomes a symbol once a second value for it is seen. So a
// Program whose shapes never change is compiled just as if there were no symbols.

#include "graph/executable_cache.h"

#include <malloc.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <map>

#include "base/generation.h"
#include "base/key.h"
#include "base/lru_cache.h"
#include "base/numpy_mode.h"
#include "emmex/runtime.h"
#include "graph/executable_template.h"

namespace emmex::graph {
namespace {

constexpr std::size_t kMostExecutableBytes = std::size_t{1} << 30;
constexpr std::size_t kSharedEntries = 4096;
constexpr std::size_t kEntriesPerGraph = 256;
constexpr std::size_t kTemplatesPerFamily = 16;
// Larger numbers in a tuple are no dimensions, but such as the end of a slice that has none.
constexpr std::int64_t kLargestSymbol = std::int64_t{1} << 48;

using Numbers = std::vector<std::int64_t>;

struct GuardedTemplate {
  std::shared_ptr<const ShapeEnv> env;
  /// The positions among the sizes that were constants, with their values.
  std::vector<std::pair<int, std::int64_t>> constants;
  /// Pairs of positions that share a symbol.
  std::vector<std::pair<int, int>> equals;
  ExecutableTemplate compiled;

  std::shared_ptr<const Executable> for_sizes(const Numbers& sizes) const {
    for (const auto& [position, value] : constants) {
      if (sizes[position] != value) return nullptr;
    }
    for (const auto& [position, other] : equals) {
      if (sizes[position] != sizes[other]) return nullptr;
    }
    const std::optional<Sizes> values = env->evaluate(sizes);
    return values ? compiled.for_sizes(*values) : nullptr;
  }
};

// The Signatures of one Program that differ only in their sizes.
struct Family {
  Numbers last_sizes;
  std::vector<bool> has_varied;
  /// The newest is first.
  std::vector<std::shared_ptr<const GuardedTemplate>> templates;
};

thread_local std::int64_t first_stages = 0;

std::size_t budget_bytes() {
  static const std::size_t bytes = cache_budget(kMostExecutableBytes);
  return bytes;
}

// Single operators have their own caches, so that their many shapes never evict a model.
template <class T>
LruCache<const T>& cache_of(bool of_operators) {
  static auto* const operators = new LruCache<const T>(budget_bytes());
  static auto* const graphs = new LruCache<const T>(budget_bytes());
  return of_operators ? *operators : *graphs;
}

// A minimum size for each operator's entry bounds their count too, since few shapes ever recur.
template <class T>
void insert(bool of_operators, std::string key, std::shared_ptr<const T> value,
            std::size_t size_bytes) {
  cache_of<T>(of_operators)
      .insert(std::move(key), std::move(value),
              std::max(size_bytes, of_operators ? budget_bytes() / kSharedEntries : 0));
}

LeafMutex& own_keys_mutex() {
  static auto* const mutex = new LeafMutex;
  return *mutex;
}

void append_all_but_sizes(std::string& key, const Signature& signature) {
  append_to_key(key, signature.context.type);
  append_to_key(key, signature.context.id);
  append_to_key(key, signature.training);
  append_to_key(key, signature.allows_tf32_matmul);
  append_to_key(key, thread_count());
  append_to_key(key, follows_mxnet_2());
  append_to_key(key, has_numpy_shapes());
  append_to_key(key, default_dtype());
  append_to_key(key, signature.inputs.size());
  for (const ir::Type& input : signature.inputs)
    append_to_key(key, (input.shape.rank() * kDTypeCount) + static_cast<int>(input.dtype));
  append_to_key(key, signature.tuples.size());
  for (const Shape& tuple : signature.tuples) append_to_key(key, tuple.rank());
  append_to_key(key, signature.gradients.size());
  for (const GradReq request : signature.gradients) append_to_key(key, request);
}

// The inputs' shapes, and then the tuples.
template <class SignatureOrConst>
void for_each_shape(SignatureOrConst& signature, auto visit) {
  for (auto& input : signature.inputs) visit(input.shape);
  for (auto& tuple : signature.tuples) visit(tuple);
}

// Weights stay constant in inference, where what is packed of them is kept. An axis that has
// changed in the same way in several inputs, as in the caches of a decoder's layers, gets one
// symbol, so that those layers share their kernels.
std::shared_ptr<const Executable> compile_into(Family& family, const Numbers& earlier_sizes,
                                               const Program& program, Signature signature) {
  const auto env = std::make_shared<ShapeEnv>();
  std::vector<std::pair<int, std::int64_t>> constants;
  std::vector<std::pair<int, int>> equals;
  std::map<std::tuple<int, std::int64_t, std::int64_t>, int> first_positions;
  std::vector<bool> is_weight;
  if (!signature.training && signature.gradients.empty() &&
      std::ranges::count(family.has_varied, true) > 0)
    is_weight = program.weights();
  is_weight.resize(signature.inputs.size() + signature.tuples.size());
  int position = 0;
  for_each_shape(signature, [&, number = 0](Shape& shape) mutable {
    for (int axis = 0; axis < shape.rank(); ++axis, ++position) {
      const std::int64_t size = family.last_sizes[position];
      if (family.has_varied[position] && !is_weight[number] && size >= ShapeEnv::kLeastSymbol &&
          size <= kLargestSymbol) {
        const int first =
            earlier_sizes[position] == size
                ? position
                : first_positions.try_emplace({axis, earlier_sizes[position], size}, position)
                      .first->second;
        if (first != position) equals.emplace_back(position, first);
        shape.set(axis, env->symbol(first, size));
      } else {
        constants.emplace_back(position, size);
      }
    }
    ++number;
  });
  ++first_stages;
  ExecutableTemplate compiled(program, signature);
  if (std::ssize(constants) == position) return std::move(compiled).only_executable();
  const bool serves_others = env->has_open_symbols();
  env->freeze();
  std::shared_ptr<const Executable> executable = compiled.for_sizes({});
  if (serves_others) {
    family.templates.insert(
        family.templates.begin(),
        std::make_shared<const GuardedTemplate>(
            GuardedTemplate{env, std::move(constants), std::move(equals), std::move(compiled)}));
    family.templates.resize(std::min(family.templates.size(), kTemplatesPerFamily));
  }
  return executable;
}

// Most sizes of an operator never recur, and keeping a few kernels costs more than making them.
bool is_worth_keeping(const std::string& key, const Executable& executable) {
  constexpr std::size_t kLargestRemadeBytes = 16 << 10;
  static std::array<std::atomic<std::uint16_t>, kSharedEntries> seen;
  const std::size_t hash = std::hash<std::string>()(key);
  const auto mark = static_cast<std::uint16_t>(hash / seen.size());
  return executable.own_bytes() > kLargestRemadeBytes ||
         seen[hash % seen.size()].exchange(mark) == mark;
}

std::shared_ptr<const Executable> made_in_family(const Program& program, std::string key,
                                                 OwnKeys* own_keys, const Signature& signature) {
  const ForkDelay delay;  // oneDNN has locks of its own.
  Numbers sizes;
  for_each_shape(signature, [&](const Shape& shape) {
    sizes.insert(sizes.end(), shape.begin(), shape.end());
  });
  Family family = {sizes, std::vector<bool>(sizes.size())};
  const auto known = cache_of<Family>(own_keys == nullptr).find(key);
  if (known != nullptr) {
    for (const auto& candidate : known->templates) {
      if (auto executable = candidate->for_sizes(sizes)) return executable;
    }
    family.templates = known->templates;
    for (std::size_t i = 0; i < sizes.size(); ++i)
      family.has_varied[i] = known->has_varied[i] || known->last_sizes[i] != sizes[i];
  }
  std::shared_ptr<const Executable> executable =
      compile_into(family, known != nullptr ? known->last_sizes : sizes, program, signature);
  std::size_t size_bytes = sizes.size() * sizeof(sizes[0]);
  for (const auto& each : family.templates) size_bytes += each->compiled.own_bytes();
  if (own_keys != nullptr) own_keys->add_family(key);
  insert(own_keys == nullptr, std::move(key), std::make_shared<const Family>(std::move(family)),
         size_bytes);
  return executable;
}

}  // namespace

std::optional<std::string> OwnKeys::Recent::add(const std::string& key) {
  const std::scoped_lock lock(own_keys_mutex());
  const auto [entry, is_new] = keys.insert(key);
  if (!is_new) return std::nullopt;
  oldest_first.push_back(entry);
  if (keys.size() <= kEntriesPerGraph) return std::nullopt;
  std::string dropped = std::move(keys.extract(oldest_first.front()).value());
  oldest_first.pop_front();
  return dropped;
}

OwnKeys::~OwnKeys() {
  for (const std::string& key : executables_.keys) cache_of<Executable>(false).erase(key);
  for (const std::string& key : families_.keys) cache_of<Family>(false).erase(key);
}

void OwnKeys::add_executable(const std::string& key) {
  const std::optional<std::string> dropped = executables_.add(key);
  if (!dropped) return;
  cache_of<Executable>(false).erase(*dropped);
  // oneDNN's aligned blocks leave holes in the heap that glibc seldom fills, and keeps resident.
  if (std::atomic_ref(drops_).fetch_add(1) % (kEntriesPerGraph / 2) == 0) ::malloc_trim(0);
}

void OwnKeys::add_family(const std::string& key) {
  if (const auto dropped = families_.add(key)) cache_of<Family>(false).erase(*dropped);
}

std::shared_ptr<const Executable> cached_executable(const Program& program, std::string key,
                                                    OwnKeys* own_keys, const Signature& signature) {
  append_to_key(key, own_keys);
  append_all_but_sizes(key, signature);
  const std::size_t family_key_size = key.size();
  for_each_shape(signature, [&](const Shape& shape) {
    for (const std::int64_t size : shape) append_to_key(key, size);
  });
  const bool is_shared = own_keys == nullptr;
  if (auto found = cache_of<Executable>(is_shared).find(key)) return found;
  const std::int64_t earlier_stages = first_stages;
  auto executable = made_in_family(program, key.substr(0, family_key_size), own_keys, signature);
  if (is_shared && first_stages == earlier_stages && !is_worth_keeping(key, *executable))
    return executable;
  if (!is_shared) own_keys->add_executable(key);
  insert(is_shared, std::move(key), executable, executable->own_bytes());
  return executable;
}

std::int64_t first_stage_count() { return first_stages; }

}  // namespace emmex::graph
