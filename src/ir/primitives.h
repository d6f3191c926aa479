#pragma once

// The primitives. Each has a type rule in type_rules.cc, a gradient rule in gradient_rules.cc and
// a description in describe.cc. Operands agree in shape unless said: Broadcast is explicit.

#include <array>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <variant>

#include "ir/activation.h"
#include "ir/value.h"

namespace emmex::ir {

enum class Opcode {
  // One operand.
  kCopy,
  kNegate,
  kAbs,
  kSign,
  kRelu,
  kFloor,
  kCeil,
  kTrunc,
  kSqrt,
  kExp,
  kExpm1,
  kLog,
  kLog1p,
  kSin,
  kCos,
  kTanh,
  kErf,
  kSigmoid,
  // Two operands. Integer division truncates, and returns 0 for a zero divisor. NaN wins kMaximum
  // and kMinimum.
  kAdd,
  kSubtract,
  kMultiply,
  kDivide,
  kPower,
  kMaximum,
  kMinimum,
  // Two operands, and a bool result.
  kEqual,
  kNotEqual,
  kLess,
  kLessEqual,
  // A bool, and the two values to choose from.
  kSelect,
  // Special functions, too rare for vector code. One operand.
  kLog2,
  kLog10,
  kCbrt,
  kTan,
  kAsin,
  kAcos,
  kAtan,
  kSinh,
  kCosh,
  kAsinh,
  kAcosh,
  kAtanh,
  kErfinv,
  kGamma,
  kLogGamma,
  // Two operands. A remainder has the divisor's sign, and is 0 for a zero divisor. kPolygamma takes
  // x and the order.
  kModulo,
  kAtan2,
  kHypot,
  kPolygamma,
};

inline constexpr int kCommonOpcodeCount = static_cast<int>(Opcode::kSelect) + 1;
inline constexpr int kOpcodeCount = static_cast<int>(Opcode::kPolygamma) + 1;

/// Whether it is one of the special functions, which have no vector code.
constexpr bool is_special(Opcode op) { return op > Opcode::kSelect; }
constexpr int arity_of(Opcode op) {
  if (op == Opcode::kSelect) return 3;
  return op < (is_special(op) ? Opcode::kModulo : Opcode::kAdd) ? 1 : 2;
}
constexpr bool is_comparison(Opcode op) { return op >= Opcode::kEqual && op < Opcode::kSelect; }
/// Whether it is a transcendental op, or as slow as one, like a square root or a remainder.
constexpr bool is_transcendental(Opcode op) {
  return (op >= Opcode::kSqrt && op < Opcode::kAdd) || op == Opcode::kPower || is_special(op);
}

enum class Reduction { kSum, kProduct, kMax, kMin };

/// A sliding window over the axes after the batch and the channels.
struct Window {
  Shape size;
  Shape stride;
  Shape dilation;
  Shape pad_begin;
  Shape pad_end;

  int rank() const { return size.rank(); }
  /// The dilated size along an axis: from the first tap (filter position) to the last.
  std::int64_t span(int axis) const { return ((size[axis] - 1) * dilation[axis]) + 1; }
  /// Throws if one of its numbers is out of range.
  void check() const;
  /// The window's positions along one of its axes; throws if it does not fit.
  std::int64_t positions(int axis, std::int64_t dimension) const;
};

/// Ops that a pass fused into a MatMul or Conv, in this order. Each of the first two adds an input:
/// the bias, a vector along the channels or columns, and the residual.
struct Epilogue {
  bool bias = false;
  bool residual = false;
  Activation activation{};

  /// Its number among the inputs, or -1.
  int residual_input() const { return residual ? (bias ? 3 : 2) : -1; }
};

struct Input {
  Type type;
};

/// One number in every element.
struct Constant {
  Type type;
  double value = 0;
};

/// 0, 1, 2 and so on, as a vector.
struct Iota {
  DType dtype = DType::kInt64;
  std::int64_t size = 0;
};

/// From a key of two uint64, uniform integers below 2^24 as uint32, or below 2^53 as uint64:
/// as many bits as a float holds. Each element depends only on the key, the stream and its index.
struct RandomBits {
  Type type;
  std::uint32_t stream = 0;
};

struct Map {
  Opcode op = Opcode::kCopy;
};

struct Cast {
  DType dtype = DType::kFloat32;
};

struct StopGradient {};

/// From the operands, the result and the result's gradient, a gradient or none for each operand.
using GradientRule = std::function<Values(const Values& operands, Value result, Value grad)>;

/// Returns its first input, and sends the gradient to the others by a rule of its own.
struct CustomGradient {
  GradientRule rule;
  /// An output layer's rule applies even where no gradient arrives.
  bool starts_gradient = false;
};

/// Repeats axes of size 1; the rank stays.
struct Broadcast {
  Shape shape;
};

struct Reshape {
  Shape shape;
};

/// Axis i of the result is axis axes[i] of the input.
struct Transpose {
  Axes axes;
};

/// Element i of the result is element begin + i * step of the input.
struct Slice {
  Shape begin;
  Shape step;
  Shape shape;
};

/// The first input, with the slice that has the second's shape replaced by the second.
struct SliceUpdate {
  Shape begin;
  Shape step;
};

struct Concat {
  int axis = 0;
};

/// From data and int64 indices that differ only along the axis, the element at each index.
/// An index out of range counts as the nearest valid one.
struct Gather {
  int axis = 0;
};

/// From a base, indices and updates, the base with each update added where Gather would read.
struct ScatterAdd {
  int axis = 0;
};

/// Like ScatterAdd, but each update replaces the element; of several for one place, the last stays.
struct ScatterSet {
  int axis = 0;
};

/// Leaves the axes, which ascend, with size 1.
struct Reduce {
  Reduction op = Reduction::kSum;
  Axes axes;
};

/// The int64 index of the first largest or smallest element, or first NaN; the axis stays.
struct ArgReduce {
  Reduction op = Reduction::kMax;
  int axis = 0;
};

/// The running sum along an axis, each element included in its own.
struct Scan {
  int axis = 0;
};

/// The int64 positions of the first `count` elements in sorted order. NaN is the largest number,
/// and equal elements keep their order.
struct Sort {
  int axis = 0;
  bool descending = false;
  std::int64_t count = 0;
};

/// (..., m, k) times (..., k, n).
struct MatMul {
  Epilogue epilogue{};
  /// Whether a GPU may round float32 operands to TF32.
  bool allows_tf32 = false;
};

/// Data is (batch, channels, ...), and weights are (filters, channels / groups, ...).
struct Conv {
  enum class Role {
    /// From data and weights.
    kForward,
    /// From the result's gradient and weights.
    kDataGradient,
    /// From data and the result's gradient.
    kWeightGradient,
  };
  Role role = Role::kForward;
  Window window;
  std::int64_t groups = 1;
  Shape data_shape;
  Epilogue epilogue{};
};

/// A forward Conv of 8-bit data with int8 weights, or of bfloat16 with bfloat16. From those two
/// alone it returns the sums, as float32 or exactly as int32. A pass may add float32 vectors of a
/// scale and a bias, and then a residual with its float32 factor of rank 0. It then returns sum *
/// scale + bias + residual * factor, clamped, and rounded to the nearest of the dtype. Has a
/// decomposition, and no gradient.
struct LowPrecisionConv {
  Window window;
  std::int64_t groups = 1;
  DType dtype = DType::kFloat32;
  float low = -std::numeric_limits<float>::infinity();
  float high = std::numeric_limits<float>::infinity();

  enum Operand : std::size_t { kData, kWeight, kScale, kBias, kResidual, kFactor };
};

/// The sum or the maximum of each window, padding left out; a maximum of nothing is the lowest
/// finite number. With a second input, kMax returns its element where the first has its maximum.
struct Pool {
  Reduction op = Reduction::kMax;
  Window window;
};

/// The transpose of Pool: adds each element of the first input to its whole window for kSum, and
/// for kMax to the place where the second input first has the window's maximum.
struct Unpool {
  Reduction op = Reduction::kMax;
  Window window;
  Shape data_shape;
};

/// Has a decomposition.
struct Softmax {
  int axis = 0;
  bool log = false;
};

/// From data, and a scale and a shift of its rank that broadcast to it, returns the data normalised
/// over the axes, scaled and shifted, then its mean, its biased variance, and one over the root of
/// the variance plus epsilon. Has a decomposition.
struct Normalize {
  Axes axes;
  double epsilon = 0;
  /// Whether the other results must be right where the variance overflows; else they may be NaN.
  /// BatchNorm stores its variance, so it gains nothing for the quarter more time that this takes.
  bool rescales = true;
};

/// A dense, row-major array in the host's memory.
struct HostArray {
  const Type* type;
  std::byte* data;

  const Shape& shape() const { return type->shape; }
  template <class T>
  std::span<T> elements() const {
    return {reinterpret_cast<T*>(data), static_cast<std::size_t>(shape().size())};
  }
};

using HostArrays = std::span<const HostArray>;
using HostFunction = std::function<void(HostArrays in, HostArrays out)>;

/// An irregular algorithm as a plain function, whose results start as zeros; it may throw.
/// It has no gradient, so wrap it in a CustomGradient or stop the gradients of its inputs.
struct Host {
  /// With its parameters: equal only for functions that compute the same.
  std::string name;
  std::vector<Type> results;
  HostFunction function;
};

/// Elementwise ops and reductions over one shape, as a register program. A pass makes it.
struct Fused {
  /// Defines the register that has its position as number.
  struct Instruction {
    enum class Kind { kInput, kConstant, kMap, kCast };
    Kind kind = Kind::kInput;
    DType dtype = DType::kFloat32;
    Opcode op = Opcode::kCopy;
    /// Registers, or the number of an input.
    std::array<int, 3> operands{};
    double constant = 0;
  };
  struct Result {
    int source = 0;
    std::optional<Reduction> reduction{};
  };

  Shape shape;
  std::vector<Instruction> code;
  std::vector<Result> results;
  /// The axes of every reduction.
  Axes axes;
};

using Primitive =
    std::variant<Input, Constant, Iota, RandomBits, Map, Cast, StopGradient, CustomGradient,
                 Broadcast, Reshape, Transpose, Slice, SliceUpdate, Concat, Gather, ScatterAdd,
                 ScatterSet, Reduce, ArgReduce, Scan, Sort, MatMul, Conv, LowPrecisionConv, Pool,
                 Unpool, Softmax, Normalize, Host, Fused>;

/// The types of a primitive's results; throws if the inputs don't suit it.
std::vector<Type> result_types(const Primitive& primitive, const Values& inputs);

/// Text that is the same for two primitives only if they compute the same.
std::string describe(const Primitive& primitive);
std::string describe(const Type& type);

}  // namespace emmex::ir
