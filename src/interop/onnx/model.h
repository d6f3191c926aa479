#pragma once

// The parts of ONNX's schema that Emmex reads and writes.

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/file.h"
#include "emmex/ndarray.h"
#include "emmex/symbol.h"

namespace emmex::onnx {

struct Graph;

using Names = std::vector<std::string>;
using Integers = std::vector<std::int64_t>;

struct Attribute {
  /// The numbers are ONNX's.
  enum class Kind { kOther, kReal, kInteger, kText, kTensor, kGraph, kReals, kIntegers, kTexts };

  Attribute() = default;
  Attribute(std::integral auto value)
      : kind(Kind::kInteger), integers{static_cast<std::int64_t>(value)} {}
  Attribute(double value) : kind(Kind::kReal), reals{value} {}
  Attribute(const char* value) : kind(Kind::kText), texts{value} {}
  Attribute(const Shape& items) : kind(Kind::kIntegers), integers(items.begin(), items.end()) {}
  Attribute(Names items) : kind(Kind::kTexts), texts(std::move(items)) {}
  Attribute(std::shared_ptr<const Graph> body) : kind(Kind::kGraph), graph(std::move(body)) {}

  Kind kind = Kind::kOther;
  // A single value is a list of one.
  Integers integers;
  std::vector<double> reals;
  Names texts;
  NDArray tensor;
  std::shared_ptr<const Graph> graph;
  /// In a function's body, the caller's attribute that stands in its place.
  std::string reference;
};

using Attributes = ByName<Attribute>;

struct Node {
  /// With its domain and a dot in front, unless that is the default one.
  std::string op;
  /// An empty name leaves an optional input or output out.
  Names inputs{};
  Names outputs{};
  Attributes attributes{};
  std::string name{};
};

/// An input or output of a graph.
struct Port {
  std::string name;
  DType dtype = DType::kUnknown;
  Shape shape = Shape::unknown();
  /// One for each axis, or none; empty for an axis without a name.
  Names axis_names{};
};

struct Initializer {
  std::string name;
  NDArray array;
};

/// Also a function, whose attributes then have defaults.
struct Graph {
  std::vector<Node> nodes{};
  std::vector<Initializer> initializers{};
  /// Without those that have an initializer.
  std::vector<Port> inputs{};
  std::vector<Port> outputs{};
  Attributes defaults{};
};

struct Model {
  /// Of the default domain.
  std::int64_t opset = 0;
  Graph graph{};
  /// By the `op` of the nodes that call them.
  ByName<Graph> functions{};
};

/// Tensors that are stored apart are read from `folder`, and refused if there is none.
Model read_model(ByteView bytes, const std::optional<Path>& folder);
Bytes write_model(const Model& model);
/// A model without functions, in ONNX's textual syntax. Large tensors are left out.
std::string to_text(const Model& model);

/// ONNX's number for a dtype.
int code_of(DType dtype);
/// Throws for a type that arrays can't have.
DType dtype_of_code(std::int64_t code);

}  // namespace emmex::onnx
