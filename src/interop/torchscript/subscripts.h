#pragma once

// What square brackets do.

#include "interop/torchscript/interpreter.h"

namespace emmex::torchscript {

struct Index {
  enum class Kind { kValue, kSlice, kEllipsis };

  Kind kind = Kind::kValue;
  /// One value, or a slice's start, stop and step.
  Values values{};
};

using Indices = std::vector<Index>;

Indices indices_of(Frame& frame, const Expression& subscript);
Value item_at(const Value& owner, const Indices& indices);
void set_item(const Value& owner, const Indices& indices, const Value& item);

}  // namespace emmex::torchscript
