#pragma once

// Walks over values: to and from the caller's form, and against types.

#include "base/function_ref.h"
#include "emmex/dynamic.h"
#include "interop/torchscript/value.h"

namespace emmex::torchscript {

struct Library;

/// From PyTorch's name for it, such as "cpu" or "cuda:0".
Context device_named(std::string_view name);

Value from_dynamic(const Dynamic& value);
/// Its tensors must be NDArrays. A device gives its name, and a plain object a dict.
Dynamic to_dynamic(const Value& value);

/// What a container or an object holds, a dict's keys aside.
void for_each_part(const Value& value, FunctionRef<void(Value&)> visit);
/// Every place in the value that holds a tensor, depth first.
void for_each_tensor(Value& value, FunctionRef<void(Value&)> visit);
/// New containers and objects, shared among themselves as the old ones are, with the same tensors.
Value deep_copy(const Value& value);

/// Whether the value has that type as it stands.
bool is_instance(const Value& value, const Type& type);
/// The value as that type: an int may become a float, and a tuple a list or a NamedTuple of the
/// library. Throws if it can't.
Value conformed(const Value& value, const Type& type, const Library* library);
/// An empty container is taken to be for tensors, as in scripts.
Type type_of(const Value& value);

}  // namespace emmex::torchscript
