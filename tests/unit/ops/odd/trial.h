#pragma once

// One call of an operator, as a description that can be changed, printed and tried.

#include <string>
#include <vector>

#include "ops/operator.h"

namespace emmex::odd {

/// What an input's elements are.
enum class Filling {
  // Plausible ones.
  kFractions,
  kZeros,
  kOnes,
  kBits,
  kRising,
  /// Matrices whose diagonals outweigh the rest.
  kDominant,
  // Odd ones.
  kSigned,
  kStray,
  kNaN,
  kInfinite,
  kExtreme,
  kMixed,
  /// The bytes of a PNG file, as far as they fit.
  kImage,
};

struct Operand {
  Shape shape = Shape::unknown();
  DType dtype = DType::kUnknown;
  Filling filling = Filling::kFractions;
  Storage storage = Storage::kDense;
};

struct Trial {
  const ops::Operator* op = nullptr;
  Attrs attrs{};
  std::vector<Operand> inputs{};
  std::vector<Symbol> subgraphs{};
  bool numpy_shapes = false;
  bool training = false;
  /// How often it is differentiated.
  int order = 0;
  /// Whether it is called once more, with its first input for its first output. Without
  /// inputs, it writes to a matrix at once.
  bool overwrites = false;
  /// For the elements.
  std::uint64_t seed = 0;
};

std::string to_string(const Trial& trial);
/// A small image as a PNG file.
std::string_view image_file();

// Each of these throws what the library throws.

ops::Call call_of(const Trial& trial);
/// Checks the call by its rules and its lowering. Gives false if a run could be right to take long
/// or to fill the memory: if some value is large, yet none is sure to be refused.
bool is_quick(const Trial& trial);
/// Runs it on arrays and reads the results, and then the gradients. Sets `has_result` in between.
void run_eagerly(const Trial& trial, bool& has_result);
/// Infers shapes and dtypes through a Symbol, of whose first output `output` is known. Gives the
/// outputs' shapes.
std::vector<Shape> infer_symbolically(const Trial& trial, const Shape& output);

}  // namespace emmex::odd
