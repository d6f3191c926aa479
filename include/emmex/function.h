#pragma once

// Calling operators, by name or as typed C++ functions.

#include <concepts>
#include <memory>
#include <string>
#include <string_view>
#include <typeinfo>
#include <utility>
#include <vector>

#include "emmex/attrs.h"
#include "emmex/ndarray.h"

namespace emmex {

class Symbol;

/// An NDArray, with which operators run now, or a Symbol, with which they build a graph.
template <class T>
concept Tensor = std::same_as<T, NDArray> || std::same_as<T, Symbol>;

/// Calls an operator by MXNet's name, with parameters as text. `outputs`, if any, are overwritten.
std::vector<NDArray> invoke(std::string_view op, const std::vector<NDArray>& inputs,
                            const Attrs& attrs = {}, const std::vector<NDArray>& outputs = {});
/// Adds a node by MXNet's operator name. Inputs left off the end become variables `NAME_INPUT`.
Symbol compose(std::string_view op, const std::vector<Symbol>& inputs, const Attrs& attrs = {},
               std::string name = {});

namespace op {

/// An operator's name and options, with the options' type erased.
struct Request {
  std::string_view op;
  std::string_view node_name;
  const std::type_info* options_type;
  std::shared_ptr<const void> options;
};

std::vector<NDArray> submit(const Request& request, const std::vector<NDArray>& inputs);
std::vector<NDArray> submit(const Request& request, const std::vector<NDArray>& inputs,
                            const std::vector<NDArray>& outputs);
std::vector<Symbol> submit(const Request& request, const std::vector<Symbol>& inputs);

/// The options of an operator that has none.
struct NoOptions {};

/// An operator as a C++ function of tensors and options, which returns its first output.
template <class Options = NoOptions>
class Function {
 public:
  constexpr explicit Function(std::string_view op) : op_(op) {}

  /// MXNet's name for the operator.
  constexpr std::string_view op() const { return op_; }

  /// The same function, with a name for the Symbol that it makes; call it in the same expression.
  constexpr Function named(std::string_view node_name) const {
    Function function = *this;
    function.node_name_ = node_name;
    return function;
  }

  /// Takes any number of inputs and returns all outputs.
  template <Tensor T>
  std::vector<T> all(const std::vector<T>& inputs, Options options = {}) const {
    return submit(request(std::move(options)), inputs);
  }
  /// Overwrites `output`, which may be one of the inputs.
  template <std::same_as<NDArray> T>
  void into(const T& output, const std::vector<T>& inputs, Options options = {}) const {
    submit(request(std::move(options)), inputs, std::vector<T>{output});
  }

  template <Tensor T>
  T operator()(const std::vector<T>& inputs, Options options = {}) const {
    return all(inputs, std::move(options)).front();
  }
  template <Tensor T>
  T operator()(const T& a, Options options = {}) const {
    return all<T>({a}, std::move(options)).front();
  }
  // The last input has a deduced type of its own, so that braces can only mean the options.
  template <Tensor T, std::same_as<T> B>
  T operator()(const T& a, const B& b, Options options = {}) const {
    return all<T>({a, b}, std::move(options)).front();
  }
  template <Tensor T, std::same_as<T> C>
  T operator()(const T& a, const T& b, const C& c, Options options = {}) const {
    return all<T>({a, b, c}, std::move(options)).front();
  }
  template <Tensor T, std::same_as<T> D>
  T operator()(const T& a, const T& b, const T& c, const D& d, Options options = {}) const {
    return all<T>({a, b, c, d}, std::move(options)).front();
  }
  template <Tensor T, std::same_as<T> E>
  T operator()(const T& a, const T& b, const T& c, const T& d, const E& e,
               Options options = {}) const {
    return all<T>({a, b, c, d, e}, std::move(options)).front();
  }

 private:
  Request request(Options options) const {
    return {op_, node_name_, &typeid(Options), std::make_shared<const Options>(std::move(options))};
  }

  std::string_view op_;
  std::string_view node_name_;
};

}  // namespace op
}  // namespace emmex
