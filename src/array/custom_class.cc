// The public CustomOperator in terms of custom::Property and custom::Operator.

#include <algorithm>

#include "array/custom.h"
#include "base/error.h"
#include "emmex/custom.h"
#include "emmex/symbol.h"

namespace emmex {
namespace {

using Arrays = CustomOperator::Arrays;

void copy_results(const Arrays& results, const Arrays& targets, const char* what) {
  if (results.size() != targets.size())
    fail("{} must give {} arrays, but gave {}", what, targets.size(), results.size());
  for (std::size_t i = 0; i < results.size(); ++i) {
    if (results[i].is_none()) continue;
    if (results[i].shape() != targets[i].shape())
      fail("array {} of {} must be {}, but is {}", i, what, targets[i].shape(), results[i].shape());
    results[i].copy_to(targets[i]);
  }
}

class ClassOperator : public custom::Operator {
 public:
  explicit ClassOperator(std::shared_ptr<const CustomOperator> op) : op_(std::move(op)) {}

  void forward(const custom::Arrays& arrays, bool /*training*/) override {
    copy_results(op_->forward(arrays.inputs), arrays.outputs, "forward");
  }
  void backward(const custom::Arrays& arrays, const Arrays& arriving, const Arrays& leaving,
                const std::vector<bool>& /*wanted*/, bool /*training*/) override {
    copy_results(op_->backward(arrays.inputs, arrays.outputs, arriving), leaving, "backward");
  }

 private:
  std::shared_ptr<const CustomOperator> op_;
};

class ClassProperty : public custom::Property {
 public:
  explicit ClassProperty(std::shared_ptr<const CustomOperator> op) : op_(std::move(op)) {
    input_names = op_->inputs();
    output_names = op_->outputs();
  }

  void infer_shapes(std::vector<Shape>& shapes) const override {
    if (!input_names.empty() && !shapes[0].is_known()) return;
    shapes.resize(input_names.size());
    const std::vector<Shape> outputs = op_->infer_shapes(shapes);
    if (shapes.size() != input_names.size() || outputs.size() != output_names.size())
      fail("infer_shapes must leave {} inputs and give {} outputs", input_names.size(),
           output_names.size());
    shapes.insert(shapes.end(), outputs.begin(), outputs.end());
  }

  void infer_types(std::vector<DType>& types) const override {
    const DType first = input_names.empty() ? DType::kFloat32 : types[0];
    std::ranges::replace(types, DType::kUnknown, first);
    std::fill(types.begin() + std::ssize(input_names), types.end(), first);
  }

  std::unique_ptr<custom::Operator> create(Context /*context*/,
                                           const Arrays& /*inputs*/) const override {
    return std::make_unique<ClassOperator>(op_);
  }

 private:
  std::shared_ptr<const CustomOperator> op_;
};

}  // namespace

std::vector<Shape> CustomOperator::infer_shapes(std::vector<Shape>& inputs) const {
  if (inputs.empty()) fail("an operator without inputs must define infer_shapes");
  std::ranges::replace(inputs, Shape::unknown(), Shape(inputs[0]));
  std::vector<Shape> shapes(outputs().size(), inputs[0]);
  return shapes;
}

Arrays CustomOperator::backward(const Arrays& /*inputs*/, const Arrays& /*outputs*/,
                                const Arrays& /*gradients*/) const {
  fail(ErrorKind::kNotImplemented, "this custom operator defines no backward pass");
}

void register_operator(const std::string& op_type, CustomFactory factory) {
  custom::register_type(op_type, [factory = std::move(factory)](const Attrs& parameters) {
    return std::make_unique<ClassProperty>(factory(parameters));
  });
}

Arrays op::custom(const std::string& op_type, const Arrays& inputs, Attrs parameters) {
  parameters["op_type"] = op_type;
  return invoke("Custom", inputs, parameters);
}

std::vector<Symbol> op::custom(const std::string& op_type, const std::vector<Symbol>& inputs,
                               Attrs parameters) {
  parameters["op_type"] = op_type;
  return compose("Custom", inputs, parameters).split();
}

}  // namespace emmex
