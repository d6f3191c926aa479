// Operators that insert or overwrite elements, and the differences of neighbours.

#include <algorithm>

#include "emmex/ops/numpy_editing.h"
#include "ops/limits.h"
#include "ops/registry.h"

namespace emmex::ops {
namespace {

namespace np = op::np;
using np::FlatDiff;
using np::Insert;

// From the options and the axis's size, int64 positions of rank 0 or 1.
using Places = Value (*)(const Insert&, const Inputs&, std::int64_t dimension);

Value one_place(const Insert& p, const Inputs& in, std::int64_t /*dimension*/) {
  if (!p.int_ind) fail("int_ind must not be None");
  return constant(in.graph(), {DType::kInt64, {}}, static_cast<double>(*p.int_ind));
}

Value sliced_places(const Insert& p, const Inputs& in, std::int64_t dimension) {
  const auto [begin, step, count] = python_range(dimension, p.start, p.stop, p.step);
  return iota(in.graph(), count) * static_cast<double>(step) + begin;
}

Value given_places(const Insert& /*p*/, const Inputs& in, std::int64_t /*dimension*/) {
  if (in.values().back().rank() > 1)
    fail("obj is {}, but must have at most one axis", in.values().back().shape());
  return cast(in.values().back(), DType::kInt64);
}

Value with_rank(Value x, int rank) {
  while (x.rank() > rank && x.shape()[0] == 1) x = reshape(x, x.shape().without(0));
  if (x.rank() > rank) fail("values {} have more than {} axes", x.shape(), rank);
  return reshape(x, Shape::filled(rank - x.rank(), 1).followed_by(x.shape()));
}

// A stable sort puts each new slice in front of the old one whose position it names.
template <Places kPlaces>
Value lower_insert(const Insert& p, Inputs& in) {
  const Value x = p.axis ? in[0] : flat(in[0]);
  const int axis = checked_axis(p.axis.value_or(0), x.shape());
  const auto dimension = static_cast<double>(x.shape()[axis]);
  const Value given = kPlaces(p, in, x.shape()[axis]);
  const Value places = provided(abs(given) <= dimension, where(given < 0, given + dimension, given),
                                text("an index is out of range for an axis of size {}", dimension),
                                ErrorKind::kIndex);
  Value values = with_rank(p.val ? in.scalars(x.dtype())[0] : cast(in[1], x.dtype()), x.rank());
  if (places.rank() == 0) values = move_axis(values, 0, axis);
  const std::int64_t count =
      places.shape().size() == 1 ? values.shape()[axis] : places.shape().size();
  const Value keys =
      concatenate({broadcast_to(places, {count}), iota(in.graph(), x.shape()[axis])}, 0);
  return take(concatenate({broadcast_to(values, x.shape().with(axis, count)), x}, axis),
              sort_order(keys, 0), axis);
}

// The values broadcast to the data with the mask's axes replaced by one for the chosen elements.
Value assigned(const Inputs& in, std::int64_t start_axis, Value given) {
  const Shape& shape = in[0].shape();
  const int first = static_cast<int>(std::min<std::int64_t>(start_axis, shape.rank() + 1));
  const int last = first + in[1].rank();
  if (last > shape.rank() || shape.axes(first, last) != in[1].shape())
    fail("mask {} doesn't match data {} from axis {} on", in[1].shape(), shape, start_axis);
  const Shape merged = shape.axes(0, first)
                           .followed_by({in[1].shape().size()})
                           .followed_by(shape.axes(last, shape.rank()));
  const Value is_chosen = not_equal(flat(in[1]), 0);
  Value values = with_rank(cast(given, in[0].dtype()), merged.rank());
  if (const std::int64_t count = values.shape()[first]; count != 1) {
    const Value flags = cast(is_chosen, DType::kInt64);
    const Value ranks =
        provided(ir::equal(total(flags), static_cast<double>(count)), running_sum(flags, 0) - 1,
                 text("the mask must choose as many elements as there are values, {}", count),
                 ErrorKind::kValue);
    values =
        take(count > 0 ? values
                       : constant(in.graph(), {values.dtype(), values.shape().with(first, 1)}, 0),
             ranks, first);
  }
  return reshape(where(along_axis(is_chosen, first, merged.rank()), broadcast_to(values, merged),
                       reshape(in[0], merged)),
                 shape);
}

Value differences(Value x, int axis) {
  const std::int64_t dimension = x.shape()[axis];
  if (dimension == 0) return x;
  const Value later = slice_axis(x, axis, 1, dimension);
  const Value earlier = slice_axis(x, axis, 0, dimension - 1);
  return x.dtype() == DType::kBool ? not_equal(later, earlier) : later - earlier;
}

Value lower_diff(const np::Diff& p, Inputs& in) {
  Value x = in[0];
  const int axis = checked_axis(p.axis, x.shape());
  if (p.n >= x.shape()[axis]) return slice_axis(x, axis, 0, 0);
  check_unrolled(p.n, "differences");
  for (std::int64_t round = 0; round < p.n; ++round) x = differences(x, axis);
  return x;
}

Value lower_flat_diff(const FlatDiff& p, Inputs& in) {
  Values parts;
  const auto add_end = [&](bool is_array, std::optional<double> number, int input) {
    if (is_array || number)
      parts.push_back(is_array ? flat(in[input])
                               : constant(in.graph(), {in[0].dtype(), {1}}, *number));
  };
  add_end(p.to_begin_arr_given, p.to_begin_scalar, 1);
  parts.push_back(differences(flat(in[0]), 0));
  add_end(p.to_end_arr_given, p.to_end_scalar, in.size() - 1);
  return concatenate(parts, 0);
}

void add_insert(Registry& ops, op::Function<Insert> name, std::string_view place,
                Value (*lower)(const Insert&, Inputs&)) {
  std::vector<InputRule> inputs = {"arr", when(+[](const Insert& p) { return !p.val; }, "values")};
  if (name.op() == np::insert_tensor.op()) inputs.emplace_back("obj");
  ops.add(name,
          {.doc = text("Inserts values in front of {}.", place),
           .inputs = inputs,
           .params =
               {param(&Insert::val, "val", "One number, in place of the input values.").at_launch(),
                param(&Insert::start, "start", "The slice's start."),
                param(&Insert::stop, "stop", "Its end."), param(&Insert::step, "step", "Its step."),
                param(&Insert::int_ind, "int_ind", "The one position."),
                param(&Insert::axis, "axis", "The axis; by default that of the flattened array.")},
           .types = type_of_data,
           .lower = lower});
}

}  // namespace

void add_numpy_editing_ops(Registry& ops) {
  constexpr std::string_view kAxisDoc = "The data's axis that the mask's first stands for.";
  add_insert(ops, np::insert_scalar, "one position", lower_insert<one_place>);
  add_insert(ops, np::insert_slice, "each position of a slice", lower_insert<sliced_places>);
  add_insert(ops, np::insert_tensor, "each position in obj", lower_insert<given_places>);
  ops.add(np::boolean_mask_assign_scalar,
          {.doc = "The data, with one number wherever the mask is not zero.",
           .inputs = {"data", "mask"},
           .params = {required(&np::MaskedNumber::value, "value", "The number.").at_launch(),
                      param(&np::MaskedNumber::start_axis, "start_axis", kAxisDoc).at_least(0)},
           .infer = shape_of_data,
           .types = type_of_data,
           .lower = [](const np::MaskedNumber& p, Inputs& in) {
             return assigned(in, p.start_axis, in.scalars(in[0].dtype())[0]);
           }});
  ops.add(np::boolean_mask_assign_tensor,
          {.doc = "The data, with the values in turn wherever the mask is not zero.",
           .inputs = {"data", "mask", "value"},
           .params = {param(&np::MaskedValues::start_axis, "start_axis", kAxisDoc).at_least(0)},
           .infer = shape_of_data,
           .types = type_of_data,
           .lower = [](const np::MaskedValues& p, Inputs& in) {
             return assigned(in, p.start_axis, in[2]);
           }});
  ops.add(np::diff, {.doc = "Each element minus the one before it along an axis.",
                     .inputs = {"a"},
                     .params = {param(&np::Diff::n, "n", "How many times.").at_least(0),
                                param(&np::Diff::axis, "axis", "The axis.")},
                     .lower = lower_diff});
  ops.add(
      np::ediff1d,
      {.doc = "The differences of the flattened array, between other elements.",
       .inputs = {"input1",
                  when(
                      +[](const FlatDiff& p) { return p.to_begin_arr_given || p.to_end_arr_given; },
                      "input2"),
                  when(
                      +[](const FlatDiff& p) { return p.to_begin_arr_given && p.to_end_arr_given; },
                      "input3")},
       .params = {param(&FlatDiff::to_begin_arr_given, "to_begin_arr_given",
                        "Take an input to put first."),
                  param(&FlatDiff::to_end_arr_given, "to_end_arr_given",
                        "Take an input to put last."),
                  param(&FlatDiff::to_begin_scalar, "to_begin_scalar", "A number to put first."),
                  param(&FlatDiff::to_end_scalar, "to_end_scalar", "A number to put last.")},
       .lower = lower_flat_diff});
}

}  // namespace emmex::ops
