#pragma once

// The registry as MXNet lists it. Bindings parse the type strings to generate their functions.

#include "c_api/support/results.h"
#include "ops/operator.h"

namespace emmex::c_api {

/// An operator's handle points to its entry in the registry.
const ops::Operator& operator_of(const void* handle);
inline void* handle_of(const ops::Operator& op) { return const_cast<ops::Operator*>(&op); }

/// Such as "int, optional, default='1'".
std::string type_string(const ops::Param& param, const void* defaults);

/// The inputs, then the parameters. It is never freed.
const Listing& listing_of(const ops::Operator& op);
/// The operators of this version, each once.
std::vector<const ops::Operator*> listed_operators();
struct OperatorLists {
  std::vector<void*> handles;
  /// With the aliases, sorted.
  Strings names{};
};
/// The names and handles of this version's operators. An extension library makes new ones, but the
/// old are never freed either.
OperatorLists& operator_lists();
/// What this version means by the name.
const ops::Operator& operator_called(std::string_view name);
/// A caller's parameters, with the meaning that they have in this version.
Attrs parameters_of(const ops::Operator& op, std::int64_t count, const char* const* keys,
                    const char* const* values);

}  // namespace emmex::c_api
