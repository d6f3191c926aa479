#include "interop/torchscript/subscripts.h"

#include <algorithm>

#include "interop/torchscript/operators/containers.h"
#include "interop/torchscript/tensors/run.h"

namespace emmex::torchscript {
namespace {

// A view by the ints, slices and Nones, and for each of its axes a tensor of positions or None.
struct Selection {
  IValue view;
  IValues positions;
};

IValue as_positions(const IValue& index) {
  return index.items() != nullptr ? call_operator("tensor", {index}) : index;
}

std::int64_t axes_taken_by(const Index& index) {
  if (index.kind != Index::Kind::kValue) return index.kind == Index::Kind::kSlice ? 1 : 0;
  const IValue& value = index.values[0];
  if (value.is_tensor() && proxy_of(value).dtype() == DType::kBool) return proxy_of(value).rank();
  return value.is_none() ? 0 : 1;
}

Selection selection_of(const IValue& tensor, const Indices& indices) {
  std::int64_t untouched = proxy_of(tensor).rank();
  for (const Index& index : indices) untouched -= axes_taken_by(index);
  if (untouched < 0)
    fail(ErrorKind::kIndex, "too many indices for a tensor of shape {}", proxy_of(tensor).shape());
  if (std::ranges::count(indices, Index::Kind::kEllipsis, &Index::kind) > 1)
    fail(ErrorKind::kIndex, "only one index may be '...'");
  Selection result = {tensor, {}};
  std::int64_t axis = 0;
  std::int64_t axes_with_positions = 0;
  for (const Index& index : indices) {
    const IValues& values = index.values;
    if (index.kind == Index::Kind::kEllipsis) {
      axis += untouched;
    } else if (index.kind == Index::Kind::kSlice) {
      result.view = call_operator("slice", {result.view, axis++, values[0], values[1], values[2]});
    } else if (values[0].is_none()) {
      result.view = call_operator("unsqueeze", {result.view, axis++});
    } else if (values[0].is_number()) {
      result.view = call_operator("select", {result.view, axis, values[0]});
    } else {
      result.positions.resize(result.positions.size() + axis - axes_with_positions);
      result.positions.push_back(as_positions(values[0]));
      axes_with_positions = axis += axes_taken_by(index);
    }
  }
  return result;
}

const Index& only_index(const IValue& owner, const Indices& indices) {
  if (indices.size() != 1 || indices[0].kind == Index::Kind::kEllipsis)
    fail(ErrorKind::kType, "a value of type {} takes one index or one slice", kind_of(owner));
  return indices[0];
}

}  // namespace

Indices indices_of(Frame& frame, const Expression& subscript) {
  Indices indices;
  for (std::size_t i = 1; i < subscript.parts.size(); ++i) {
    const Expression& part = subscript.parts[i];
    Index& index = indices.emplace_back();
    if (part.kind == Expression::Kind::kEllipsis) {
      index.kind = Index::Kind::kEllipsis;
    } else if (part.kind == Expression::Kind::kSlice) {
      index.kind = Index::Kind::kSlice;
      for (const Expression& bound : part.parts) index.values.push_back(frame.evaluate(bound));
    } else {
      index.values.push_back(frame.evaluate(part));
    }
  }
  return indices;
}

IValue item_at(const IValue& owner, const Indices& indices) {
  if (owner.is_tensor()) {
    const auto [view, positions] = selection_of(owner, indices);
    return positions.empty() ? view : call_operator("index", {view, list_of(positions)});
  }
  const auto& [kind, values] = only_index(owner, indices);
  const bool is_module = module_in(owner) != nullptr;
  if (is_module && values[0].is<std::string>()) return attribute_of(owner, values[0].string());
  const IValue container = is_module ? list_of(items_of(owner)) : owner;
  if (kind == Index::Kind::kValue) return call_operator("__getitem__", {container, values[0]});
  return call_operator("slice", {container, values[0], values[1], values[2]});
}

void set_item(const IValue& owner, const Indices& indices, const IValue& item) {
  if (!owner.is_tensor()) {
    const Index& index = only_index(owner, indices);
    if (index.kind == Index::Kind::kSlice) fail("only a tensor's slice can be assigned to");
    call_operator("_set_item", {owner, index.values[0], item});
    return;
  }
  const auto [view, positions] = selection_of(owner, indices);
  const IValue source = item.is_number() ? filled({}, item, proxy_of(view).dtype()) : item;
  if (positions.empty()) {
    call_operator("copy_", {view, source});
  } else {
    call_operator("index_put_", {view, list_of(positions), source});
  }
}

}  // namespace emmex::torchscript
