#pragma once

// An operator of your own, which computes with whole arrays.

#include <concepts>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "emmex/error.h"
#include "emmex/function.h"
#include "emmex/ndarray.h"

namespace emmex {

/// Only forward() is required. By default there is one input and one output of the same shape.
class CustomOperator {
 public:
  using Arrays = std::vector<NDArray>;

  virtual ~CustomOperator() = default;

  virtual std::vector<std::string> inputs() const { return {"data"}; }
  virtual std::vector<std::string> outputs() const { return {"output"}; }
  /// Returns the outputs' shapes, and may complete the inputs'. The first input's is known.
  virtual std::vector<Shape> infer_shapes(std::vector<Shape>& inputs) const;

  /// The outputs have the first input's dtype. autograd::is_training returns the mode.
  virtual Arrays forward(const Arrays& inputs) const = 0;
  /// From the outputs' gradients, one for each input; a handle to no array stands for zeros.
  virtual Arrays backward(const Arrays& inputs, const Arrays& outputs,
                          const Arrays& gradients) const;
};

using CustomFactory = std::function<std::shared_ptr<const CustomOperator>(const Attrs& parameters)>;

/// Defines an `op_type` of the operator Custom, for calls and for saved graphs.
void register_operator(const std::string& op_type, CustomFactory factory);

/// Registers a class whose constructor takes the parameters, or that has none.
template <std::derived_from<CustomOperator> Operator>
void register_operator(const std::string& op_type) {
  register_operator(op_type, [](const Attrs& parameters) {
    if constexpr (std::constructible_from<Operator, const Attrs&>) {
      return std::make_shared<const Operator>(parameters);
    } else {
      if (!parameters.empty())
        throw Error("there is no parameter '" + parameters.begin()->first + "'");
      return std::make_shared<const Operator>();
    }
  });
}

namespace op {

/// Calls a registered operator, and returns all its outputs.
std::vector<NDArray> custom(const std::string& op_type, const std::vector<NDArray>& inputs,
                            Attrs parameters = {});
std::vector<Symbol> custom(const std::string& op_type, const std::vector<Symbol>& inputs,
                           Attrs parameters = {});

}  // namespace op
}  // namespace emmex
