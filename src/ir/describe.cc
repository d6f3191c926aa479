// Primitives as text, for cache keys and the profiler.

#include <array>
#include <cmath>

#include "base/error.h"
#include "ir/graph.h"

namespace emmex::ir {
namespace {

constexpr std::array<std::string_view, kOpcodeCount> kOpcodeNames = {
    "copy",      "negate",  "abs",       "sign",     "relu",       "floor",      "ceil",  "trunc",
    "sqrt",      "exp",     "expm1",     "log",      "log1p",      "sin",        "cos",   "tanh",
    "erf",       "sigmoid", "add",       "subtract", "multiply",   "divide",     "power", "maximum",
    "minimum",   "equal",   "not_equal", "less",     "less_equal", "select",     "log2",  "log10",
    "cbrt",      "tan",     "asin",      "acos",     "atan",       "sinh",       "cosh",  "asinh",
    "acosh",     "atanh",   "erfinv",    "gamma",    "log_gamma",  "modulo",     "atan2", "hypot",
    "polygamma", "and",     "or",        "xor",      "shift_left", "shift_right"};
constexpr std::array<std::string_view, 4> kReductionNames = {"sum", "product", "max", "min"};
constexpr std::array<std::string_view, 3> kConvNames = {"conv", "conv_data_gradient",
                                                        "conv_weight_gradient"};

std::string_view name(Opcode op) { return kOpcodeNames[static_cast<int>(op)]; }
std::string_view name(Reduction op) { return kReductionNames[static_cast<int>(op)]; }

Shape tuple(const Axes& axes) { return Shape(std::vector<std::int64_t>(axes.begin(), axes.end())); }

std::string words(const Shape& shape) { return emmex::describe(shape); }
std::string words(const Dim& dim) { return emmex::describe(dim); }

std::string words(const Window& w) {
  return text("{} stride {} dilation {} pad {} {}", words(w.size), words(w.stride),
              words(w.dilation), words(w.pad_begin), words(w.pad_end));
}

std::string words(const Activation& a) {
  if (a.kind == Activation::Kind::kLeaky) return text(" +leaky {}", a.slope);
  if (a.kind != Activation::Kind::kClamp) return a ? " +gelu" : "";
  return a.low == 0 && a.high == Activation().high ? " +relu"
                                                   : text(" +clamp {} {}", a.low, a.high);
}

std::string words(const Epilogue& e) {
  return text("{}{}{}", e.bias ? " +bias" : "", e.residual ? " +residual" : "",
              words(e.activation));
}

std::string words(const Fused::Instruction& instruction) {
  using Kind = Fused::Instruction::Kind;
  if (instruction.kind == Kind::kInput) return text("input {}", instruction.operands[0]);
  if (instruction.kind == Kind::kConstant) return text("{}", instruction.constant);
  if (instruction.kind == Kind::kCast) {
    return text("{} r{}", instruction.dtype, instruction.operands[0]);
  }
  std::string result(name(instruction.op));
  for (int i = 0; i < arity_of(instruction.op); ++i)
    result += text(" r{}", instruction.operands[i]);
  return result;
}

std::string words(const Input& p) { return "input " + describe(p.type); }
std::string words(const Constant& p) { return text("constant {} {}", p.value, describe(p.type)); }
std::string words(const Size& p) { return text("size {} {}", p.dtype, words(p.count)); }
std::string words(const Iota& p) { return text("iota {} {}", p.dtype, words(p.count)); }
std::string words(const RandomBits& p) { return text("random {} {}", p.stream, describe(p.type)); }
std::string words(const Map& p) { return std::string(name(p.op)); }
std::string words(const Cast& p) { return text("cast {}", p.dtype); }
std::string words(const StopGradient& /*p*/) { return "stop_gradient"; }
std::string words(const CustomGradient& /*p*/) { return "custom_gradient"; }
std::string words(const Broadcast& p) { return text("broadcast {}", words(p.shape)); }
std::string words(const Reshape& p) { return text("reshape {}", words(p.shape)); }
std::string words(const Transpose& p) { return text("transpose {}", tuple(p.axes)); }
std::string words(const Slice& p) {
  return text("slice {} {} {}", words(p.begin), words(p.step), words(p.shape));
}
std::string words(const SliceUpdate& p) {
  return text("slice_update {} {}", words(p.begin), words(p.step));
}
std::string words(const Concat& p) { return text("concat {}", p.axis); }
std::string words(const Gather& p) { return text("gather {}", p.axis); }
std::string words(const ScatterAdd& p) { return text("scatter_add {}", p.axis); }
std::string words(const ScatterSet& p) { return text("scatter_set {}", p.axis); }
std::string words(const Scan& p) { return text("scan {}", p.axis); }
std::string words(const Reduce& p) { return text("{} {}", name(p.op), tuple(p.axes)); }
std::string words(const ArgReduce& p) { return text("arg{} {}", name(p.op), p.axis); }
std::string words(const MatMul& p) {
  return "matmul" + words(p.epilogue) + (p.allows_tf32 ? " (TF32 allowed)" : "");
}
std::string words(const Pool& p) { return text("pool {} {}", name(p.op), words(p.window)); }
std::string words(const WindowNorm& p) {
  return text("window_norm {} {} {}", words(p.window), p.divisor, p.epsilon);
}
std::string words(const Softmax& p) { return text("{}softmax {}", p.log ? "log_" : "", p.axis); }
std::string words(const Normalize& p) {
  return text("normalize {} {}{}", tuple(p.axes), p.epsilon, p.rescales ? "" : " unscaled");
}

std::string words(const Sort& p) {
  return text("sort {} first {}{}", p.axis, words(p.count), p.descending ? " descending" : "");
}

std::string words(const Host& p) {
  std::string result = "host " + p.name;
  for (const Type& type : p.results) result += " " + describe(type);
  return result;
}

std::string words(const Conv& p) {
  return text("{} {} groups {} of {}{}", kConvNames[static_cast<int>(p.role)], words(p.window),
              p.groups, words(p.data_shape), words(p.epilogue));
}

std::string words(const LowPrecisionConv& p) {
  return text("low_precision_conv {} groups {} to {} from {} to {}", words(p.window), p.groups,
              p.dtype, p.low, p.high);
}

std::string words(const Resample& p) {
  return text("resample{} {} to {}", p.is_transposed ? " transposed" : "", p.name, words(p.shape));
}

std::string words(const Unpool& p) {
  return text("unpool {} {} to {}", name(p.op), words(p.window), words(p.data_shape));
}

std::string words(const Fft& p) {
  return text("{}{}fft", p.is_inverse ? "inverse " : "", p.is_real ? "real " : "");
}

std::string words(const Recurrent& p) {
  constexpr std::array kRoles = {"", "_training", "_gradient"};
  const auto flag = [](bool is_set, const char* word) { return is_set ? word : ""; };
  return text("recurrent{} {} gates {} to {} to {} in {} {} {} {} within {} {} {}{}{}{}{}{}{}",
              kRoles.at(static_cast<int>(p.role)), static_cast<int>(p.cell), p.inputs, p.width,
              p.projection, p.directions, name(p.gate), name(p.candidate), name(p.output),
              p.gate_limit.value_or(NAN), p.cell_min.value_or(NAN), p.cell_max.value_or(NAN),
              flag(p.is_reversed, " reversed"), flag(p.clips_nan, " clips NaN"),
              flag(!p.resets_after_matmul, " resets first"), flag(p.has_peepholes, " peepholes"),
              flag(p.has_lengths, " lengths"), flag(p.allows_tf32, " (TF32 allowed)"));
}

std::string words(const Attention& p) {
  constexpr std::array kKinds = {"scale",        "multiply",   "add",    "fill",
                                 "add_to_later", "fill_later", "softmax"};
  std::string result =
      text("attention{} offset {} [", p.is_gradient ? "_gradient" : "", words(p.offset));
  for (const ScoreStep& step : p.steps)
    result += text("{}{} {}; ", kKinds.at(static_cast<int>(step.kind)),
                   step.fills_where ? "" : "_unless", step.number);
  return result + "]";
}

std::string words(const Loop& p) {
  std::string result =
      text("loop {}{} gate {} states {} sequences {} [", words(p.count),
           p.is_reversed ? " reversed" : "", static_cast<int>(p.gate), p.states, p.sequences);
  for (const Node& node : p.body->nodes()) {
    result += text("%{} = {}", node.first_value_id, describe(node.primitive));
    for (const Value input : node.inputs) result += text(" %{}", input.id());
    result += "; ";
  }
  for (const Value output : p.body->outputs) result += text("return %{}; ", output.id());
  return result + "]";
}

std::string words(const Fused& p) {
  std::string result = text("fused {} [", words(p.shape));
  for (int i = 0; i < std::ssize(p.code); ++i) result += text("r{} = {}; ", i, words(p.code[i]));
  for (const Fused::Result& out : p.results) {
    result += out.reduction ? text("{} {} r{}; ", name(*out.reduction), tuple(p.axes), out.source)
                            : text("store r{}; ", out.source);
  }
  return result + "]";
}

}  // namespace

std::string describe(const Type& type) { return text("{}{}", type.dtype, words(type.shape)); }

std::string describe(const Primitive& primitive) {
  return std::visit([](const auto& p) { return words(p); }, primitive);
}

}  // namespace emmex::ir
