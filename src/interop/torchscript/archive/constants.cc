#include "interop/torchscript/archive/constants.h"

#include "interop/torchscript/conversion.h"

namespace emmex::torchscript {
namespace {

// Loading has bounded the depth of these values and the count of their parts.
bool points_into_library(const IValue& value) {
  const auto* const tuple = value.get<TuplePointer>();
  bool points = value.is<ObjectPointer>() || (tuple != nullptr && (*tuple)->named != nullptr);
  for_each_part(value, [&](const IValue& part) { points = points || points_into_library(part); });
  return points;
}

void set_owner(const IValue& value, const std::shared_ptr<const Library>& owner) {
  if (const auto* const tuple = value.get<TuplePointer>(); tuple != nullptr && (*tuple)->named)
    (*tuple)->named = {owner, (*tuple)->named.get()};
  if (value.is<ObjectPointer>()) {
    Object& object = value.object();
    object.declared = {owner, object.declared.get()};
    for (FunctionPointer& method : object.methods) method = {owner, method.get()};
  }
  for_each_part(value, [&](const IValue& part) { set_owner(part, owner); });
}

}  // namespace

void set_constants(Library& library, IValues constants) {
  for (const IValue& constant : constants) set_owner(constant, nullptr);
  library.constants = std::move(constants);
}

IValue constant_of(const Library& library, std::size_t number) {
  const IValue& constant = library.constants[number];
  if (!points_into_library(constant)) return constant;
  IValue copy = deep_copy(constant);
  set_owner(copy, library.shared_from_this());
  return copy;
}

}  // namespace emmex::torchscript
