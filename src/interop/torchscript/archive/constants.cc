#include "interop/torchscript/archive/constants.h"

#include "interop/torchscript/conversion.h"

namespace emmex::torchscript {
namespace {

// Loading has bounded the depth of these values and the count of their parts.
bool points_into_library(const Value& value) {
  const auto* const tuple = value.get<TuplePointer>();
  bool points = value.is<ObjectPointer>() || (tuple != nullptr && (*tuple)->named != nullptr);
  for_each_part(value, [&](const Value& part) { points = points || points_into_library(part); });
  return points;
}

void set_owner(const Value& value, const std::shared_ptr<const Library>& owner) {
  if (const auto* const tuple = value.get<TuplePointer>(); tuple != nullptr && (*tuple)->named)
    (*tuple)->named = {owner, (*tuple)->named.get()};
  if (value.is<ObjectPointer>()) {
    Object& object = value.object();
    object.declared = {owner, object.declared.get()};
    for (FunctionPointer& method : object.methods) method = {owner, method.get()};
  }
  for_each_part(value, [&](const Value& part) { set_owner(part, owner); });
}

}  // namespace

void set_constants(Library& library, Values constants) {
  for (const Value& constant : constants) set_owner(constant, nullptr);
  library.constants = std::move(constants);
}

Value constant_of(const Library& library, std::size_t number) {
  const Value& constant = library.constants[number];
  if (!points_into_library(constant)) return constant;
  Value copy = deep_copy(constant);
  set_owner(copy, library.shared_from_this());
  return copy;
}

}  // namespace emmex::torchscript
