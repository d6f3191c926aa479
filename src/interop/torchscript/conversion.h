#pragma once

// Converts between IValue and Dynamic, and traverses, copies and type-checks IValues.

#include "base/function_ref.h"
#include "emmex/dynamic.h"
#include "interop/torchscript/ivalue.h"

namespace emmex::torchscript {

struct Library;

/// From PyTorch's name for it, such as "cpu" or "cuda:0".
Context device_named(std::string_view name);

IValue from_dynamic(const Dynamic& value);
/// The value's tensors must be NDArrays. A device becomes its name, and a plain object a dict.
Dynamic to_dynamic(const IValue& value);

/// Visits what a container or an object holds, except a dict's keys.
void for_each_part(const IValue& value, FunctionRef<void(IValue&)> visit);
/// Every place in the value that holds a tensor, depth first.
void for_each_tensor(IValue& value, FunctionRef<void(IValue&)> visit);
/// Copies containers and objects, and keeps their aliasing. The tensors stay shared.
IValue deep_copy(const IValue& value);

/// Whether the value has that type as it stands.
bool is_instance(const IValue& value, const Type& type);
/// The value as that type: an int may become a float, and a tuple a list or a NamedTuple of the
/// library. Throws if it can't.
IValue conformed(const IValue& value, const Type& type, const Library* library);
/// An empty container is taken to be for tensors, as in scripts.
Type type_of(const IValue& value);

}  // namespace emmex::torchscript
