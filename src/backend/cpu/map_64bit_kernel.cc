// Elementwise ops computed in 64 bits: float64, int32, int64 and the special functions.

#include <algorithm>
#include <array>
#include <functional>

#include "backend/cpu/kernels.h"
#include "backend/cpu/loops.h"
#include "backend/cpu/rows_64bit.h"
#include "base/thread_pool.h"

namespace emmex::backend::cpu {
namespace {

constexpr std::int64_t kBlock = 512;
using Rows = std::array<std::array<Number, kBlock>, 3>;

// Unsigned arithmetic wraps where signed arithmetic would be undefined.
template <class Function>
void combine(bool is_real, Rows& rows, std::int64_t count, Function function) {
  auto& [x, y, unused] = rows;
  if (is_real) {
    for (std::int64_t i = 0; i < count; ++i) x[i].real = function(x[i].real, y[i].real);
    return;
  }
  for (std::int64_t i = 0; i < count; ++i) {
    x[i].integer = function(static_cast<std::uint64_t>(x[i].integer),
                            static_cast<std::uint64_t>(y[i].integer));
  }
}

template <class Test>
void compare(bool is_real, Rows& rows, std::int64_t count, Test test) {
  auto& [x, y, unused] = rows;
  for (std::int64_t i = 0; i < count; ++i)
    x[i].integer = is_real ? test(x[i].real, y[i].real) : test(x[i].integer, y[i].integer);
}

// Leaves the result in the first row.
void map_rows(ir::Opcode op, DType dtype, Rows& rows, std::int64_t count) {
  const bool is_real = is_floating(dtype);
  auto& [x, y, z] = rows;
  if (op == ir::Opcode::kAdd) return combine(is_real, rows, count, std::plus());
  if (op == ir::Opcode::kSubtract) return combine(is_real, rows, count, std::minus());
  if (op == ir::Opcode::kMultiply) return combine(is_real, rows, count, std::multiplies());
  if (op == ir::Opcode::kEqual) return compare(is_real, rows, count, std::equal_to());
  if (op == ir::Opcode::kNotEqual) return compare(is_real, rows, count, std::not_equal_to());
  if (ir::is_comparison(op) && dtype != DType::kUint64) {
    return op == ir::Opcode::kLess ? compare(is_real, rows, count, std::less())
                                   : compare(is_real, rows, count, std::less_equal());
  }
  if (op == ir::Opcode::kDivide && is_real) {
    for (std::int64_t i = 0; i < count; ++i) x[i].real /= y[i].real;
    return;
  }
  if (op == ir::Opcode::kSelect) {
    for (std::int64_t i = 0; i < count; ++i) x[i] = x[i].integer != 0 ? y[i] : z[i];
    return;
  }
  const auto& second = ir::arity_of(op) == 1 ? x : y;
  for (std::int64_t i = 0; i < count; ++i) x[i] = reference::compute(op, dtype, x[i], second[i]);
}

class Map64BitKernel final : public Kernel {
 public:
  explicit Map64BitKernel(const KernelRequest& request) : operands_(request.inputs) {
    if (const auto* map = std::get_if<ir::Map>(&request.primitive)) op_ = map->op;
    const Layout& output = request.outputs[0];
    operands_.push_back(output);
    loops_ = loop_nest(output.shape(), operands_, output.order());
    row_ = loops_.back();
    loops_.back() = in_blocks(row_, kBlock);
  }

  void launch(const Launch& launch) const override {
    const std::int64_t grain = kGrain / 4 / std::min(row_.count, kBlock);
    parallel_ranges(iteration_count(loops_), grain, [&](std::int64_t begin, std::int64_t end) {
      Rows rows;
      for (Cursor at(loops_, begin); begin < end; ++begin, at.advance())
        run_block(launch, at, rows);
    });
  }

  bool may_overwrite(int /*output*/, int input) const override {
    return operands_[input].matches(operands_.back());
  }

 private:
  void run_block(const Launch& launch, const Cursor& at, Rows& rows) const {
    const int inputs = static_cast<int>(launch.inputs.size());
    const std::int64_t done = at.index(static_cast<int>(loops_.size()) - 1) * kBlock;
    const std::int64_t count = std::min(kBlock, row_.count - done);
    for (int i = 0; i < inputs; ++i) {
      load_row(operands_[i].dtype(), launch.inputs[i] + at.offset_bytes(i), row_.stride_bytes[i],
               std::span(rows[i]).first(count));
    }
    const DType operand = operands_[inputs - 1].dtype();
    const DType result = operands_.back().dtype();
    if (op_) map_rows(*op_, operand, rows, count);
    store_row(op_ ? result : operand, std::span(rows[0]).first(count), result,
              launch.outputs[0] + at.offset_bytes(inputs), row_.stride_bytes[inputs]);
  }

  // The inputs, then the output.
  std::vector<Layout> operands_;
  // Empty for a Cast.
  std::optional<ir::Opcode> op_;
  std::vector<Loop> loops_;
  Loop row_;
};

class IotaKernel final : public Kernel {
 public:
  explicit IotaKernel(ir::Type type) : type_(std::move(type)) {}

  void launch(const Launch& launch) const override {
    const auto element_bytes = static_cast<std::int64_t>(size_of(type_.dtype));
    parallel_ranges(type_.shape[0], kGrain, [&](std::int64_t begin, std::int64_t end) {
      std::array<Number, kBlock> row;
      for (; begin < end; begin += kBlock) {
        const std::int64_t count = std::min(kBlock, end - begin);
        for (std::int64_t i = 0; i < count; ++i) row[i].integer = begin + i;
        store_row(DType::kInt64, std::span(row).first(count), type_.dtype,
                  launch.outputs[0] + begin * element_bytes, element_bytes);
      }
    });
  }

 private:
  ir::Type type_;
};

}  // namespace

KernelPointer map_64bit_kernel(const KernelRequest& request) {
  return std::make_shared<Map64BitKernel>(request);
}

KernelPointer iota_kernel(const KernelRequest& request) {
  return std::make_shared<IotaKernel>(request.outputs[0].type);
}

}  // namespace emmex::backend::cpu
