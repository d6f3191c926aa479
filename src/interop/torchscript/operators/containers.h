#pragma once

// What the interpreter shares with the operators on numbers and containers.

#include "interop/torchscript/ivalue.h"

namespace emmex::torchscript {

/// The positions that a slice or a `range` takes.
struct Range {
  std::int64_t begin = 0;
  std::int64_t step = 1;
  std::int64_t count = 0;

  std::int64_t operator[](std::int64_t index) const {
    return static_cast<std::int64_t>(static_cast<std::uint64_t>(index) * step + begin);
  }
};

/// The range for the one to three arguments of `range`.
Range range_of(const IValues& arguments);
/// The positions that a slice takes of `count` items; each bound may be None.
Range slice_range(std::int64_t count, const IValue& start, const IValue& stop, const IValue& step);

/// Python's truth value.
bool is_true(const IValue& value);
/// Compares containers by their contents.
bool are_equal(const IValue& a, const IValue& b);
/// What iteration yields: a dict's keys, a tensor's slices, a module's children.
IValues items_of(const IValue& iterable);
/// The length of `count` copies of `length` items; throws if that is too long.
std::int64_t repeated_length(std::int64_t length, std::int64_t count);
/// Has the current Run look for tensors in its module later, if the value may hold one.
void note_stored(const IValue& value);

}  // namespace emmex::torchscript
