#pragma once

// A form is the TorchScript expression for one of MXNet's operators. It serves inputs of any shape.

#include <functional>
#include <map>

#include "base/error.h"
#include "graph/node.h"

namespace emmex::torchscript {

/// One node that is being written.
struct Site {
  const graph::Node& node;
  /// The expressions for its inputs; a label's is empty.
  std::vector<std::string> in;
  /// The first input's, or without inputs the result's.
  DType dtype;
  /// Whether its result is nothing but the first state of recurrent layers.
  bool is_state = false;

  template <class Options>
  const Options& options() const {
    expect(*node.call.op->options_type == typeid(Options), "a form reads its operator's options");
    return *static_cast<const Options*>(node.call.options.get());
  }
  /// A literal that computes like the number in `dtype`.
  std::string number(double value) const;
  /// Throws unless the condition holds; `what` is the option that has no form.
  static void require(bool condition, std::string_view what);
};

/// The expression returns a tensor, or a list or a tuple for an operator with several outputs.
using Form = std::function<std::string(const Site&)>;
using Forms = std::map<std::string, Form, std::less<>>;

std::string list_literal(const std::vector<std::string>& items);
std::string list_literal(const Shape& numbers);
std::string bool_literal(bool flag);
std::string float_literal(double number);

void add_formula_forms(Forms& forms);
void add_layout_forms(Forms& forms);
void add_layer_forms(Forms& forms);

}  // namespace emmex::torchscript
