#include "backend/cuda/codegen/writer.h"

#include <algorithm>
#include <bit>
#include <cstring>
#include <limits>

#include "backend/cuda/codegen/prelude.h"
#include "backend/cuda/compiler.h"
#include "base/element.h"
#include "base/lru_cache.h"
#include "ir/build.h"

namespace emmex::cuda {
namespace {

// The sum of two such indices still fits 32 bits.
constexpr std::int64_t kLargest32BitIndex = (std::int64_t{1} << 30) - 1;
constexpr std::size_t kSlotBytes = 8;

constexpr std::size_t kMostFunctionBytes = std::size_t{256} << 20;
// An allowance for a kernel's image, which is made later.
constexpr std::size_t kImageBytes = std::size_t{32} << 10;

// One kernel's source, and the module that each GPU has loaded for it.
class Function {
 public:
  static std::shared_ptr<Function> of(Code code) {
    static auto* const known = new LruCache<Function>(kMostFunctionBytes);
    std::shared_ptr<Function> function = known->find(code);
    if (function != nullptr) return function;
    function = std::make_shared<Function>(code);
    const std::size_t size_bytes = code.size() + kImageBytes;
    known->insert(std::move(code), function, size_bytes);
    return function;
  }

  explicit Function(Code code) : code_(std::move(code)) {}
  Function(const Function&) = delete;
  Function& operator=(const Function&) = delete;
  ~Function() {
    for (const auto& entry : loaded_) {
      if (entry.second.module != nullptr) entry.first->unload(entry.second.module);
    }
  }

  CUfunction on(Gpu& gpu) {
    const std::scoped_lock lock(mutex_);
    auto& [module, function] = loaded_[&gpu];
    if (function != nullptr) return function;
    const std::string image = cached_image(Code(prelude()) + code_, gpu.architecture());
    check(cuModuleLoadData(&module, image.c_str()), "cuModuleLoadData");
    check(cuModuleGetFunction(&function, module, "generated"), "cuModuleGetFunction");
    return function;
  }

 private:
  struct Loaded {
    CUmodule module = nullptr;
    CUfunction function = nullptr;
  };

  Code code_;
  std::mutex mutex_;
  std::map<Gpu*, Loaded> loaded_;
};

}  // namespace

Code Array::load(const Code& offset) const {
  return loaded(dtype, text("{}[{}]", pointer, offset));
}

Code Array::store(const Code& offset, const Code& value) const {
  return text("{}[{}] = {};", pointer, offset, stored(dtype, value));
}

Space::Space(const Layouts& operands, const ir::Axes& axes) : strides(operands.size()) {
  for (const int axis : axes) {
    const std::int64_t dimension = operands[0].shape()[axis];
    if (dimension == 1) continue;
    const int last = dimensions.rank() - 1;
    bool merges = last >= 0;
    for (std::size_t i = 0; merges && i < operands.size(); ++i)
      merges = strides[i][last] == operands[i].strides[axis] * dimension;
    if (!merges) dimensions.push_back(1);
    dimensions[dimensions.rank() - 1] *= dimension;
    for (std::size_t i = 0; i < operands.size(); ++i) {
      if (!merges) strides[i].push_back(0);
      strides[i][dimensions.rank() - 1] = operands[i].strides[axis];
    }
  }
  if (dimensions.rank() > 0) return;
  dimensions = {1};
  std::ranges::fill(strides, Shape{0});
}

Array Writer::array(const Layout& layout) {
  std::int64_t span = 0;
  for (int axis = 0; axis < layout.rank(); ++axis)
    span += std::max<std::int64_t>(layout.shape()[axis] - 1, 0) * std::abs(layout.strides[axis]);
  reach(std::max(span, layout.shape().size()));
  const Code type = text("{}*", stored_type(layout.dtype()));
  return {define(type, text("({})a.pointers[{}]", type, pointer_count_++)), layout.dtype()};
}

std::vector<Array> Writer::arrays(const Layouts& layouts) {
  std::vector<Array> result;
  result.reserve(layouts.size());
  for (const Layout& layout : layouts) result.push_back(array(layout));
  return result;
}

Code Writer::number(std::int64_t value) {
  reach(std::abs(value));
  numbers_.push_back(value);
  return text("a.numbers[{}]", numbers_.size() - 1);
}

Code Writer::constant(DType dtype, double value) {
  const Code slot = text("a.constants[{}]", constants_.size());
  std::uint64_t& bits = constants_.emplace_back();
  store_real(accumulator_of(dtype), is_short_float(dtype) ? rounded_to(dtype, value) : value,
             reinterpret_cast<std::byte*>(&bits));
  if (dtype == DType::kFloat64) return text("__longlong_as_double((i64){})", slot);
  if (is_floating(dtype)) return text("__uint_as_float((u32){})", slot);
  return text("(({}){})", value_type(dtype), slot);
}

void Writer::reach(std::int64_t index) { largest_index_ = std::max(largest_index_, index); }

void Writer::add(const Code& statement) {
  body_.append(2 * (open_blocks_ + 1), ' ').append(statement).push_back('\n');
  if (statement.ends_with('{')) ++open_blocks_;
}

Code Writer::new_name() { return text("v{}", name_count_++); }

Code Writer::define(std::string_view type, const Code& value) {
  return variable(text("{} const", type), value);
}

Code Writer::variable(std::string_view type, const Code& value) {
  Code name = new_name();
  add("{} {} = {};", type, name, value);
  return name;
}

Code Writer::loop(std::int64_t count) {
  Code index = new_name();
  add("for (I {0} = 0; {0} < {1}; ++{0}) {{", index, number(count));
  return index;
}

void Writer::close(int blocks) {
  for (; blocks > 0; --blocks) {
    --open_blocks_;
    add("}");
  }
}

Code Writer::each_thread(std::int64_t count) {
  constexpr std::int64_t kWarpThreads = 32;
  const std::int64_t threads =
      std::clamp<std::int64_t>(divided_up(count, kWarpThreads), 1, kBlockThreads / kWarpThreads) *
      kWarpThreads;
  set_grid(divided_up(count, threads), 1, threads);
  Code index = define("I", "(I)blockIdx.x * (I)blockDim.x + (I)threadIdx.x");
  add("if ({} >= {}) return;", index, number(count));
  return index;
}

void Writer::set_grid(std::int64_t columns, std::int64_t rows, std::int64_t threads) {
  if (columns > std::numeric_limits<int>::max()) fail("the array is too large for one launch");
  grid_columns_ = columns;
  grid_rows_ = rows;
  block_threads_ = threads;
}

Codes Writer::position(const Code& index, const Shape& shape, const ir::Axes& order) {
  Codes result(shape.rank());
  Code rest = index;
  for (auto i = std::ssize(order) - 1; i > 0; --i) {
    const Code dimension = number(shape[order[i]]);
    const Code outer = define("I", text("(U){} / (U){}", rest, dimension));
    result[order[i]] = define("I", text("{} - {} * {}", rest, outer, dimension));
    rest = outer;
  }
  if (!order.empty()) result[order[0]] = rest;
  return result;
}

Codes Writer::each_element(const Layout& layout) {
  return position(each_thread(layout.shape().size()), layout.shape(), layout.order());
}

Code Writer::offset(const Codes& position, const Shape& strides) {
  Code sum;
  for (int axis = 0; axis < strides.rank(); ++axis)
    sum += text("{}{} * {}", axis == 0 ? "" : " + ", position[axis], number(strides[axis]));
  return sum.empty() ? "0" : sum;
}

Codes Writer::offsets(const Space& space, const Code& index) {
  const Codes at = position(index, space.dimensions, ir::all_axes(space.dimensions.rank()));
  Codes result;
  for (const Shape& strides : space.strides) result.push_back(offset(at, strides));
  return result;
}

Pass Writer::finish() {
  close(open_blocks_);
  const bool is_64bit = largest_index_ > kLargest32BitIndex;
  constants_.resize(std::max<std::size_t>(constants_.size(), 1));
  const std::shared_ptr<Function> function = Function::of(
      text("namespace own {{\ntypedef i{0} I;\ntypedef u{0} U;\n"
           "struct Arguments {{ void* pointers[{1}]; u64 constants[{2}]; I numbers[{3}]; }};\n"
           "extern \"C\" __global__ void __launch_bounds__({4}) generated(const Arguments a) {{\n"
           "{5}}}\n}}\n",
           is_64bit ? 64 : 32, pointer_count_, constants_.size(), numbers_.size(), kBlockThreads,
           body_));

  static_assert(std::endian::native == std::endian::little);
  const std::size_t number_bytes = is_64bit ? 8 : 4;
  std::vector<std::uint64_t> arguments(pointer_count_);
  arguments.insert(arguments.end(), constants_.begin(), constants_.end());
  const std::size_t first = arguments.size();
  arguments.resize(first + divided_up(numbers_.size() * number_bytes, kSlotBytes));
  for (std::size_t i = 0; i < numbers_.size(); ++i) {
    std::memcpy(reinterpret_cast<std::byte*>(&arguments[first]) + i * number_bytes, &numbers_[i],
                number_bytes);
  }

  return [function, arguments, count = pointer_count_, columns = grid_columns_, rows = grid_rows_,
          threads = block_threads_](Stream& stream, const Pointers& pointers) {
    expect(std::ssize(pointers) == count, "a pass gets all its arrays");
    if (columns == 0) return;
    std::vector<std::uint64_t> filled = arguments;
    std::ranges::transform(pointers, filled.begin(), address_of);
    void* parameter = filled.data();
    const Queue& queue = queue_of(stream);
    const ContextGuard current(queue.gpu().handle());
    check(cuLaunchKernel(function->on(queue.gpu()), columns, rows, 1, threads, 1, 1, 0,
                         queue.handle(), &parameter, nullptr),
          "cuLaunchKernel");
  };
}

Layout pinned_along(const Layout& layout, const ir::Axes& axes, const Shape& shape) {
  Layout result = {{layout.dtype(), shape}, layout.strides};
  for (const int axis : axes) result.strides[axis] = 0;
  return result;
}

}  // namespace emmex::cuda
