#pragma once

// Shape and dtype inference for one operator, any of whose inputs and outputs may be unknown.

#include <string_view>
#include <vector>

#include "ops/operator.h"

namespace emmex::ops {

/// Inputs and outputs are ports, by name or by number; the inputs come first.
template <class T>
class Ports {
 public:
  Ports(const Call& call, std::vector<T> inputs, std::vector<T> outputs)
      : call_(call), input_count_(static_cast<int>(inputs.size())), values_(std::move(inputs)) {
    values_.insert(values_.end(), outputs.begin(), outputs.end());
  }

  const Call& call() const { return call_; }
  int input_count() const { return input_count_; }
  int port_count() const { return static_cast<int>(values_.size()); }
  int output(int index = 0) const { return input_count_ + index; }

  T operator[](int port) const { return values_[port]; }
  T operator[](std::string_view name) const { return values_[port_named(name)]; }

  int port_named(std::string_view name) const;
  std::string name_of(int port) const;

 protected:
  const Call& call_;
  int input_count_;
  std::vector<T> values_;
};

class Shapes : public Ports<Shape> {
 public:
  using Ports::Ports;

  /// Fills in what the port lacks, and throws on a conflict.
  void unify(int port, const Shape& shape);
  void unify(std::string_view name, const Shape& shape) { unify(port_named(name), shape); }
  /// Requires that rank of the port, and returns its shape.
  Shape with_rank(int port, int rank);
  /// Makes two ports equal.
  void equate(int a, int b);
  /// Makes two ports equal in one dimension, if both have a rank.
  void equate_axis(int a, int b, int axis);
};

class Types : public Ports<DType> {
 public:
  using Ports::Ports;

  void unify(int port, DType dtype);
  /// Makes the ports equal.
  void equate(const std::vector<int>& ports);
};

/// What both shapes say together, or none if they conflict.
std::optional<Shape> merged(const Shape& a, const Shape& b);

// Rules that many operators share.

void same_shapes(Shapes& s);
/// The output has the first input's shape.
void shape_of_data(Shapes& s);
/// Two inputs broadcast to the output.
void broadcast_inputs(Shapes& s);
void same_types(Types& t);
/// All have one dtype but the second input, which holds indices or labels.
void free_second_type(Types& t);
/// All have one floating-point dtype.
void floating_types(Types& t);
/// Floating-point data, and labels of any dtype; by default, the data's.
void label_types(Types& t);
/// Throws if the port's dtype is known and no floating-point type.
void check_floating(const Types& t, int port);

/// The outputs have the first input's dtype, and the other inputs any.
void type_of_data(Types& t);
/// The output has the dtype that the options name, whatever the inputs'.
template <class Options>
void requested_type(const Options& p, Types& t) {
  t.unify(t.output(), p.dtype);
}
/// The output always has that dtype.
template <DType kDType>
void fixed_type(Types& t) {
  t.unify(t.output(), kDType);
}

/// The output has the dtype that the options name, or else the first input's.
template <class Options>
void requested_or_data_type(const Options& p, Types& t) {
  if (p.dtype) return t.unify(t.output(), *p.dtype);
  t.equate({0, t.output()});
}
/// The outputs have the first input's dtype if that is floating-point, else float32.
void floating_result(Types& t);
/// The outputs have the dtype that promoted() returns for all inputs.
void promoted_type(Types& t);

/// The dtype of arithmetic on both in `mx.np`: any floating-point type wins over any integer.
DType promoted(DType a, DType b);
/// The dtype itself if it is floating-point or unknown, else the default one, usually float32.
DType as_floating(DType dtype);
/// Whether it is NaN, or finite and not whole. A front end may send 2 as 2.0, so in `mx.np` only a
/// scalar's value decides promotion; Param::append_key puts this answer in the Plan's key.
bool is_fraction(double number);
/// The dtype of a result from the array at that port and a fractional scalar. Throws if the result
/// must go into an array of integers.
DType with_fraction(const Types& t, int port);

/// Infers the outputs' shapes by lowering the operator, if all inputs' are known.
void shapes_by_lowering(Shapes& s);

/// Applies the operator's rule, or else lowers it if all its inputs' shapes are known.
void infer(Shapes& shapes);

// For rules and lowerings alike.

/// The axis counted from 0; throws if the shape lacks it.
int checked_axis(std::int64_t axis, const Shape& shape);
/// The axes counted from 0; throws if the shape lacks one, or one comes twice.
ir::Axes distinct_axes(const Shape& axes, const Shape& shape);
/// Throws unless the value has that many axes.
void check_rank(ir::Value x, int rank, std::string_view name);
/// (1,) in place of a scalar's shape, which MXNet's legacy operators never return.
Shape at_least_vector(const Shape& shape);
struct Range {
  Dim begin;
  std::int64_t step;
  Dim count;
};
/// The positions that a slice in Python's notation takes of an axis.
Range python_range(const Dim& dimension, const std::optional<Dim>& begin,
                   const std::optional<Dim>& end, std::optional<std::int64_t> step);
Shape reversed(const Shape& shape);
/// Fills in the unknown dimension, if there is just one, so that the shape has `size` elements.
Shape completed(const Shape& shape, const Dim& size);
/// (batch, everything else), with unknown dimensions where they follow from unknown ones.
Shape flattened(const Shape& shape);

}  // namespace emmex::ops
