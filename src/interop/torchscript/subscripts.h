#pragma once

// What square brackets do.

#include "interop/torchscript/interpreter.h"

namespace emmex::torchscript {

struct Index {
  enum class Kind { kValue, kSlice, kEllipsis };

  Kind kind = Kind::kValue;
  /// One value, or a slice's start, stop and step.
  IValues values{};
};

using Indices = std::vector<Index>;

Indices indices_of(Frame& frame, const Expression& subscript);
IValue item_at(const IValue& owner, const Indices& indices);
void set_item(const IValue& owner, const Indices& indices, const IValue& item);

}  // namespace emmex::torchscript
