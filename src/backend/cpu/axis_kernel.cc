// Reduce, ArgReduce, Scan and Sort for any dtype, one line along their axes at a time.

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>

#include "backend/cpu/kernels.h"
#include "backend/cpu/rows_64bit.h"
#include "base/thread_pool.h"
#include "ir/build.h"

namespace emmex::backend::cpu {
namespace {

using Line = std::span<Number>;

ir::Axes axes_of(const ir::Primitive& primitive) {
  if (const auto* p = std::get_if<ir::Reduce>(&primitive)) return p->axes;
  if (const auto* p = std::get_if<ir::ArgReduce>(&primitive)) return {p->axis};
  if (const auto* p = std::get_if<ir::Scan>(&primitive)) return {p->axis};
  return {std::get<ir::Sort>(primitive).axis};
}

// Maps elements to unsigned sort keys, with NaN last.
class Ranking {
 public:
  explicit Ranking(DType dtype)
      : is_real_(is_floating(dtype)), is_signed_(dtype != DType::kUint64) {}

  static constexpr std::uint64_t kLast = ~std::uint64_t{0};

  std::uint64_t operator()(Number x) const {
    constexpr std::uint64_t kSign = std::uint64_t{1} << 63;
    if (!is_real_) return static_cast<std::uint64_t>(x.integer) ^ (is_signed_ ? kSign : 0);
    if (std::isnan(x.real)) return kLast;
    const auto bits = std::bit_cast<std::uint64_t>(x.real + 0.0);  // Makes -0 equal to 0.
    return (bits & kSign) != 0 ? ~bits : bits | kSign;
  }

 private:
  bool is_real_;
  bool is_signed_;
};

std::int64_t find_extreme(const ir::ArgReduce& p, DType dtype, Line line) {
  const Ranking rank_of(dtype);
  const bool is_real = is_floating(dtype);
  const std::uint64_t flip = p.op == ir::Reduction::kMax ? 0 : Ranking::kLast;
  std::int64_t found = 0;
  std::uint64_t best = 0;
  for (std::int64_t i = 0; i < std::ssize(line); ++i) {
    const std::uint64_t rank =
        is_real && std::isnan(line[i].real) ? Ranking::kLast : rank_of(line[i]) ^ flip;
    if (rank <= best) continue;
    best = rank;
    found = i;
  }
  return found;
}

// Each of these leaves its results at the start of the line.

void add_up(DType dtype, Line line) {
  if (is_floating(dtype)) {
    for (std::size_t i = 1; i < line.size(); ++i) line[i].real += line[i - 1].real;
    return;
  }
  for (std::size_t i = 1; i < line.size(); ++i) {
    line[i].integer = static_cast<std::uint64_t>(line[i].integer) + line[i - 1].integer;
  }
}

void reduce_line(const ir::Reduce& p, DType dtype, Line line) {
  if (p.op == ir::Reduction::kSum) {
    add_up(dtype, line);
    line[0] = line.back();
    return;
  }
  if (p.op != ir::Reduction::kProduct && !is_floating(dtype)) {
    line[0] = line[find_extreme({p.op}, dtype, line)];
    return;
  }
  constexpr std::array kSteps = {ir::Opcode::kAdd, ir::Opcode::kMultiply, ir::Opcode::kMaximum,
                                 ir::Opcode::kMinimum};
  for (const Number x : line.subspan(1)) {
    line[0] = reference::compute(kSteps[static_cast<int>(p.op)], dtype, line[0], x);
  }
}

void sort_line(const ir::Sort& p, DType dtype, Line line) {
  const Ranking rank_of(dtype);
  std::vector<std::pair<std::uint64_t, std::int64_t>> items(line.size());
  for (std::int64_t i = 0; i < std::ssize(line); ++i) {
    items[i] = {p.descending ? ~rank_of(line[i]) : rank_of(line[i]), i};
  }
  const auto last = items.begin() + p.count.pinned();
  std::nth_element(items.begin(), last, items.end());
  std::sort(items.begin(), last);
  for (std::int64_t i = 0; i < p.count.pinned(); ++i) line[i].integer = items[i].second;
}

class AxisKernel final : public Kernel {
 public:
  explicit AxisKernel(const KernelRequest& request)
      : primitive_(request.primitive),
        from_(request.inputs[0].dtype()),
        to_(request.outputs[0].dtype()),
        length_(ir::permuted(request.inputs[0].shape(), axes_of(primitive_)).size()),
        lines_(request.inputs[0].shape().size() / length_),
        results_(request.outputs[0].shape().size() / lines_) {}

  void launch(const Launch& launch) const override {
    const auto* sort = std::get_if<ir::Sort>(&primitive_);
    parallel_ranges(lines_, 1 + kGrain / length_, [&](std::int64_t begin, std::int64_t end) {
      std::vector<Number> buffer(sort != nullptr ? length_ : std::min(length_, kPieceLength));
      for (std::int64_t i = begin; i < end; ++i) {
        const std::byte* const source = launch.inputs[0] + i * length_ * size_of(from_);
        std::byte* const target = launch.outputs[0] + i * results_ * size_of(to_);
        if (sort == nullptr) {
          fold(source, buffer, target);
          continue;
        }
        load(source, buffer);
        sort_line(*sort, from_, buffer);
        store(std::span(buffer).first(results_), target);
      }
    });
  }

 private:
  // A whole line of Numbers could take eight times the array's memory.
  static constexpr std::int64_t kPieceLength = 2048;

  void load(const std::byte* source, Line line) const {
    load_row(from_, source, static_cast<std::int64_t>(size_of(from_)), line);
  }

  void store(Line line, std::byte* target) const {
    store_row(to_, line, to_, target, static_cast<std::int64_t>(size_of(to_)));
  }

  // Each piece after the first starts with the result so far.
  void fold(const std::byte* source, Line buffer, std::byte* target) const {
    const auto* reduce = std::get_if<ir::Reduce>(&primitive_);
    const auto* search = std::get_if<ir::ArgReduce>(&primitive_);
    Number found = {0};
    for (std::int64_t done = 0; done < length_;) {
      const std::int64_t carried = done == 0 ? 0 : 1;
      const Line piece = buffer.first(std::min(std::ssize(buffer), length_ - done + carried));
      load(source + done * size_of(from_), piece.subspan(carried));
      if (reduce != nullptr) {
        reduce_line(*reduce, from_, piece);
      } else if (search != nullptr) {
        const std::int64_t place = find_extreme(*search, from_, piece);
        if (place >= carried) found.integer = done + place - carried;
        piece[0] = piece[place];
      } else {
        add_up(from_, piece);
        store(piece.subspan(carried), target + done * size_of(to_));
        piece[0] = piece.back();
      }
      done += std::ssize(piece) - carried;
    }
    if (reduce != nullptr) store(buffer.first(1), target);
    if (search != nullptr) store({&found, 1}, target);
  }

  ir::Primitive primitive_;
  DType from_;
  DType to_;
  std::int64_t length_;
  std::int64_t lines_;
  std::int64_t results_;
};

}  // namespace

LayoutChoice axis_layouts(const ir::Node& node) {
  const ir::Axes inner = axes_of(node.primitive);
  ir::Axes order = ir::other_axes(node.output().rank(), inner);
  order.insert(order.end(), inner.begin(), inner.end());
  return {{order}, order};
}

KernelPointer axis_kernel(const KernelRequest& request) {
  return std::make_shared<AxisKernel>(request);
}

}  // namespace emmex::backend::cpu
