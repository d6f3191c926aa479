#pragma once

// The primitives. Each has a type rule in type_rules.cc, a gradient rule in gradient_rules.cc and
// a description in describe.cc. Operands agree in shape unless said: Broadcast is explicit.

#include <array>
#include <functional>
#include <memory>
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
  // Special functions. One operand.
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
  // Two integers. A distance that is negative or past the last bit shifts all bits out.
  kAnd,
  kOr,
  kXor,
  kShiftLeft,
  kShiftRight,
};

inline constexpr int kOpcodeCount = static_cast<int>(Opcode::kShiftRight) + 1;

constexpr bool is_bitwise(Opcode op) { return op >= Opcode::kAnd; }
constexpr bool is_special(Opcode op) { return op > Opcode::kSelect && !is_bitwise(op); }
constexpr int arity_of(Opcode op) {
  if (op == Opcode::kSelect) return 3;
  return op < (is_special(op) ? Opcode::kModulo : Opcode::kAdd) ? 1 : 2;
}
constexpr bool is_comparison(Opcode op) { return op >= Opcode::kEqual && op < Opcode::kSelect; }
/// Whether it is a transcendental op, or as slow as one, like a square root or a remainder.
constexpr bool is_transcendental(Opcode op) {
  return (op >= Opcode::kSqrt && op < Opcode::kAdd) || op == Opcode::kPower || is_special(op);
}
/// Whether it computes with integers as such. The other ops take them as float64.
constexpr bool takes_integers(Opcode op) {
  return !is_transcendental(op) || op == Opcode::kPower || op == Opcode::kModulo;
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
  Dim positions(int axis, const Dim& dimension) const;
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

/// A symbolic dimension as a number of rank 0. It is launched as a Constant.
struct Size {
  DType dtype = DType::kInt64;
  Dim count;
};

/// 0, 1, 2 and so on, as a vector.
struct Iota {
  DType dtype = DType::kInt64;
  Dim count;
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
/// It captures no Value, since its node may be copied into another graph.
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
  Dim count;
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

/// A sparse matrix. Output i sums weights[j] times the input at positions[j], for j from starts[i]
/// up to starts[i + 1].
struct Taps {
  std::vector<std::int64_t> starts = {0};
  std::vector<std::int64_t> positions{};
  std::vector<double> weights{};
};

/// Resizes one axis, or two neighbouring ones, each by a sparse matrix that its two sizes decide.
/// An integer result is rounded and saturated. Has a decomposition.
struct Resample {
  struct Axis {
    int axis = 0;
    std::function<Taps(std::int64_t from, std::int64_t to)> taps;
  };

  /// With its parameters: equal only for the same taps.
  std::string name;
  /// They ascend.
  std::vector<Axis> axes;
  /// The result's.
  Shape shape;
  /// Resizes to a shape with simpler primitives. It captures no Value, and no symbolic Dim.
  std::function<Value(Value x, const Shape& shape)> decomposition;
  /// Whether each output has one tap of weight 1, so that elements are only copied.
  bool copies = false;
  /// Then it applies the transposes of the matrices that resize the result's shape to the input's.
  bool is_transposed = false;
};

/// For each window, the root of its sum of squares over the divisor, plus epsilon. No square
/// overflows or underflows. Has a decomposition.
struct WindowNorm {
  Window window;
  double divisor = 1;
  double epsilon = 0;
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

/// One recurrent layer, in one direction or two. Takes (steps, batch, inputs), the parameters as
/// one vector (see ir/recurrent.h), each state as (directions, batch, width), and perhaps int64
/// lengths. Returns (steps, batch, directions * outputs) and the last states. Has a decomposition.
struct Recurrent {
  /// The value is the number of gates.
  enum class Cell { kPlain = 1, kGru = 3, kLstm = 4 };
  /// A pass chooses the last two, where a back end has their kernels.
  enum class Role {
    kForward,
    /// Also returns each step's gates and incoming hidden state, as (directions, steps, batch,
    /// ...).
    kTraining,
    /// Has the results' gradients in the place of the data and the states, and then what kTraining
    /// adds. Returns the gradients of the gates and of the first states, and then of a GRU's hidden
    /// matmul or of a projection's result.
    kGradient,
  };
  enum Operand : std::size_t { kData, kParameters, kStates };

  Cell cell = Cell::kPlain;
  std::int64_t inputs = 0;
  std::int64_t width = 0;
  /// The width to which an LSTM projects its output, or 0.
  std::int64_t projection = 0;
  int directions = 1;
  /// For a single direction; of two, the second is.
  bool is_reversed = false;
  Opcode gate = Opcode::kSigmoid;
  /// Of the new state; a plain cell has only this one.
  Opcode candidate = Opcode::kTanh;
  /// Of an LSTM's cell on its way to the output.
  Opcode output = Opcode::kTanh;
  /// Limits the magnitude of what `gate` and `candidate` get.
  std::optional<double> gate_limit{};
  /// Limit an LSTM's cell. With `clips_nan`, NaN becomes the lower limit.
  std::optional<double> cell_min{};
  std::optional<double> cell_max{};
  bool clips_nan = false;
  /// Whether a GRU's reset gate scales the matmul of the hidden state, or that state before it.
  bool resets_after_matmul = true;
  /// For an LSTM's input, forget and output gates.
  bool has_peepholes = false;
  bool has_lengths = false;
  bool allows_tf32 = false;
  Role role = Role::kForward;

  std::int64_t gate_width() const { return static_cast<int>(cell) * width; }
  std::int64_t outputs() const { return projection > 0 ? projection : width; }
  int state_count() const { return cell == Cell::kLstm ? 2 : 1; }
  bool runs_backwards(int direction) const { return is_reversed || direction == 1; }
  /// Whether its gates are the usual ones, which are all that kernels know.
  bool is_ordinary() const {
    const bool is_relu = cell == Cell::kPlain && candidate == Opcode::kRelu;
    return gate == Opcode::kSigmoid && (candidate == Opcode::kTanh || is_relu) &&
           output == Opcode::kTanh && !gate_limit && !has_peepholes;
  }

  bool operator==(const Recurrent&) const = default;
};

/// What attention does to its scores between its two matmuls.
struct ScoreStep {
  enum class Kind {
    /// Multiplies by the number.
    kScale,
    // Each of these three takes the next input, of the scores' shape.
    kMultiply,
    kAdd,
    /// Puts the number where a bool is `fills_where`.
    kFill,
    // A causal mask: these add or put the number where a key's position is past the query's plus
    // Attention::offset.
    kAddToLater,
    kFillLater,
    kSoftmax,
  };
  Kind kind = Kind::kScale;
  double number = 0;
  bool fills_where = true;

  bool has_input() const { return kind >= Kind::kMultiply && kind <= Kind::kFill; }
};

/// From queries (..., m, k), keys (..., n, k) and values (..., n, v): the scores, put through the
/// steps, times the values. The second result is each row's largest score and sum of exponentials.
/// Grouped heads are keys and values that broadcast, and dropout is steps after the softmax. A pass
/// makes it, and it has a decomposition.
struct Attention {
  enum Operand : int { kQuery, kKey, kValue, kFirstStep };

  /// The first is a kScale, and one is the softmax. Those after it are linear.
  std::vector<ScoreStep> steps;
  Dim offset{};
  /// Then it also takes both results and the first one's gradient, and returns the gradients of the
  /// queries, the keys and the values.
  bool is_gradient = false;
};

/// The unscaled discrete Fourier transform of (rows, length, 2), whose last axis has real and
/// imaginary parts. With `is_real`, the signal is real and has no such axis, and there is a
/// decomposition.
struct Fft {
  bool is_inverse = false;
  bool is_real = true;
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
/// Without a decomposition it has no gradient, so wrap it in a CustomGradient or stop the gradients
/// of its inputs. It learns sizes from its arrays: a Shape that it captures may be symbolic, and
/// then throws.
struct Host {
  /// With its parameters: equal only for functions that compute the same.
  std::string name;
  std::vector<Type> results;
  HostFunction function;
  /// If set, the same results from other primitives, for GPUs, exports and gradients. The function
  /// is then only the CPU's faster way, and must write every element: they don't start as zeros.
  std::function<Values(const Values& inputs)> decomposition{};
};

/// Runs a body `count` times. The inputs are the states, the sequences, and what else the body
/// reads. The body takes the same, with one item of each sequence, and returns the next states and
/// then its rows. The results are the last states, and the rows stacked. ir/loop.h builds one.
struct Loop {
  /// Which bool of rank 0 decides whether a step runs: the first state or the first item. A step
  /// that doesn't leaves the states as they are, and its rows are zeros.
  enum class Gate { kNone, kState, kItem };

  std::shared_ptr<const Graph> body;
  int states = 0;
  int sequences = 0;
  Dim count;
  bool is_reversed = false;
  Gate gate = Gate::kNone;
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
    std::variant<Input, Constant, Size, Iota, RandomBits, Map, Cast, StopGradient, CustomGradient,
                 Broadcast, Reshape, Transpose, Slice, SliceUpdate, Concat, Gather, ScatterAdd,
                 ScatterSet, Reduce, ArgReduce, Scan, Sort, MatMul, Conv, LowPrecisionConv, Pool,
                 Unpool, WindowNorm, Resample, Softmax, Normalize, Recurrent, Attention, Fft, Host,
                 Loop, Fused>;

/// The types of a primitive's results; throws if the inputs don't suit it.
std::vector<Type> result_types(const Primitive& primitive, const Values& inputs);

/// Whether a dimension among its parameters is.
bool is_symbolic(const Primitive& primitive);
/// With numbers for its symbolic dimensions. A Loop's body keeps its own.
Primitive with_sizes(Primitive primitive, const Sizes& sizes);

/// Text that is the same for two primitives only if they compute the same. It pins nothing.
std::string describe(const Primitive& primitive);
std::string describe(const Type& type);

}  // namespace emmex::ir
