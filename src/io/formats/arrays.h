#pragma once

// The four file formats for arrays, each of which has a source file of its name.

#include "base/file.h"
#include "emmex/io.h"
#include "io/formats/binary.h"

namespace emmex::formats {

// MXNet's `.params` files hold a list of arrays.

bool is_params(ByteView bytes);
ArrayList read_params(ByteReader in);
/// In NumPy's shape mode it writes the header that MXNet reads in that mode.
void write_params(ByteSink sink, const ArrayList& list);

// One array of such a list.
NDArray read_params_record(ByteView bytes);
Bytes write_params_record(const NDArray& array);

// NumPy's `.npy` files hold one array.

bool is_npy(ByteView bytes);
NDArray read_npy(ByteView bytes);
Bytes write_npy(const NDArray& array);
/// Writes a byte string as a scalar array.
Bytes write_npy_text(std::string_view chars);

// NumPy's `.npz` archives. A sparse array is a folder of its parts, as MXNet 2.0 writes it, or the
// whole archive, as SciPy does.

/// What numpy.savez calls an array without a name.
std::string positional_name(std::size_t index);

ArrayList read_npz(ByteView bytes);

enum class SparseMembers { kDense, kParts };
Bytes write_npz(const ArrayList& list, SparseMembers sparse_members);

// Hugging Face's `.safetensors` files hold named arrays: a header in JSON, and then their elements.

/// Looks at the first nine bytes.
bool is_safetensors(ByteView bytes);
/// The arrays come in the order of their elements; the metadata is ignored.
ArrayList read_safetensors(ByteView bytes);
Bytes write_safetensors(const ArrayList& list);

}  // namespace emmex::formats
