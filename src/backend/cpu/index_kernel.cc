// Gather and the two scatters: one walk over the indices, which moves elements either way.

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>
#include <utility>

#include "backend/cpu/kernels.h"
#include "backend/cpu/loops.h"
#include "base/element.h"
#include "base/thread_pool.h"
#include "ir/build.h"

namespace emmex::backend::cpu {
namespace {

// One row of indices. `table` is the array that they index; `items` are the gathered or scattered
// values.
struct IndexRow {
  std::byte* table;
  const std::byte* indices;
  std::byte* items;
  std::int64_t count;
  const std::int64_t* stride_bytes;
  std::int64_t last_index;
  std::int64_t index_stride_bytes;
  DType dtype;

  std::byte* place(std::int64_t i) const {
    std::int64_t index = 0;
    std::memcpy(&index, indices + i * stride_bytes[1], sizeof(index));
    return table + i * stride_bytes[0] +
           std::clamp<std::int64_t>(index, 0, last_index) * index_stride_bytes;
  }
  std::byte* item(std::int64_t i) const { return items + i * stride_bytes[2]; }
  bool is_one_block(std::int64_t element_bytes) const {
    return stride_bytes[1] == 0 && stride_bytes[0] == element_bytes &&
           stride_bytes[2] == element_bytes;
  }
};

using RowFunction = void (*)(IndexRow);

template <int kBytes>
void gather_row(IndexRow row) {
  if (row.is_one_block(kBytes)) {
    std::memcpy(row.items, row.place(0), row.count * kBytes);
    return;
  }
  for (std::int64_t i = 0; i < row.count; ++i) std::memcpy(row.item(i), row.place(i), kBytes);
}

template <int kBytes>
void set_row(IndexRow row) {
  for (std::int64_t i = 0; i < row.count; ++i) std::memcpy(row.place(i), row.item(i), kBytes);
}

template <class T>
void add_row(IndexRow row) {
  if (row.is_one_block(sizeof(T))) {
    auto* const sums = reinterpret_cast<T*>(row.place(0));
    const auto* const items = reinterpret_cast<const T*>(row.items);
    for (std::int64_t i = 0; i < row.count; ++i) sums[i] += items[i];
    return;
  }
  for (std::int64_t i = 0; i < row.count; ++i) {
    *reinterpret_cast<T*>(row.place(i)) += *reinterpret_cast<const T*>(row.item(i));
  }
}

void add_integer_row(IndexRow row) {
  for (std::int64_t i = 0; i < row.count; ++i) {
    const auto old = static_cast<std::uint64_t>(load_integer(row.dtype, row.place(i)));
    store_integer(row.dtype, old + load_integer(row.dtype, row.item(i)), row.place(i));
  }
}

RowFunction row_function(const ir::Primitive& primitive, DType dtype) {
  constexpr std::array kGather = {gather_row<1>, gather_row<2>, gather_row<4>, gather_row<8>};
  constexpr std::array kSet = {set_row<1>, set_row<2>, set_row<4>, set_row<8>};
  const int width = std::countr_zero(size_of(dtype));
  if (std::holds_alternative<ir::Gather>(primitive)) return kGather[width];
  if (std::holds_alternative<ir::ScatterSet>(primitive)) return kSet[width];
  if (!is_floating(dtype)) return add_integer_row;
  return dtype == DType::kFloat32 ? add_row<float> : add_row<double>;
}

int axis_of(const ir::Primitive& primitive) {
  if (const auto* p = std::get_if<ir::Gather>(&primitive)) return p->axis;
  if (const auto* p = std::get_if<ir::ScatterAdd>(&primitive)) return p->axis;
  return std::get<ir::ScatterSet>(primitive).axis;
}

class IndexKernel final : public Kernel {
 public:
  explicit IndexKernel(const KernelRequest& request)
      : dtype_(request.outputs[0].dtype()), function_(row_function(request.primitive, dtype_)) {
    const bool gathers = request.inputs.size() == 2;
    const int axis = axis_of(request.primitive);
    Layout table = gathers ? request.inputs[0] : request.outputs[0];
    const Layout& items = gathers ? request.outputs[0] : request.inputs[2];
    last_index_ = std::exchange(table.type.shape[axis], 1) - 1;
    index_stride_bytes_ = table.strides[axis] * static_cast<std::int64_t>(size_of(dtype_));
    loops_ = loop_nest(items.shape(), std::array{table, request.inputs[1], items},
                       gathers ? items.order() : ir::all_axes(items.rank()));
    row_ = loops_.back();
    loops_.pop_back();
    if (gathers) return;
    const ir::Primitive copy = ir::Map{ir::Opcode::kCopy};
    copy_base_ = copy_kernel({copy, {request.inputs[0]}, request.outputs});
  }

  void launch(const Launch& launch) const override {
    std::byte* const table = copy_base_ ? launch.outputs[0] : launch.inputs[0];
    std::byte* const items = copy_base_ ? launch.inputs[2] : launch.outputs[0];
    const auto walk = [&](std::int64_t begin, std::int64_t end) {
      for (Cursor at(loops_, begin); begin < end; ++begin, at.advance()) {
        function_({table + at.offset_bytes(0), launch.inputs[1] + at.offset_bytes(1),
                   items + at.offset_bytes(2), row_.count, row_.stride_bytes.data(), last_index_,
                   index_stride_bytes_, dtype_});
      }
    };
    if (!copy_base_) return parallel_ranges(iteration_count(loops_), 1 + kGrain / row_.count, walk);
    // Updates may hit the same element, so one thread applies them in order.
    copy_base_->launch({launch.stream, launch.inputs.first(1), launch.outputs, nullptr});
    walk(0, iteration_count(loops_));
  }

  bool may_overwrite(int output, int input) const override {
    return copy_base_ && copy_base_->may_overwrite(output, input);
  }

 private:
  DType dtype_;
  RowFunction function_;
  std::int64_t last_index_ = 0;
  std::int64_t index_stride_bytes_ = 0;
  std::vector<Loop> loops_;
  Loop row_;
  KernelPointer copy_base_;
};

}  // namespace

KernelPointer index_kernel(const KernelRequest& request) {
  return std::make_shared<IndexKernel>(request);
}

}  // namespace emmex::backend::cpu
