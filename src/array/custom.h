#pragma once

// The operator "Custom", whose work is done by code that the user registers under an `op_type`.

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "emmex/attrs.h"
#include "emmex/ndarray.h"
#include "emmex/sparse.h"

namespace emmex::ops {
struct Call;
}

namespace emmex::custom {

struct Arrays {
  std::vector<NDArray> inputs;
  std::vector<NDArray> outputs;
  std::vector<NDArray> states;
};

/// One instance, for inputs of certain shapes. It writes into the arrays that it is given.
class Operator {
 public:
  virtual ~Operator() = default;
  virtual void forward(const Arrays& arrays, bool training) = 0;
  /// Only the wanted gradients of the inputs need be written.
  virtual void backward(const Arrays& arrays, const std::vector<NDArray>& arriving,
                        const std::vector<NDArray>& leaving, const std::vector<bool>& wanted,
                        bool training) = 0;
};

/// What an `op_type` is for certain parameters.
class Property {
 public:
  virtual ~Property() = default;

  // These fill in a list of the inputs, then the outputs, then the states.
  virtual void infer_shapes(std::vector<Shape>& shapes) const = 0;
  virtual void infer_types(std::vector<DType>& types) const = 0;
  virtual void infer_storages(std::vector<Storage>& /*storages*/) const {}
  /// For each input's gradient. It is asked only if an input is sparse.
  virtual std::vector<Storage> gradient_storages(const Arrays& arrays) const {
    return std::vector(arrays.inputs.size(), Storage::kDense);
  }
  /// `inputs` has the states at its end.
  virtual std::unique_ptr<Operator> create(Context context,
                                           const std::vector<NDArray>& inputs) const = 0;

  std::vector<std::string> input_names;
  std::vector<std::string> output_names;
  std::vector<std::string> state_names;
};

using Factory = std::function<std::unique_ptr<Property>(const Attrs& parameters)>;

/// Replaces any earlier factory for that type.
void register_type(const std::string& op_type, Factory factory);

bool is_registered(const std::string& op_type);

bool is_custom(const ops::Call& call);
std::vector<Storage> output_storages(const ops::Call& call, std::vector<Storage> inputs);

}  // namespace emmex::custom
