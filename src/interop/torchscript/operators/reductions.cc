// Operators that reduce or order axes.

#include <algorithm>
#include <cmath>

#include "emmex/ops/numpy_elementwise.h"
#include "emmex/ops/numpy_linalg.h"
#include "emmex/ops/numpy_reduction.h"
#include "emmex/ops/ordering.h"
#include "emmex/ops/reduction.h"
#include "emmex/ops/selection.h"
#include "interop/torchscript/operators/dtypes.h"
#include "interop/torchscript/operators/operator.h"
#include "interop/torchscript/syntax/tree.h"
#include "interop/torchscript/tensors/formulas.h"
#include "nn/losses.h"

namespace emmex::torchscript {
namespace {

namespace np = op::np;

struct Reduced {
  /// Has an axis even where the tensor has none.
  Proxy x;
  Shape axes;
  /// The result's shape.
  Shape shape;

  Dim count() const {
    Shape dimensions;
    for (const Int axis : axes) dimensions.push_back(x.shape().dim(static_cast<int>(axis)));
    return dimensions.count();
  }
};

// No axes mean all.
Reduced reduced(const Proxy& x, const Shape& given, bool keeps_axes) {
  std::vector<bool> is_reduced(std::max(x.rank(), 1), given.rank() == 0);
  for (const Int axis : given) {
    if (is_reduced[checked_axis(axis, x.rank())]) fail("dim {} has an axis twice", given);
    is_reduced[checked_axis(axis, x.rank())] = true;
  }
  if (x.rank() == 0) return {reshape(x, {1}), {0}, {}};
  Reduced result = {x, {}, {}};
  for (int axis = 0; axis < x.rank(); ++axis) {
    if (is_reduced[axis]) result.axes.push_back(axis);
    if (!is_reduced[axis] || keeps_axes)
      result.shape.push_back(is_reduced[axis] ? 1 : x.shape().dim(axis));
  }
  return result;
}

// `in` is (self, dim, keepdim).
Reduced reduced(In in, DType dtype) { return reduced(cast(in[0], dtype), in.ints(1), in.flag(2)); }

DType sum_dtype(In in, int index) {
  if (in.has(index)) return dtype_of_code(in.integer(index));
  return is_floating(in[0].dtype()) ? in[0].dtype() : DType::kInt64;
}

DType float_dtype(In in, int index) {
  const DType dtype = sum_dtype(in, index);
  if (!is_floating(dtype)) fail(ErrorKind::kType, "this needs floats, not {}", in[0].dtype());
  return dtype;
}

Proxy extreme(op::Function<np::Extreme> function, const Reduced& r) {
  if (r.count() == 0) fail(ErrorKind::kIndex, "an empty axis has no extreme");
  return apply(function, {r.x}, {r.axes, true});
}

Proxy extreme_of(op::Function<np::Extreme> function, In in) {
  const Reduced r = reduced(in, in[0].dtype());
  return reshape(extreme(function, r), r.shape);
}

Proxy place_of(op::Function<np::ArgReduction> function, In in) {
  const Reduced r = reduced(in, in[0].dtype() == DType::kBool ? DType::kUint8 : in[0].dtype());
  if (r.count() == 0) fail(ErrorKind::kIndex, "an empty axis has no extreme");
  const Proxy x = in.has(1) ? r.x : reshape(r.x, {r.count()});
  return reshape(apply(function, {x}, {in.has(1) ? r.axes[0] : 0, true}), r.shape);
}

IValue values_and_indices(const Proxy& values, const Proxy& indices) {
  static const auto* const named =
      new ClassPointer(std::make_shared<const Class>(Class{"ValuesAndIndices",
                                                           Class::Kind::kNamedTuple,
                                                           "NamedTuple",
                                                           {{"values", {}}, {"indices", {}}}}));
  return tuple_of({values, indices}, *named);
}

// The gradient goes to the one element that the index names.
IValue extreme_and_place(op::Function<np::ArgReduction> function, In in) {
  const Proxy indices = place_of(function, in);
  const Reduced r = reduced(in, in[0].dtype());
  const Proxy kept = reshape(indices, r.x.shape().with(static_cast<int>(r.axes[0]), 1));
  return values_and_indices(reshape(apply(op::pick, {r.x, kept}, {r.axes[0], true}), r.shape),
                            indices);
}

IValue first_in_order(const Proxy& given, Int dim, std::optional<Int> count, bool descends) {
  const Proxy x = given.rank() == 0 ? reshape(given, {1}) : given;
  const int axis = checked_axis(dim, x.rank());
  const Int k = count.value_or(x.shape()[axis]);
  if (k < 0 || k > x.shape()[axis]) fail("k is {}, but the axis has {} items", k, x.shape()[axis]);
  const Shape shape = given.rank() == 0 ? Shape{} : x.shape().with(axis, k);
  if (shape.is_empty())
    return values_and_indices(filled(shape, 0.0, x.dtype()), filled(shape, 0.0, DType::kInt64));
  const Proxies both =
      apply_all(op::topk, {x}, {axis, k, op::TopKResult::kBoth, !descends, DType::kInt64});
  return values_and_indices(reshape(both[0], shape), reshape(both[1], shape));
}

// The axes stay. A norm of norms is the norm of all, except for the order 0.
Proxy norm_over(const Proxy& x, const Shape& axes, double order) {
  if (x.shape().is_empty() && order >= 0 && !std::isinf(order)) return sum(x, axes);
  if (order == 1 || order == 2)
    return apply(op::norm, {x}, {.ord = static_cast<Int>(order), .axis = axes, .keepdims = true});
  if (std::isinf(order))
    return extreme(order > 0 ? np::max : np::min, {apply(op::abs, {x}), axes, {}});
  if (order == 0) return sum(apply(op::sign, {apply(op::abs, {x})}), axes);
  Proxy y = widened(x);
  for (const Int axis : axes) y = apply(np::norm, {y}, {order, Shape{axis}, true});
  return cast(y, x.dtype());
}

Proxy spread(In in, bool is_root, const Shape& axes, double correction, bool keeps_axes) {
  const Reduced r = reduced(cast(in[0], float_dtype(in, in.size())), axes, keeps_axes);
  const Proxy centred = r.x - mean(r.x, r.axes);
  const double divisor = std::max(static_cast<double>(r.count().pinned()) - correction, 0.0);
  return reshape(is_root ? norm_over(centred, r.axes, 2) / std::sqrt(divisor)
                         : sum(centred * centred, r.axes) / divisor,
                 r.shape);
}

// `in` is (self, ord, dim, keepdim, dtype).
Proxy norm(In in) {
  const Reduced r = reduced(cast(in[0], float_dtype(in, 4)), in.ints(2), in.flag(3));
  return reshape(norm_over(r.x, r.axes, in.has(1) ? in.real(1) : 2), r.shape);
}

// `in` is (x1, x2, p, eps, keepdim).
Proxy pairwise_distance(In in) {
  return norm(Arguments({in[0] - in[1] + in.real(3), in.value(2), Int{-1}, in.value(4)}, 0));
}

// The distance of each row of x1 from each row of x2. `in` is (x1, x2, p).
Proxy row_distances(In in) {
  if (in[0].rank() < 2 || in[1].rank() < 2 || in[0].shape().back() != in[1].shape().back())
    fail("shapes {} and {} must be of matrices with equally long rows", in[0].shape(),
         in[1].shape());
  if (in.real(2) < 0) fail("p must not be negative");
  const auto with_axis = [](const Proxy& x, int from_end) {
    return reshape(x, x.shape().with_inserted(x.rank() - from_end, 1));
  };
  return norm(
      Arguments({with_axis(in[0], 1) - with_axis(in[1], 2), in.value(2), Int{-1}, false}, 0));
}

Proxy log_of_sum(In in) {
  const Reduced r = reduced(in, floating(in[0].dtype()));
  const auto total = [](const ir::Values& x, const Shape& axes) {
    return cast(nn::log_sum_exp(x[0], {axes.begin(), axes.end()}), x[0].dtype());
  };
  return reshape(formula({r.x}, total, r.axes), r.shape);
}

Proxy logical(op::Function<np::Logical> function, In in) {
  const Reduced r = reduced(in, DType::kBool);
  const Proxy result = reshape(apply(function, {r.x}, {r.axes, true}), r.shape);
  return in[0].dtype() == DType::kUint8 ? cast(result, DType::kUint8) : result;
}

Proxy cosine_similarity(In in) {
  const Shape shape = broadcast_shapes(in[0].shape(), in[1].shape());
  const auto unit = [&](const Proxy& given) {
    const Proxy x = broadcast_to(given, shape);
    const Proxy length = norm(Arguments({x, {}, in.value(2), true}, 0));
    return x / combine(op::broadcast_maximum, length, number_like(length, in.value(3)));
  };
  const Reduced r = reduced(unit(in[0]) * unit(in[1]), in.ints(2), false);
  return reshape(sum(r.x, r.axes), r.shape);
}

void add_sums(Table& table) {
  constexpr std::string_view kForm =
      "(Tensor self, ints? dim=None, bool keepdim=False, int? dtype=None)";
  table.add(text("sum{}", kForm), [](In in) {
    const Reduced r = reduced(in, sum_dtype(in, 3));
    return reshape(sum(r.x, r.axes), r.shape);
  });
  table.add(text("mean{}", kForm), [](In in) {
    const Reduced r = reduced(in, float_dtype(in, 3));
    return reshape(mean(r.x, r.axes), r.shape);
  });
  table.add(text("prod{}", kForm), [](In in) {
    const Reduced r = reduced(in, sum_dtype(in, 3));
    return reshape(apply(np::prod, {r.x}, {.axis = r.axes, .keepdims = true}), r.shape);
  });
  table.add("cumsum(Tensor self, int dim, int? dtype=None)", [](In in) {
    const Reduced r = reduced(cast(in[0], sum_dtype(in, 2)), in.ints(1), true);
    return reshape(apply(np::cumsum, {r.x}, {r.axes[0], r.x.dtype()}), in[0].shape());
  });
  table.add("logsumexp(Tensor self, ints dim, bool keepdim=False)", log_of_sum);
  table.add("all(Tensor self, ints? dim=None, bool keepdim=False)",
            [](In in) { return logical(np::all, in); });
  table.add("any(Tensor self, ints? dim=None, bool keepdim=False)",
            [](In in) { return logical(np::any, in); });
  table.add("norm(Tensor self, float? p=2, ints? dim=None, bool keepdim=False, int? dtype=None)",
            norm);
  table.add(
      "linalg_vector_norm(Tensor self, float ord=2, ints? dim=None, bool keepdim=False, int? "
      "dtype=None)",
      norm);
  table.add("frobenius_norm(Tensor self, ints dim, bool keepdim=False)",
            [](In in) { return norm(Arguments({in.value(0), {}, in.value(1), in.value(2)}, 0)); });
  table.add("cosine_similarity(Tensor x1, Tensor x2, int dim=1, float eps=1e-8)",
            cosine_similarity);
  table.add(
      "pairwise_distance(Tensor x1, Tensor x2, float p=2, float eps=1e-6, bool keepdim=False)",
      pairwise_distance);
  table.add("cdist(Tensor x1, Tensor x2, float p=2, int? compute_mode=None)", row_distances);
  for (const bool is_root : {false, true}) {
    const auto add = [&](std::string_view parameters, Proxy (*of)(In, bool)) {
      table.add_handler(text("{}(Tensor self, {})", is_root ? "std" : "var", parameters),
                        [=](In in) -> IValue { return of(in, is_root); });
    };
    add("bool unbiased=True",
        [](In in, bool root) { return spread(in, root, {}, in.real(1), false); });
    add("ints? dim, bool unbiased=True, bool keepdim=False",
        [](In in, bool root) { return spread(in, root, in.ints(1), in.real(2), in.flag(3)); });
    add("ints? dim=None, float? correction=None, bool keepdim=False", [](In in, bool root) {
      return spread(in, root, in.ints(1), in.has(2) ? in.real(2) : 1, in.flag(3));
    });
  }
  table.mark_compound("logsumexp cosine_similarity pairwise_distance cdist std var");
}

void add_orders(Table& table) {
  table.add("max(Tensor self)", [](In in) { return extreme_of(np::max, in); });
  table.add("min(Tensor self)", [](In in) { return extreme_of(np::min, in); });
  table.add("amax(Tensor self, ints dim=[], bool keepdim=False)",
            [](In in) { return extreme_of(np::max, in); });
  table.add("amin(Tensor self, ints dim=[], bool keepdim=False)",
            [](In in) { return extreme_of(np::min, in); });
  table.add("max(Tensor self, int dim, bool keepdim=False)",
            [](In in) { return extreme_and_place(np::argmax, in); });
  table.add("min(Tensor self, int dim, bool keepdim=False)",
            [](In in) { return extreme_and_place(np::argmin, in); });
  table.add("argmax(Tensor self, int? dim=None, bool keepdim=False)",
            [](In in) { return place_of(np::argmax, in); });
  table.add("argmin(Tensor self, int? dim=None, bool keepdim=False)",
            [](In in) { return place_of(np::argmin, in); });
  // The order is always stable and sorted, which also serves where it needn't be.
  table.add("sort(Tensor self, int dim=-1, bool descending=False, bool? stable=None)",
            [](In in) { return first_in_order(in[0], in.integer(1), {}, in.flag(2)); });
  table.add(
      "argsort(Tensor self, int dim=-1, bool descending=False, bool? stable=None)",
      [](In in) { return first_in_order(in[0], in.integer(1), {}, in.flag(2)).items()->back(); });
  table.add("topk(Tensor self, int k, int dim=-1, bool largest=True, bool sorted=True)",
            [](In in) { return first_in_order(in[0], in.integer(2), in.integer(1), in.flag(3)); });
}

}  // namespace

void add_reduction_operators(Table& table) {
  add_sums(table);
  add_orders(table);
}

}  // namespace emmex::torchscript
