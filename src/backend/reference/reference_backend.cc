#include "backend/reference/reference_backend.h"

#include <algorithm>

#include "backend/philox.h"
#include "backend/reference/table.h"
#include "base/error.h"
#include "ir/build.h"
#include "ir/decomposition.h"

namespace emmex::backend {
namespace reference {
namespace {

using ir::Opcode;

void evaluate(const ir::Constant& p, Tables /*in*/, Table& out) {
  std::ranges::fill(out.cells, number_of(p.type.dtype, p.value));
}

void evaluate(const ir::Iota& p, Tables /*in*/, Table& out) {
  for (std::int64_t i = 0; i < p.count; ++i) out.cells[i] = converted(DType::kInt64, {i}, p.dtype);
}

void evaluate(const ir::RandomBits& p, Tables in, Table& out) {
  const RandomStream stream({static_cast<std::uint64_t>(in[0].cells[0].integer),
                             static_cast<std::uint64_t>(in[0].cells[1].integer)},
                            p.stream);
  for (std::size_t i = 0; i < out.cells.size(); ++i) {
    out.cells[i].integer = p.type.dtype == DType::kUint32 ? stream.bits24(i) : stream.bits53(i);
  }
}

void evaluate(const ir::Map& p, Tables in, Table& out) {
  const Table& second = in[std::min<std::size_t>(1, in.size() - 1)];
  for (std::size_t i = 0; i < out.cells.size(); ++i) {
    out.cells[i] =
        compute(p.op, in.back().type.dtype, in[0].cells[i], second.cells[i], in.back().cells[i]);
  }
}

void evaluate(const ir::Cast& p, Tables in, Table& out) {
  for (std::size_t i = 0; i < out.cells.size(); ++i) {
    out.cells[i] = converted(in[0].type.dtype, in[0].cells[i], p.dtype);
  }
}

void place(const Table& part, const Shape& begin, const Shape& step, Table& out) {
  Shape target = begin;
  for_each_position(part.shape(), [&](const Shape& at) {
    for (int axis = 0; axis < at.rank(); ++axis) target[axis] = begin[axis] + at[axis] * step[axis];
    out[target] = part[at];
  });
}

void evaluate(const ir::SliceUpdate& p, Tables in, Table& out) {
  out.cells = in[0].cells;
  place(in[1], p.begin, p.step, out);
}

void evaluate(const ir::Concat& p, Tables in, Table& out) {
  Shape begin = Shape::filled(out.shape().rank(), 0);
  for (const Table& part : in) {
    place(part, begin, Shape::filled(begin.rank(), 1), out);
    begin[p.axis] += part.shape()[p.axis];
  }
}

// Visits each index's position, with the position in the data that it names.
void for_each_index(const Table& data, const Table& indices, int axis,
                    FunctionRef<void(const Shape& at, const Shape& named)> visit) {
  Shape named;
  for_each_position(indices.shape(), [&](const Shape& at) {
    named = at;
    named[axis] = std::clamp<std::int64_t>(indices[at].integer, 0, data.shape()[axis] - 1);
    visit(at, named);
  });
}

void evaluate(const ir::Gather& p, Tables in, Table& out) {
  for_each_index(in[0], in[1], p.axis,
                 [&](const Shape& at, const Shape& named) { out[at] = in[0][named]; });
}

void evaluate(const ir::ScatterAdd& p, Tables in, Table& out) {
  out.cells = in[0].cells;
  for_each_index(in[0], in[1], p.axis, [&](const Shape& at, const Shape& named) {
    out[named] = compute(Opcode::kAdd, out.type.dtype, out[named], in[2][at]);
  });
}

void evaluate(const ir::ScatterSet& p, Tables in, Table& out) {
  out.cells = in[0].cells;
  for_each_index(in[0], in[1], p.axis,
                 [&](const Shape& at, const Shape& named) { out[named] = in[2][at]; });
}

void evaluate(const ir::Scan& p, Tables in, Table& out) {
  for_each_position(out.shape(), [&](const Shape& at) {
    out[at] = at[p.axis] == 0 ? in[0][at]
                              : compute(Opcode::kAdd, out.type.dtype,
                                        out[at.with(p.axis, at[p.axis] - 1)], in[0][at]);
  });
}

// An element's place is the number of those that come before it.
void evaluate(const ir::Sort& p, Tables in, Table& out) {
  const auto precedes = [&](Number x, Number y) {
    return beats(ir::Reduction::kMax, in[0].type.dtype, p.descending ? x : y, p.descending ? y : x);
  };
  for_each_position(in[0].shape(), [&](const Shape& at) {
    std::int64_t place = 0;
    for (Shape other = at.with(p.axis, 0); other[p.axis] < in[0].shape()[p.axis]; ++other[p.axis]) {
      const bool is_before = other[p.axis] < at[p.axis] ? !precedes(in[0][at], in[0][other])
                                                        : precedes(in[0][other], in[0][at]);
      place += is_before ? 1 : 0;
    }
    if (place < p.count) out[at.with(p.axis, place)].integer = at[p.axis];
  });
}

void evaluate(const ir::Reduce& p, Tables in, Table& out) {
  constexpr std::array kSteps = {Opcode::kAdd, Opcode::kMultiply, Opcode::kMaximum,
                                 Opcode::kMinimum};
  const DType dtype = out.type.dtype;
  std::ranges::fill(out.cells, number_of(dtype, p.op == ir::Reduction::kProduct ? 1 : 0));
  // In float64, a long sum would be less exact than the kernels'.
  std::vector<long double> sums(
      p.op == ir::Reduction::kSum && is_floating(dtype) ? out.cells.size() : 0, -0.0L);
  Shape target;
  for_each_position(in[0].shape(), [&](const Shape& at) {
    target = at;
    for (const int axis : p.axes) target[axis] = 0;
    Number& total = out[target];
    if (!sums.empty()) {
      total.real = static_cast<double>(sums[out.index_of(target)] += in[0][at].real);
      return;
    }
    total =
        target == at ? in[0][at] : compute(kSteps[static_cast<int>(p.op)], dtype, total, in[0][at]);
  });
}

void evaluate(const ir::ArgReduce& p, Tables in, Table& out) {
  for_each_position(out.shape(), [&](const Shape& at) {
    Number best = in[0][at];
    for (Shape other = at; ++other[p.axis] < in[0].shape()[p.axis];) {
      if (!beats(p.op, in[0].type.dtype, in[0][other], best)) continue;
      best = in[0][other];
      out[at].integer = other[p.axis];
    }
  });
}

void evaluate(const ir::MatMul& /*p*/, Tables in, Table& out) {
  const DType dtype = out.type.dtype;
  const std::int64_t rows = out.shape()[out.shape().rank() - 2];
  const std::int64_t depth = in[0].shape().back();
  const std::int64_t columns = out.shape().back();
  for (std::int64_t i = 0; i < std::ssize(out.cells); ++i) {
    const std::int64_t row = i / columns;
    const std::int64_t first_right = row / rows * depth * columns + i % columns;
    long double sum = 0;
    for (std::int64_t k = 0; k < depth; ++k) {
      if (is_floating(dtype)) {
        sum += static_cast<long double>(in[0].cells[row * depth + k].real) *
               in[1].cells[first_right + k * columns].real;
        out.cells[i].real = static_cast<double>(sum);
        continue;
      }
      const Number product = compute(Opcode::kMultiply, dtype, in[0].cells[row * depth + k],
                                     in[1].cells[first_right + k * columns]);
      out.cells[i] = compute(Opcode::kAdd, dtype, out.cells[i], product);
    }
  }
}

class ReferenceKernel final : public Kernel {
 public:
  explicit ReferenceKernel(const KernelRequest& request)
      : primitive_(request.primitive), inputs_(request.inputs), output_(request.outputs[0]) {}

  void launch(const Launch& launch) const override {
    std::vector<Table> in;
    in.reserve(inputs_.size());
    for (std::size_t i = 0; i < inputs_.size(); ++i) in.emplace_back(inputs_[i], launch.inputs[i]);
    Table out(output_.type);
    expect(try_evaluate(primitive_, in, out),
           "a primitive that is launched has a reference kernel");
    out.store(output_, launch.outputs[0]);
  }

 private:
  ir::Primitive primitive_;
  std::vector<Layout> inputs_;
  Layout output_;
};

class ReferenceBackend final : public Backend {
 public:
  Support support(const ir::Node& node) const override {
    return ir::has_decomposition(node.primitive) ? Support::kDecompose : Support::kKernel;
  }
  bool can_fuse(const ir::Node& /*node*/) const override { return false; }
  bool takes_epilogue(const ir::Node& /*node*/) const override { return false; }
  LayoutChoice choose_layouts(const ir::Node& node,
                              std::span<const Layout> /*inputs*/) const override {
    if (node.as<ir::Host>() != nullptr) return host_layouts(node);
    return {.output = ir::all_axes(node.output().rank())};
  }
  std::shared_ptr<const Kernel> compile(const KernelRequest& request) const override {
    if (const auto* p = std::get_if<ir::Host>(&request.primitive)) return host_kernel(*p, request);
    return std::make_shared<ReferenceKernel>(request);
  }
  Stream& stream() const override { return host_stream(); }
};

}  // namespace

bool try_evaluate(const ir::Primitive& primitive, Tables in, Table& out) {
  return std::visit(
      [&](const auto& p) {
        if constexpr (requires { evaluate(p, in, out); }) evaluate(p, in, out);
        return requires { evaluate(p, in, out); };
      },
      primitive);
}

}  // namespace reference

const Backend& reference_backend() {
  static const auto* const backend = new reference::ReferenceBackend;
  return *backend;
}

}  // namespace emmex::backend
