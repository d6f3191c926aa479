// The int8 matmuls that Sockeye uses. A prepared weight is the plain matrix of int8 here, and not
// in an order of the processor's: the kernel packs it on first use.

#include "emmex/ops/matrix.h"
#include "ops/families.h"
#include "ops/quantized/scales.h"

namespace emmex::ops::quantized {
namespace {

struct PrepareWeight {
  bool already_quantized = false;
};

struct IntgemmMultiply {
  enum class Type { kFloat32, kInt32 };
  std::int64_t num_hidden = 0;
  bool no_bias = false;
  bool flatten = true;
  Type out_type = Type::kFloat32;

  DType dtype() const { return out_type == Type::kFloat32 ? DType::kFloat32 : DType::kInt32; }
  ops::Call layer() const {
    return float_call(op::fully_connected.op(), op::FullyConnected{num_hidden, true, flatten});
  }
};

bool is_scaled(const IntgemmMultiply& p) { return p.out_type == IntgemmMultiply::Type::kFloat32; }

Value largest_magnitude(Value x) { return measured_range(x).magnitude(); }

Quantized prepared(Value x, Value magnitude) {
  return quantized(x, DType::kInt8, Range::around_zero(reshape(magnitude, {})));
}

void prepared_shapes(Shapes& s) {
  ops::shape_of_data(s);
  range_shapes(s, 1);
}

void prepared_types(Types& t) {
  t.unify(0, t.input_count() == 1 ? DType::kInt8 : DType::kFloat32);
  t.unify(t.output(), DType::kInt8);
  range_types(t, 1);
}

Value lower_prepare(Inputs& in) { return in.size() == 1 ? in[0] : prepared(in[0], in[1]).integers; }

Value lower_take(Inputs& in) {
  ops::check_rank(in[0], 2, "weight");
  ops::check_rank(in[1], 1, "indices");
  const Value rows = cast(in[1], DType::kInt64);
  const Value is_inside = (rows >= 0) & (rows < static_cast<double>(in[0].shape()[0]));
  return take(in[0], provided(is_inside, rows, "an index is out of range", ErrorKind::kIndex), 0);
}

void multiply_shapes(const IntgemmMultiply& p, Shapes& s) {
  infer_as(p.layer(), s);
  if (is_scaled(p) && s["scaling"] != Shape()) s.unify("scaling", {1});
  if (!p.no_bias) s.unify("bias", {p.num_hidden});
}

void multiply_types(const IntgemmMultiply& p, Types& t) {
  if (t[0] != DType::kFloat32 || !is_scaled(p)) {
    if (t[0] != DType::kUnknown) t.unify(0, DType::kInt8);
  }
  t.unify(1, DType::kInt8);
  for (int port = 2; port < t.port_count(); ++port) t.unify(port, p.dtype());
}

Value lower_multiply(const IntgemmMultiply& p, Inputs& in) {
  Value data = in[0];
  Value scale = is_scaled(p) ? reshape(in[2], {}) : Value();
  if (data.dtype() == DType::kFloat32) {
    const Quantized own = prepared(data, largest_magnitude(data));
    data = own.integers;
    scale = scale * own.step();
  }
  const Sums sums = integer_sums(p.layer(), data, in[1], p.dtype());
  const Value y = scale ? sums.value * scale : sums.value;
  return p.no_bias ? y : y + sums.spread(in.values().back());
}

template <class Options>
void add(ops::Registry& registry, const std::string& name, ops::Declaration<Options> declared) {
  declared.aliases = {"_npx_intgemm_" + name};
  registry.add(op::Function<Options>("_contrib_intgemm_" + name), std::move(declared));
}

}  // namespace

void add_intgemm_ops(ops::Registry& registry) {
  using op::NoOptions;
  add<NoOptions>(registry, "maxabsolute",
                 {.doc = "The largest magnitude in an array.",
                  .infer = [](Shapes& s) { s.unify(s.output(), {1}); },
                  .types =
                      [](Types& t) {
                        for (const int port : {0, 1}) t.unify(port, DType::kFloat32);
                      },
                  .lower = [](Inputs& in) { return reshape(largest_magnitude(in[0]), {1}); }});
  add<NoOptions>(registry, "prepare_data",
                 {.doc = "Quantizes to int8, with maxabs as 127.",
                  .inputs = {"data", "maxabs"},
                  .infer = prepared_shapes,
                  .types = prepared_types,
                  .lower = lower_prepare});
  add<PrepareWeight>(
      registry, "prepare_weight",
      {.doc = "Makes the weight of _contrib_intgemm_fully_connected, with maxabs as 127.",
       .inputs = {"weight", ops::unless(&PrepareWeight::already_quantized, "maxabs")},
       .params = {ops::param(&PrepareWeight::already_quantized, "already_quantized",
                             "Take int8, and no maxabs.")},
       .infer = prepared_shapes,
       .types = prepared_types,
       .lower = lower_prepare});
  add<NoOptions>(registry, "take_weight",
                 {.doc = "Some rows of a prepared weight.",
                  .inputs = {"weight", "indices"},
                  .types =
                      [](Types& t) {
                        for (const int port : {0, 2}) t.unify(port, DType::kInt8);
                        t.unify(1, DType::kInt32);
                      },
                  .lower = lower_take});
  add<IntgemmMultiply>(
      registry, "fully_connected",
      {.doc =
           "Data times a prepared weight, in int8; float32 data is quantized over its own range.",
       .inputs = {"data", ops::weight("weight"), ops::when(is_scaled, "scaling"),
                  ops::unless(&IntgemmMultiply::no_bias, ops::weight("bias"))},
       .params = {ops::required(&IntgemmMultiply::num_hidden, "num_hidden", "Width of the output.")
                      .at_least(1),
                  ops::param(&IntgemmMultiply::no_bias, "no_bias", "Leave the bias input out."),
                  ops::param(&IntgemmMultiply::flatten, "flatten",
                             "First merge all axes but the batch into one."),
                  ops::param(&IntgemmMultiply::out_type, "out_type",
                             "The dtype of the output and the bias; int32 takes no scaling.")
                      .one_of({"float32", "int32"})},
       .infer = multiply_shapes,
       .types = multiply_types,
       .lower = lower_multiply});
}

}  // namespace emmex::ops::quantized
