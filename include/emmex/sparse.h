#pragma once

// Arrays that store only some of their elements; the others are zero. Every operator takes them.

#include <string_view>

#include "emmex/ndarray.h"

namespace emmex {

/// The numbers are MXNet's.
enum class Storage {
  kDense = 0,
  /// Some slices of the first axis, with their indices.
  kRowSparse = 1,
  /// A matrix as compressed sparse rows.
  kCsr = 2,
};

/// "default", "row_sparse" or "csr".
std::string_view name_of(Storage storage);
Storage storage_of(const NDArray& array);

namespace sparse {

NDArray zeros(Storage storage, const Shape& shape, DType dtype = DType::kFloat32,
              Context context = cpu());
/// Copies one slice of `values` for each of the ascending `indices`.
NDArray row_sparse(const Shape& shape, const NDArray& values, const NDArray& indices);
/// Copies values with their columns. Those of row i reach from row_starts[i] to row_starts[i + 1].
NDArray csr(const Shape& shape, const NDArray& values, const NDArray& indices,
            const NDArray& row_starts);

// Each returns a dense copy of one part.
NDArray values(const NDArray& array);
NDArray indices(const NDArray& array);
NDArray row_starts(const NDArray& array);

/// Throws unless the parts fit together, and the indices ascend and are in range.
void check_format(const NDArray& array);

}  // namespace sparse
}  // namespace emmex
