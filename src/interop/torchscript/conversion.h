#pragma once

// Walks over values: to and from the caller's form, and against types.

#include "base/function_ref.h"
#include "emmex/dynamic.h"
#include "interop/torchscript/ivalue.h"

namespace emmex::torchscript {

struct Library;

/// From PyTorch's name for it, such as "cpu" or "cuda:0".
Context device_named(std::string_view name);

IValue from_dynamic(const Dynamic& value);
/// Its tensors must be NDArrays. A device gives its name, and a plain object a dict.
Dynamic to_dynamic(const IValue& value);

/// What a container or an object holds, a dict's keys aside.
void for_each_part(const IValue& value, FunctionRef<void(IValue&)> visit);
/// Every place in the value that holds a tensor, depth first.
void for_each_tensor(IValue& value, FunctionRef<void(IValue&)> visit);
/// New containers and objects, shared among themselves as the old ones are, with the same tensors.
IValue deep_copy(const IValue& value);

/// Whether the value has that type as it stands.
bool is_instance(const IValue& value, const Type& type);
/// The value as that type: an int may become a float, and a tuple a list or a NamedTuple of the
/// library. Throws if it can't.
IValue conformed(const IValue& value, const Type& type, const Library* library);
/// An empty container is taken to be for tensors, as in scripts.
Type type_of(const IValue& value);

}  // namespace emmex::torchscript
