// ArgReduce and Sort in any dtype, one line along their axis at a time. Both first find the extreme
// of each block of the line, on vectors, and then look only into the blocks that matter.

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <numeric>

#include "backend/cpu/element_loops.h"
#include "backend/cpu/kernels.h"
#include "backend/cpu/sort_loops.h"
#include "base/thread_pool.h"
#include "ir/build.h"

namespace emmex::backend::cpu {
namespace {

using ir::Reduction;
using Keys = std::span<std::uint64_t>;

constexpr std::int64_t kLongestBlock = 64;
constexpr std::int64_t kPiece = 1024;

struct Line {
  DType dtype;
  const std::byte* data;
  std::int64_t length;

  Line part(std::int64_t first, std::int64_t count) const {
    return {dtype, data + first * size_of(dtype), std::min(count, length - first)};
  }
  // In its working dtype, for which it may use the buffer.
  Line for_loops(std::array<float, kPiece>& buffer) const {
    const DType working = working_dtype(dtype);
    if (working == dtype) return *this;
    convert(dtype, data, working, buffer.data(), length);
    return {working, reinterpret_cast<const std::byte*>(buffer.data()), length};
  }
};

// A block's extreme is NaN if it has one.
Line block_extremes(Reduction op, Line line, std::int64_t block, std::vector<std::byte>& storage) {
  const DType dtype = working_dtype(line.dtype);
  const ReduceLoop reduce = reduce_loop(op, dtype);
  const std::int64_t count = (line.length + block - 1) / block;
  storage.resize(count * size_of(dtype));
  std::array<float, kPiece> buffer;
  for (std::int64_t first = 0; first < line.length; first += kPiece) {
    const Line piece = line.part(first, kPiece).for_loops(buffer);
    const std::int64_t whole = piece.length / block;
    std::byte* const extremes = &storage[first / block * size_of(dtype)];
    reduce(piece.data, whole, block, extremes);
    if (const Line rest = piece.part(whole * block, block); rest.length > 0)
      reduce(rest.data, 1, rest.length, extremes + whole * size_of(dtype));
  }
  return {dtype, storage.data(), count};
}

// For a working dtype.
std::int64_t first_extreme(Reduction op, Line line) {
  return visit_number(line.dtype, [&]<class T>() {
    const auto* const data = reinterpret_cast<const T*>(line.data);
    T extreme;
    reduce_loop(op, line.dtype)(data, 1, line.length, &extreme);
    const auto is_it = [extreme](T x) { return x == extreme || std::isnan(x); };
    return std::find_if(data, data + line.length, is_it) - data;
  });
}

// Unsigned keys in the order of the sort, in which NaN is the largest number.
void find_keys(Line line, bool descending, std::uint64_t* keys) {
  constexpr std::uint64_t kSign = std::uint64_t{1} << 63;
  const std::uint64_t flip = descending ? ~std::uint64_t{0} : 0;
  const bool is_real = is_floating(line.dtype);
  const std::uint64_t sign = line.dtype == DType::kUint64 ? 0 : kSign;
  convert(line.dtype, line.data, is_real ? DType::kFloat64 : DType::kInt64, keys, line.length);
  for (std::uint64_t& key : Keys(keys, line.length)) {
    if (!is_real) {
      key ^= sign ^ flip;
      continue;
    }
    const double x = std::bit_cast<double>(key) + 0.0;  // Makes -0 equal to 0.
    const auto bits = std::bit_cast<std::uint64_t>(x);
    key = (std::isnan(x) ? ~std::uint64_t{0} : bits ^ (-(bits >> 63) | kSign)) ^ flip;
  }
}

// Orders ascending positions by their keys, and keeps the order of equal ones. Each is sorted with
// the leading bits of its key in front of it, and those that tie are then sorted by the rest.
void sort_positions(Keys positions, Keys keys) {
  std::uint64_t least = keys[positions[0]];
  std::uint64_t most = least;
  for (const std::uint64_t position : positions) {
    least = std::min(least, keys[position]);
    most = std::max(most, keys[position]);
  }
  if (least == most) return;
  const auto low_bits = static_cast<int>(std::bit_width(keys.size()));
  const int lost_bits = std::max(static_cast<int>(std::bit_width(most - least)) + low_bits - 64, 0);
  for (std::uint64_t& position : positions)
    position |= (keys[position] - least) >> lost_bits << low_bits;
  sort_ascending(positions);
  for (auto first = positions.begin(), next = first; first != positions.end(); first = next) {
    for (const std::uint64_t lead = *first >> low_bits;
         next != positions.end() && *next >> low_bits == lead; ++next)
      *next &= (std::uint64_t{1} << low_bits) - 1;
    if (lost_bits > 0 && next - first > 1) sort_positions({first, next}, keys);
  }
}

// One thread's buffers, which serve line after line.
class Sorter {
 public:
  Sorter(bool descending, std::int64_t count) : descending_(descending), count_(count) {}

  void sort(Line line, std::int64_t* result) {
    const auto block = static_cast<std::int64_t>(
        std::bit_floor<std::uint64_t>(std::min(line.length / (4 * count_), kLongestBlock)));
    const bool filters = block >= 8;
    if (filters) {
      find_candidates(line, block);
    } else {
      keys_.resize(line.length);
      find_keys(line, descending_, keys_.data());
    }
    order_.resize(keys_.size());
    std::iota(order_.begin(), order_.end(), 0);
    sort_positions(order_, keys_);
    for (std::int64_t i = 0; i < count_; ++i)
      result[i] = filters ? candidates_[order_[i]] : order_[i];
  }

 private:
  // No element that comes after the extremes of `count_` blocks can be among the first.
  void find_candidates(Line line, std::int64_t block) {
    const Line extremes =
        block_extremes(descending_ ? Reduction::kMax : Reduction::kMin, line, block, extremes_);
    block_keys_.resize(extremes.length);
    find_keys(extremes, descending_, block_keys_.data());
    order_ = block_keys_;
    std::ranges::nth_element(order_, order_.begin() + count_ - 1);
    const std::uint64_t last = order_[count_ - 1];
    keys_.clear();
    candidates_.clear();
    std::array<std::uint64_t, kLongestBlock> keys;
    // Of those that tie with the last, only the first few can be needed.
    std::int64_t ties_left = count_;
    const auto is_out = [&](std::uint64_t key) {
      return key > last || (key == last && ties_left == 0);
    };
    for (std::int64_t i = 0; i < extremes.length; ++i) {
      // A NaN hides its block's minimum.
      if (is_out(block_keys_[i]) && ~block_keys_[i] != 0) continue;
      const Line part = line.part(i * block, block);
      find_keys(part, descending_, keys.data());
      for (std::int64_t k = 0; k < part.length; ++k) {
        if (is_out(keys[k])) continue;
        ties_left -= keys[k] == last ? 1 : 0;
        keys_.push_back(keys[k]);
        candidates_.push_back(i * block + k);
      }
    }
  }

  bool descending_;
  std::int64_t count_;
  std::vector<std::byte> extremes_;
  std::vector<std::uint64_t> block_keys_;
  std::vector<std::uint64_t> candidates_;
  std::vector<std::uint64_t> keys_;
  std::vector<std::uint64_t> order_;
};

int axis_of(const ir::Primitive& primitive) {
  const auto* sort = std::get_if<ir::Sort>(&primitive);
  return sort != nullptr ? sort->axis : std::get<ir::ArgReduce>(primitive).axis;
}

class OrderKernel final : public Kernel {
 public:
  explicit OrderKernel(const KernelRequest& request)
      : primitive_(request.primitive),
        dtype_(request.inputs[0].dtype()),
        length_(request.inputs[0].shape()[axis_of(primitive_)]),
        lines_(request.inputs[0].shape().size() / length_),
        results_(request.outputs[0].shape().size() / lines_) {}

  void launch(const Launch& launch) const override {
    const Line all = {dtype_, launch.inputs[0], lines_ * length_};
    auto* const results = reinterpret_cast<std::int64_t*>(launch.outputs[0]);
    parallel_ranges(lines_, 1 + kGrain / length_, [&](std::int64_t begin, std::int64_t end) {
      if (const auto* sort = std::get_if<ir::Sort>(&primitive_)) {
        Sorter sorter(sort->descending, results_);
        for (std::int64_t i = begin; i < end; ++i)
          sorter.sort(all.part(i * length_, length_), results + i * results_);
        return;
      }
      const Reduction op = std::get<ir::ArgReduce>(primitive_).op;
      std::vector<std::byte> extremes;
      std::array<float, kPiece> buffer;
      for (std::int64_t i = begin; i < end; ++i) {
        const Line line = all.part(i * length_, length_);
        const std::int64_t first =
            length_ <= kLongestBlock
                ? 0
                : kLongestBlock *
                      first_extreme(op, block_extremes(op, line, kLongestBlock, extremes));
        results[i] = first + first_extreme(op, line.part(first, kLongestBlock).for_loops(buffer));
      }
    });
  }

 private:
  ir::Primitive primitive_;
  DType dtype_;
  std::int64_t length_;
  std::int64_t lines_;
  std::int64_t results_;
};

}  // namespace

LayoutChoice order_layouts(const ir::Node& node) {
  const int axis = axis_of(node.primitive);
  ir::Axes order = ir::other_axes(node.output().rank(), {axis});
  order.push_back(axis);
  return {{order}, order};
}

KernelPointer order_kernel(const KernelRequest& request) {
  return std::make_shared<OrderKernel>(request);
}

}  // namespace emmex::backend::cpu
