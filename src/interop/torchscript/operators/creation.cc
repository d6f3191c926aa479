// Operators that make, convert and fill tensors.

#include "emmex/ops/creation.h"

#include <cmath>

#include "base/nesting.h"
#include "emmex/ops/numpy_elementwise.h"
#include "emmex/ops/sampling.h"
#include "interop/torchscript/conversion.h"
#include "interop/torchscript/operators/containers.h"
#include "interop/torchscript/operators/dtypes.h"
#include "interop/torchscript/operators/operator.h"
#include "interop/torchscript/tensors/tensor.h"

namespace emmex::torchscript {
namespace {

constexpr std::string_view kOptions =
    "int? dtype=None, int? layout=None, Device? device=None, bool? pin_memory=None, int? "
    "memory_format=None";
constexpr int kOptionCount = 5;

void check_device(const IValue& device) {
  if (!device.is_none() && device_named(str(device)) != cpu())
    fail(ErrorKind::kNotImplemented, "scripts run on the CPU only, not on {}", str(device));
}

// The `dtype` among the tensor options, which are the last arguments.
DType chosen_dtype(In in, DType fallback) {
  const int first = in.size() - kOptionCount;
  if (in.flag(first + 1)) fail(ErrorKind::kNotImplemented, "only the strided layout is supported");
  if (in.has(first + 4) && in.integer(first + 4) > kPreserveFormat)
    fail(ErrorKind::kNotImplemented, "new tensors can't have a channels-last format");
  check_device(in.value(first + 2));
  return in.has(first) ? dtype_of_code(in.integer(first)) : fallback;
}

Proxy drawn(const Shape& shape, DType dtype, bool is_normal) {
  if (!is_floating(dtype)) fail(ErrorKind::kType, "these draws are floats, not {}", dtype);
  if (!shape.is_known() || shape.size() == 0) return filled(shape, 0.0, dtype);
  const auto draw = [&]<class Options>(op::Function<Options> function) {
    return apply(function, {}, {.shape = shape.rank() == 0 ? Shape{1} : shape, .dtype = dtype});
  };
  return reshape(is_normal ? draw(op::random_normal) : draw(op::random_uniform), shape);
}

Proxy progression(const IValue& start, const IValue& stop, const IValue& step, In in) {
  const bool is_whole = !start.is<double>() && !stop.is<double>() && !step.is<double>();
  const DType dtype = chosen_dtype(in, is_whole ? DType::kInt64 : DType::kFloat32);
  if (is_whole && step.dim() == 1 && (start.is<DimPointer>() || stop.is<DimPointer>())) {
    const Proxy x = positions(stop.dim() - start.dim());
    return cast(surely_equal(start.dim(), 0) ? x : x + number_like(x, start), dtype);
  }
  const double steps = std::ceil((stop.real() - start.real()) / step.real());
  if (!(steps >= 0 && steps < 0x1p62))
    fail("there is no range from {} to {} in steps of {}", str(start), str(stop), str(step));
  Proxy x =
      cast(positions(static_cast<std::int64_t>(steps)), is_whole ? DType::kInt64 : DType::kFloat64);
  if (step.real() != 1) x = x * number_like(x, step);
  return cast(start.real() != 0 ? x + number_like(x, start) : x, dtype);
}

Proxy evenly_spaced(In in) {
  if (in.integer(2) < 0) fail("steps must not be negative");
  const double step =
      (in.real(1) - in.real(0)) / static_cast<double>(std::max<std::int64_t>(in.integer(2) - 1, 1));
  return cast(cast(positions(in.integer(2)), DType::kFloat64) * step + in.real(0),
              chosen_dtype(in, DType::kFloat32));
}

Proxy identity_matrix(In in) {
  const Proxy rows = reshape(positions(in.dim(0)), {in.dim(0), 1});
  return cast(combine(op::np::equal, rows, positions(in.dim(in.has(1) ? 1 : 0))),
              chosen_dtype(in, DType::kFloat32));
}

void add_numbers(const IValue& data, const Shape& shape, int axis, IValues& numbers) {
  const Nesting nesting("a value is");
  if (axis == shape.rank() && data.is_number()) return numbers.push_back(data);
  if (axis == shape.rank() || data.items() == nullptr || std::ssize(*data.items()) != shape[axis])
    fail(ErrorKind::kValue, "a tensor needs numbers in lists of equal lengths");
  for (const IValue& item : *data.items()) add_numbers(item, shape, axis + 1, numbers);
}

Proxy from_numbers(In in) {
  check_device(in.value(2));
  if (in.flag(3)) fail(ErrorKind::kNotImplemented, "a script can't make a variable of autograd");
  Shape shape;
  for (const IValues* items = in.value(0).items(); items != nullptr && shape.rank() < 64;
       items = items->empty() ? nullptr : items->front().items())
    shape.push_back(std::ssize(*items));
  repeated_length(shape.size(), 1);
  IValues numbers;
  add_numbers(in.value(0), shape, 0, numbers);
  const DType dtype = in.has(1) ? dtype_of_code(in.integer(1)) : common_dtype(numbers);
  return numbers.size() == 1 ? filled(shape, numbers[0], dtype) : table(shape, numbers, dtype);
}

Proxy from_number(In in) {
  const IValue& number = in.value(0);
  Proxy x = filled({}, number, number.is<double>() ? DType::kFloat64 : dtype_of_number(number));
  if (number.is<double>()) x.slot().number = number.real();
  if (number.is<std::int64_t>()) x.slot().number = number.dim();
  if (number.is<bool>()) x.slot().number = number.integer() != 0;
  return x;
}

// `format` is an index of the arguments.
IValue converted(In in, DType dtype, bool copies, int format) {
  const bool keeps_layout = !in.has(format) || in.integer(format) == kPreserveFormat;
  if (dtype == in[0].dtype() && !copies) {
    if (keeps_layout) return in.value(0);
    return possible_view_of(in.tensor(0), in[0]);
  }
  Tensor result = fresh(cast(in[0], dtype));
  if (keeps_layout ? !has_ordered_axes(in.tensor(0)) : in.integer(format) != kContiguousFormat)
    result->strides.reset();
  return result;
}

IValue converted(In in, DType dtype) { return converted(in, dtype, false, in.size()); }

IValue overwritten(In in, Proxy source) {
  // Leading axes of size 1 may be dropped.
  while (source.rank() > in[0].rank() && source.shape().dim(0) == 1)
    source = reshape(source, source.shape().without(0));
  write(in.tensor(0), source);
  return in.value(0);
}

void add_filled(Table& table, std::string_view name, double number) {
  table.add_handler(text("{}(int... size, {})", name, kOptions), [number](In in) -> IValue {
    return filled(in.ints(0), number, chosen_dtype(in, DType::kFloat32));
  });
  table.add_handler(text("{}_like(Tensor self, {})", name, kOptions), [number](In in) -> IValue {
    return filled(in[0].shape(), number, chosen_dtype(in, in[0].dtype()));
  });
  table.add_handler(text("new_{}(Tensor self, int... size, {})", name, kOptions),
                    [number](In in) -> IValue {
                      return filled(in.ints(1), number, chosen_dtype(in, in[0].dtype()));
                    });
}

void add_sources(Table& table) {
  const auto add = [&](std::string_view front, Proxy (*handler)(In)) {
    table.add(text("{}, {})", front, kOptions), handler);
  };
  add_filled(table, "zeros", 0);
  add_filled(table, "empty", 0);
  add_filled(table, "ones", 1);
  add("full(int[] size, Scalar fill_value", [](In in) {
    const DType natural = in.is_older_than(5) ? DType::kFloat32 : dtype_of_number(in.value(1));
    return filled(in.ints(0), in.value(1), chosen_dtype(in, natural));
  });
  add("full_like(Tensor self, Scalar fill_value",
      [](In in) { return filled(in[0].shape(), in.value(1), chosen_dtype(in, in[0].dtype())); });
  add("new_full(Tensor self, int[] size, Scalar fill_value",
      [](In in) { return filled(in.ints(1), in.value(2), chosen_dtype(in, in[0].dtype())); });
  add("scalar_tensor(Scalar s",
      [](In in) { return filled({}, in.value(0), chosen_dtype(in, DType::kFloat32)); });
  add("arange(Scalar start, Scalar end, Scalar step=1",
      [](In in) { return progression(in.value(0), in.value(1), in.value(2), in); });
  add("arange(Scalar end",
      [](In in) { return progression(std::int64_t{0}, in.value(0), std::int64_t{1}, in); });
  add("linspace(float start, float end, int steps", evenly_spaced);
  add("eye(int n, int? m=None", identity_matrix);
  add("rand(int... size",
      [](In in) { return drawn(in.ints(0), chosen_dtype(in, DType::kFloat32), false); });
  add("randn(int... size",
      [](In in) { return drawn(in.ints(0), chosen_dtype(in, DType::kFloat32), true); });
  add("rand_like(Tensor self",
      [](In in) { return drawn(in[0].shape(), chosen_dtype(in, in[0].dtype()), false); });
  add("randn_like(Tensor self",
      [](In in) { return drawn(in[0].shape(), chosen_dtype(in, in[0].dtype()), true); });
  table.add("as_tensor(Tensor data, int? dtype=None, Device? device=None)", [](In in) {
    check_device(in.value(2));
    return converted(in, in.has(1) ? dtype_of_code(in.integer(1)) : in[0].dtype());
  });
  table.add(
      "tensor|as_tensor(Any data, int? dtype=None, Device? device=None, bool requires_grad=False)",
      from_numbers);
  table.add("NumToTensor(Scalar a)", from_number);
  table.mark_row_major("new_zeros new_empty new_ones new_full");
}

void add_conversions(Table& table) {
  constexpr std::string_view kTail =
      "bool non_blocking=False, bool copy=False, int? memory_format=None";
  table.add(text("to(Tensor self, int? dtype=None, {})", kTail), [](In in) {
    return converted(in, in.has(1) ? dtype_of_code(in.integer(1)) : in[0].dtype(), in.flag(3), 4);
  });
  table.add(text("to(Tensor self, Tensor other, {})", kTail),
            [](In in) { return converted(in, in[1].dtype(), in.flag(3), 4); });
  table.add(text("to(Tensor self, Device? device, int? dtype=None, {})", kTail), [](In in) {
    check_device(in.value(1));
    return converted(in, in.has(2) ? dtype_of_code(in.integer(2)) : in[0].dtype(), in.flag(4), 5);
  });
  table.add(text("to(Tensor self, bool non_blocking=False, bool copy=False, {})", kOptions),
            [](In in) {
              return converted(in, chosen_dtype(in, in[0].dtype()), in.flag(2), in.size() - 1);
            });
  table.add("clone(Tensor self, int? memory_format=None)",
            [](In in) { return converted(in, in[0].dtype(), true, 1); });
  table.add("type_as(Tensor self, Tensor other)",
            [](In in) { return converted(in, in[1].dtype()); });
  table.add("type(Tensor self, int dtype)",
            [](In in) { return converted(in, dtype_of_code(in.integer(1))); });
  table.add("cpu|resolve_conj|resolve_neg|lift_fresh(Tensor self)",
            [](In in) { return in.value(0); });
  for (const char* name : {"float", "double", "half", "bfloat16", "long", "int", "short", "bool"}) {
    table.add_handler(text("{}(Tensor self)", name),
                      [dtype = dtype_of_code(code_named(name)->integer())](In in) {
                        return converted(in, dtype);
                      });
  }
  table.mark_row_major("to clone type_as");
}

}  // namespace

void add_creation_operators(Table& table) {
  add_sources(table);
  add_conversions(table);
  table.add("copy_(Tensor self, Tensor src, bool non_blocking=False)",
            [](In in) { return overwritten(in, in[1]); });
  table.add("fill_|copy_(Tensor self, Operand value)", [](In in) {
    return overwritten(in, operand_as(in.value(1), in[0].dtype(), in[0].rank()));
  });
  table.add("zero_(Tensor self)", [](In in) { return overwritten(in, number_like(in[0], 0.0)); });
  table.add("bernoulli_(Tensor self, float p=0.5)", [](In in) {
    const Proxy draws = drawn(in[0].shape(), DType::kFloat32, false);
    return overwritten(in, combine(op::np::less, draws, number_like(draws, in.value(1))));
  });
}

}  // namespace emmex::torchscript
