// What a script can ask about a tensor or about the runtime.

#include "emmex/autograd.h"
#include "interop/torchscript/conversion.h"
#include "interop/torchscript/operators/containers.h"
#include "interop/torchscript/operators/dtypes.h"
#include "interop/torchscript/operators/operator.h"
#include "interop/torchscript/tensors/run.h"

namespace emmex::torchscript {
namespace {

IValue nested_list(const Shape& shape, int axis, const IValues& elements, std::size_t& next) {
  if (axis == shape.rank()) return elements[next++];
  IValues items;
  for (std::int64_t i = 0; i < shape[axis]; ++i)
    items.push_back(nested_list(shape, axis + 1, elements, next));
  return list_of(std::move(items));
}

IValue as_list(In in) {
  std::size_t next = 0;
  return nested_list(in[0].shape(), 0, elements_of(in[0]), next);
}

IValue dimension(In in) {
  if (in[0].rank() == 0) fail(ErrorKind::kIndex, "a tensor with no axes has no dimension");
  return in[0].shape().dim(in.has(1) ? in.axis(1, in[0].rank()) : 0);
}

IValue is_row_major(In in) {
  const std::optional<bool> answer = is_contiguous(in.tensor(0));
  if (!answer || in.integer(1) != kContiguousFormat)
    fail(ErrorKind::kNotImplemented, "the layout that PyTorch would give this tensor is not known");
  return *answer;
}

IValue set_grad_enabled(In in) {
  Run::current().allows_gradients = in.flag(0);
  return {};
}

}  // namespace

void add_query_operators(Table& table) {
  table.add("size|shape(Tensor self)", [](In in) { return list_of(in[0].shape()); });
  table.add("size(Tensor self, int dim)", dimension);
  table.add("len(Tensor self)", dimension);
  table.add("dim|ndim(Tensor self)", [](In in) -> std::int64_t { return in[0].rank(); });
  table.add("numel(Tensor self)", [](In in) { return in[0].shape().count(); });
  table.add("dtype(Tensor self)", [](In in) { return code_of(in[0].dtype()); });
  table.add("is_floating_point(Tensor self)", [](In in) { return is_floating(in[0].dtype()); });
  table.add("is_contiguous(Tensor self, int memory_format=0)", is_row_major);
  table.add("requires_grad(Tensor self)", [](In in) { return in[0].slot().is_tracked; });
  table.add("item|ScalarImplicit(Tensor self)", [](In in) { return item_of(in[0]); });
  table.add("tolist(Tensor self)", as_list);

  // Every tensor here is dense and real, and is computed on the CPU in its own dtype.
  table.add("device(Tensor self)", [](In) { return cpu(); });
  table.add("layout(Tensor self)", [](In) { return std::int64_t{0}; });
  table.add("is_cpu(Tensor self)", [](In) { return true; });
  table.add("is_cuda|is_complex|is_nested|is_sparse|is_quantized|is_meta|is_mkldnn(Tensor self)",
            [](In) { return false; });
  table.add("is_autocast_enabled|is_autocast_cpu_enabled(str? device_type=None)",
            [](In) { return false; });
  table.add("device(str name)", [](In in) { return device_named(in.string(0)); });
  table.add("type(Device self)",
            [](In in) { return str(in.value(0)).substr(0, str(in.value(0)).find(':')); });

  table.add("is_grad_enabled()",
            [](In) { return autograd::is_recording() && Run::current().allows_gradients; });
  // Forked work is done at once, so a Future is its value.
  table.add("builtins.fork|wait(Any future)", [](In in) { return in.value(0); });
  table.add("set_grad_enabled(bool on)", set_grad_enabled);
}

}  // namespace emmex::torchscript
