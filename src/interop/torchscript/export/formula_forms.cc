// MXNet's elementwise operators, reductions and matmuls as TorchScript expressions.

#include "emmex/ops/creation.h"
#include "emmex/ops/elementwise.h"
#include "emmex/ops/matrix.h"
#include "emmex/ops/numpy_linalg.h"
#include "emmex/ops/numpy_reduction.h"
#include "emmex/ops/ordering.h"
#include "emmex/ops/reduction.h"
#include "interop/torchscript/export/forms.h"
#include "interop/torchscript/operators/dtypes.h"
#include "ir/numerics.h"
#include "nn/precision.h"

namespace emmex::torchscript {
namespace {

struct FormulaEntry {
  const char* name;
  /// With the inputs as {0}, {1} and {2}.
  const char* formula;
};

constexpr FormulaEntry kFormulas[] = {
    {"_copy", "torch.clone({0})"},
    {"BlockGrad", "torch.detach({0})"},
    {"MakeLoss", "{0}"},
    {"make_loss", "{0}"},
    {"LinearRegressionOutput", "{0}"},
    {"MAERegressionOutput", "{0}"},
    {"SVMOutput", "{0}"},
    {"LogisticRegressionOutput", "torch.sigmoid({0})"},
    {"negative", "torch.neg({0})"},
    {"fix", "torch.trunc({0})"},
    {"gammaln", "torch.lgamma({0})"},
    {"logical_not", "torch.type_as(torch.eq({0}, 0), {0})"},
    {"_contrib_div_sqrt_dim", "{0} / torch.sqrt(torch.size({0}, -1))"},
    // A vector chooses rows.
    {"where",
     "torch.where(torch.reshape(torch.ne({0}, 0), torch.size({0}) + [1] * (torch.dim({1}) - "
     "torch.dim({0}))), {1}, {2})"},
    {"broadcast_hypot", "torch.hypot({0}, {1})"},
    {"_npi_where", "torch.where(torch.ne({0}, 0), {1}, {2})"},
    {"_npi_equal", "torch.eq({0}, {1})"},
    {"_npi_not_equal", "torch.ne({0}, {1})"},
    {"_npi_less", "torch.lt({0}, {1})"},
    {"_npi_less_equal", "torch.le({0}, {1})"},
    {"_npi_greater", "torch.gt({0}, {1})"},
    {"_npi_greater_equal", "torch.ge({0}, {1})"},
    {"_npi_matmul", "torch.matmul({0}, {1})"},
};

struct Binary {
  /// MXNet's names are `_NAME`, `_NAME_scalar` and so on.
  const char* name;
  const char* other_name;
  const char* formula;
};

constexpr Binary kBinaries[] = {
    {"plus", "add", "torch.add({0}, {1})"},
    {"minus", "sub", "torch.sub({0}, {1})"},
    {"mul", "mul", "torch.mul({0}, {1})"},
    {"div", "div", "torch.div({0}, {1})"},
    {"power", "power", "torch.pow({0}, {1})"},
    {"mod", "mod",
     "torch.where(torch.eq({1}, 0), torch.zeros_like({0}), torch.remainder({0}, "
     "torch.masked_fill({1}, torch.eq({1}, 0), 1)))"},
    {"maximum", "maximum", "torch.maximum({0}, {1})"},
    {"minimum", "minimum", "torch.minimum({0}, {1})"},
    {"equal", "equal", "torch.type_as(torch.eq({0}, {1}), {0})"},
    {"not_equal", "not_equal", "torch.type_as(torch.ne({0}, {1}), {0})"},
    {"greater", "greater", "torch.type_as(torch.gt({0}, {1}), {0})"},
    {"greater_equal", "greater_equal", "torch.type_as(torch.ge({0}, {1}), {0})"},
    {"lesser", "lesser", "torch.type_as(torch.lt({0}, {1}), {0})"},
    {"lesser_equal", "lesser_equal", "torch.type_as(torch.le({0}, {1}), {0})"},
    {"logical_and", "logical_and", "torch.type_as(torch.logical_and({0}, {1}), {0})"},
    {"logical_or", "logical_or", "torch.type_as(torch.logical_or({0}, {1}), {0})"},
};

std::string filled_in(std::string_view formula, std::vector<std::string> in) {
  in.resize(3);
  return vtext(formula, fmt::make_format_args(in[0], in[1], in[2]));
}

std::string full(const Site& s, const Shape& shape, double value) {
  return text("torch.full({}, {}, dtype={})", list_literal(shape), s.number(value),
              code_of(s.dtype));
}

// A formula of the first input, which for a 16-bit float computes in float32 and rounds once.
Form compound(const Form& form) {
  return [form](const Site& s) {
    if (!ir::is_16_bit_float(s.dtype)) return form(s);
    Site upcast = s;
    upcast.dtype = DType::kFloat32;
    upcast.in[0] = text("torch.to({}, {})", s.in[0], code_of(upcast.dtype));
    return text("torch.type_as({}, {})", form(upcast), s.in[0]);
  };
}

void add_binary(Forms& forms, const Binary& binary) {
  const auto of = [binary](const Site& s, const std::string& a, const std::string& b) {
    const bool truncates = binary.name == std::string_view("div") && !is_floating(s.dtype);
    return filled_in(truncates ? R"(torch.div({0}, {1}, rounding_mode="trunc"))" : binary.formula,
                     {a, b});
  };
  for (const char* const prefix : {"_", "elemwise_", "broadcast_"})
    forms[text("{}{}", prefix, binary.other_name)] = [of](const Site& s) {
      return of(s, s.in[0], s.in[1]);
    };
  const auto scalar = [](const Site& s) {
    return text("torch.new_full({}, [1], {})", s.in[0], s.number(s.options<op::Scalar>().scalar));
  };
  const Form last = [=](const Site& s) { return of(s, s.in[0], scalar(s)); };
  // A comparison takes the number in the array's dtype.
  const bool compares = std::string_view(binary.formula).starts_with("torch.type_as");
  forms[text("_{}_scalar", binary.name)] = compares ? last : compound(last);
  forms[text("_r{}_scalar", binary.name)] =
      compound([=](const Site& s) { return of(s, scalar(s), s.in[0]); });
}

// MXNet's results have at least one axis.
Form reduction(const char* function) {
  return [function](const Site& s) {
    const auto& p = s.options<op::Reduction>();
    const std::string all = text("_i for _i in range(torch.dim({}))", s.in[0]);
    Site::require(!p.exclude, "exclude");
    const std::string axes = p.axis && p.axis->rank() > 0 ? list_literal(*p.axis) : "[" + all + "]";
    return text("torch.atleast_1d(torch.{}({}, {}, {}))", function, s.in[0], axes,
                bool_literal(p.keepdims));
  };
}

// The code of the dtype for positions along an axis of the first input, whose size only a call
// tells.
std::string position_dtype(const Site& s, DType dtype, std::optional<std::int64_t> axis) {
  const std::string size =
      axis ? text("torch.size({}, {})", s.in[0], *axis) : text("torch.numel({})", s.in[0]);
  std::string code = std::to_string(code_of(DType::kFloat64));
  for (const DType shorter : {DType::kFloat32, dtype}) {
    code = text("({} if {} <= {} else {})", code_of(shorter), size, nn::position_capacity(shorter),
                code);
    if (shorter == dtype) break;
  }
  return code;
}

Form place_of(const char* function) {
  return [function](const Site& s) {
    const auto& p = s.options<op::ArgReduction>();
    return text("torch.to(torch.atleast_1d(torch.{}({}, {}, {})), {})", function, s.in[0],
                p.axis ? std::to_string(*p.axis) : "None", bool_literal(p.keepdims),
                position_dtype(s, s.dtype, p.axis));
  };
}

template <class Options>
std::string norm(const Site& s) {
  const auto& p = s.options<Options>();
  const bool has_axes = p.axis && p.axis->rank() > 0;
  if constexpr (requires { p.flag; })
    Site::require(has_axes && p.axis->rank() == 1 && p.flag == -1, "a norm of matrices");
  Site::require(is_floating(s.dtype), "a norm of integers");
  // PyTorch sums the powers as they are, so only float64 keeps them in range.
  std::string norms =
      text("torch.type_as(torch.linalg_vector_norm({0}, {1}, {2}, {3}, dtype={4}), {0})", s.in[0],
           float_literal(static_cast<double>(p.ord)), has_axes ? list_literal(*p.axis) : "None",
           bool_literal(p.keepdims), code_of(DType::kFloat64));
  if constexpr (requires { p.out_dtype; }) {
    Site::require(!p.out_dtype, "out_dtype");
    return text("torch.atleast_1d({})", norms);
  }
  return norms;
}

std::string product(const Site& s) {
  const auto& p = s.options<op::Reduction>();
  Site::require(!p.exclude && p.axis && (p.axis->rank() == 1 || (p.keepdims && p.axis->rank() > 1)),
                "a product over several axes that it drops");
  std::string x = s.in[0];
  for (const std::int64_t axis : *p.axis)
    x = text("torch.prod({}, {}, {})", x, axis, bool_literal(p.keepdims));
  return text("torch.atleast_1d({})", x);
}

std::string first_in_order(const Site& s) {
  const auto& p = s.options<op::TopK>();
  const bool gives_values = p.ret_typ == op::TopKResult::kValue;
  Site::require(p.axis && p.k > 0 && (gives_values || p.ret_typ == op::TopKResult::kIndices),
                "this choice of axis, k and ret_typ");
  return text(
      "torch.narrow(torch.sort({0}, stable=True, dim={1}, descending={2})[{3}], {1}, 0, "
      "{4}).to({5})",
      s.in[0], *p.axis, bool_literal(!p.is_ascend), gives_values ? 0 : 1, p.k,
      gives_values ? std::to_string(code_of(s.dtype)) : position_dtype(s, p.dtype, p.axis));
}

std::string swapped_if(bool swaps, const std::string& x) {
  return swaps ? text("torch.transpose({}, -2, -1)", x) : x;
}

std::string range(const Site& s) {
  const auto& p = s.options<op::Arange>();
  Site::require(p.repeat == 1 && !p.infer_range, "repeat or infer_range");
  return text("torch.arange({}, {}, {}, dtype={})", s.number(p.stop ? p.start : 0),
              s.number(p.stop.value_or(p.start)), s.number(p.step), code_of(s.dtype));
}

// A recurrent layer's first state leaves its batch size open, and the layer expands it.
Form constant(double value) {
  return [value](const Site& s) {
    Shape shape = s.options<op::Filled>().shape;
    for (int axis = 0; axis < shape.rank(); ++axis) {
      Site::require(shape[axis] > 0 || s.is_state, "a dimension that is left to inference");
      shape[axis] = std::max<std::int64_t>(shape[axis], 1);
    }
    return full(s, shape, value);
  };
}

}  // namespace

void add_formula_forms(Forms& forms) {
  for (const FormulaEntry& row : kFormulas)
    forms[row.name] = [row](const Site& s) { return filled_in(row.formula, s.in); };
  for (const char* const name :
       {"abs",   "sign",  "square", "sqrt",    "rsqrt",      "reciprocal", "exp",
        "expm1", "log",   "log1p",  "log2",    "log10",      "sin",        "cos",
        "tan",   "sinh",  "cosh",   "tanh",    "erf",        "erfinv",     "floor",
        "ceil",  "trunc", "relu",   "sigmoid", "zeros_like", "ones_like"})
    forms[name] = [name](const Site& s) { return text("torch.{}({})", name, s.in[0]); };
  for (const char* const name : {"sin", "cos", "tan", "sinh", "cosh", "tanh"})
    forms[text("arc{}", name)] = [name](const Site& s) {
      return text("torch.a{}({})", name, s.in[0]);
    };
  for (const Binary& binary : kBinaries) add_binary(forms, binary);
  forms["clip"] = [](const Site& s) {
    const auto& p = s.options<op::Clip>();
    return text("torch.clamp({}, {}, {})", s.in[0], s.number(p.a_min), s.number(p.a_max));
  };
  forms["softsign"] =
      compound([](const Site& s) { return text("{0} / (torch.abs({0}) + 1)", s.in[0]); });
  forms["hard_sigmoid"] = compound([](const Site& s) {
    const auto& p = s.options<op::HardSigmoid>();
    return text("torch.clamp({} * {} + {}, 0., 1.)", s.in[0], s.number(p.alpha), s.number(p.beta));
  });
  forms["Cast"] = [](const Site& s) {
    return text("torch.to({}, {})", s.in[0], code_of(s.options<op::Cast>().dtype));
  };
  forms["add_n"] = [](const Site& s) {
    return text("torch.sum(torch.stack({}), [0])", list_literal(s.in));
  };
  forms["sum"] = reduction("sum");
  forms["mean"] = reduction("mean");
  forms["max"] = reduction("amax");
  forms["min"] = reduction("amin");
  forms["norm"] = norm<op::Norm>;
  forms["_npi_norm"] = norm<op::np::Norm>;
  forms["prod"] = product;
  forms["topk"] = first_in_order;
  forms["_np_cumsum"] = [](const Site& s) {
    const auto& p = s.options<op::np::Cumsum>();
    return text("torch.cumsum({}, {}, dtype={})",
                p.axis ? s.in[0] : text("torch.flatten({})", s.in[0]), p.axis.value_or(0),
                code_of(p.dtype.value_or(s.dtype)));
  };
  forms["argmax"] = place_of("argmax");
  forms["argmin"] = place_of("argmin");
  forms["batch_dot"] = [](const Site& s) {
    const auto& p = s.options<op::Dot>();
    return text("torch.matmul({}, {})", swapped_if(p.transpose_a, s.in[0]),
                swapped_if(p.transpose_b, s.in[1]));
  };
  forms["dot"] = [](const Site& s) {
    const auto& p = s.options<op::Dot>();
    return text("torch.atleast_1d(torch.tensordot({}, {}, [{}], [{}]))", s.in[0], s.in[1],
                p.transpose_a ? 0 : -1, p.transpose_b ? -1 : 0);
  };
  forms["_zeros"] = constant(0);
  forms["_ones"] = constant(1);
  forms["_full"] = [](const Site& s) {
    const auto& p = s.options<op::Full>();
    Site::require(p.shape.size() > 0, "a dimension that is left to inference");
    return full(s, p.shape, p.value);
  };
  forms["_arange"] = range;
  forms["_contrib_arange_like"] = [](const Site& s) {
    const auto& p = s.options<op::ArangeLike>();
    Site::require(p.repeat == 1, "repeat");
    const std::string numbers = text(
        "torch.type_as(torch.arange({}, dtype={}) * {} + {}, {})",
        p.axis ? text("torch.size({}, {})", s.in[0], *p.axis) : text("torch.numel({})", s.in[0]),
        code_of(DType::kFloat64), float_literal(p.step), float_literal(p.start), s.in[0]);
    return p.axis ? numbers : text("torch.reshape_as({}, {})", numbers, s.in[0]);
  };
}

}  // namespace emmex::torchscript
