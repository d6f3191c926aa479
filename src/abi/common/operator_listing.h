#pragma once

// The registry as MXNet lists it. Bindings parse the type strings to generate their functions.

#include "abi/common/results.h"
#include "ops/operator.h"

namespace emmex::abi {

/// The inputs, then the parameters.
struct OperatorListing {
  Strings names;
  Strings types;
  Strings descriptions;
};

/// An operator's handle points to its entry in the registry.
const ops::Operator& operator_of(const void* handle);
inline void* handle_of(const ops::Operator& op) { return const_cast<ops::Operator*>(&op); }

/// Such as "int, optional, default='1'".
std::string type_string(const ops::Param& param, const void* defaults);

/// It is never freed: bindings keep the pointers.
OperatorListing& listing_of(const ops::Operator& op);
/// All names and aliases, sorted; never freed either.
Strings& operator_names();

}  // namespace emmex::abi
