#pragma once

// Reads and writes NumPy's `.npz` archives. A sparse array is a folder of its parts, as MXNet 2.0
// writes it, or the whole archive, as SciPy does.

#include "base/file.h"
#include "emmex/io.h"

namespace emmex::formats {

/// What numpy.savez calls an array without a name.
std::string positional_name(std::size_t index);

ArrayList read_npz(ByteView bytes);

enum class SparseMembers { kDense, kParts };
Bytes write_npz(const ArrayList& list, SparseMembers sparse_members);

}  // namespace emmex::formats
