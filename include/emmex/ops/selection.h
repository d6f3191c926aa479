#pragma once

// Slicing and indexing.

#include <cstdint>
#include <optional>
#include <vector>

#include "emmex/dtype.h"
#include "emmex/function.h"
#include "emmex/shape.h"

namespace emmex::op {

/// Python's slices, one for each of the first axes; an empty item is an open end.
struct Slice {
  std::vector<std::optional<std::int64_t>> begin{};
  std::vector<std::optional<std::int64_t>> end{};
  std::vector<std::optional<std::int64_t>> step{};
};
/// Takes a range of each of the first axes, as Python's slices do.
inline constexpr Function<Slice> slice{"slice"};

struct SliceAxis {
  std::int64_t axis = 0;
  std::int64_t begin = 0;
  std::optional<std::int64_t> end{};
};
/// Takes a range of one axis.
inline constexpr Function<SliceAxis> slice_axis{"slice_axis"};

/// Takes data, and the tensor whose dimensions it is cut to.
struct SliceLike {
  Shape axes{};
};
/// Cuts the ends off axes, down to another array's dimensions. Inputs: data, shape_like.
inline constexpr Function<SliceLike> slice_like{"slice_like"};

/// Has several outputs: call `op::split.all<NDArray>({x}, options)`.
struct SliceChannel {
  std::int64_t num_outputs = 0;
  std::int64_t axis = 1;
  bool squeeze_axis = false;
};
/// Splits an axis into equal parts.
inline constexpr Function<SliceChannel> split{"SliceChannel"};

/// Takes images, and unless `h_w` is given, the images whose size they are cut to.
struct Crop {
  std::int64_t num_args = 0;
  Shape offset = {0, 0};
  Shape h_w = {0, 0};
  bool center_crop = false;
};
/// Cuts a rectangle out of each image. Inputs: data (a list).
inline constexpr Function<Crop> crop{"Crop"};

/// What becomes of an index that is out of range.
enum class IndexMode { kClip, kWrap, kRaise };

/// Takes data and indices.
struct Take {
  std::int64_t axis = 0;
  IndexMode mode = IndexMode::kClip;
};
/// Takes whole slices along an axis, one for each index. Inputs: a, indices.
inline constexpr Function<Take> take{"take"};

/// Takes data, and an index for each position along the other axes.
struct Pick {
  std::optional<std::int64_t> axis = -1;
  bool keepdims = false;
  IndexMode mode = IndexMode::kClip;
};
/// Takes one element along an axis for each position along the others. Inputs: data, index.
inline constexpr Function<Pick> pick{"pick"};

/// Takes indices and the table.
struct Embedding {
  std::int64_t input_dim = 0;
  std::int64_t output_dim = 0;
  DType dtype = DType::kFloat32;
  bool sparse_grad = false;
  bool deterministic = false;
};
/// Looks each index up in a table of vectors. Inputs: data, weight.
inline constexpr Function<Embedding> embedding{"Embedding"};

/// lhs, with a slice replaced by rhs. Inputs: lhs, rhs.
inline constexpr Function<Slice> slice_assign{"_slice_assign"};

struct SliceAssignScalar {
  double scalar = 0;
  std::vector<std::optional<std::int64_t>> begin{};
  std::vector<std::optional<std::int64_t>> end{};
  std::vector<std::optional<std::int64_t>> step{};
};
/// The data, with one number all over a slice.
inline constexpr Function<SliceAssignScalar> slice_assign_scalar{"_slice_assign_scalar"};

/// `indices` are where the parts begin, the first one included.
struct Split {
  Shape indices{};
  std::int64_t axis = 1;
  bool squeeze_axis = false;
  std::int64_t sections = 0;
};
/// Splits an axis at given positions.
inline constexpr Function<Split> split_v2{"_split_v2"};
/// Splits an axis at given positions; of a vector, its only one.
inline constexpr Function<Split> hsplit{"_npi_hsplit"};
/// Splits an axis of an array of three or more at given positions.
inline constexpr Function<Split> dsplit{"_npi_dsplit"};

// Takes a matrix, and a column for each row.
/// Takes one element from each row. Inputs: a, indices.
inline constexpr Function<> batch_take{"batch_take"};
/// Replaces one element in each row of lhs: the one in column rhs, by mhs. Inputs: lhs, mhs, rhs.
inline constexpr Function<> fill_element_0index{"fill_element_0index"};

struct OneHot {
  std::int64_t depth = 0;
  double on_value = 1;
  double off_value = 0;
  DType dtype = DType::kFloat32;
};
/// For each index, a vector that stands out at that position. Inputs: indices.
inline constexpr Function<OneHot> one_hot{"one_hot"};
/// A matrix like rhs, with a one in each row at the column in lhs. Inputs: lhs, rhs.
inline constexpr Function<> onehot_encode{"_onehot_encode"};

// In the indices of these, the first axis runs over the leading axes of the array.

/// Takes elements or slices; row i of the indices names their positions along axis i. Inputs: data,
/// indices.
inline constexpr Function<> gather_nd{"gather_nd"};

struct ScatterNd {
  Shape shape{};
};
// Takes values and indices.
/// Zeros, with the data where gather_nd would read it. Inputs: data, indices.
inline constexpr Function<ScatterNd> scatter_nd{"scatter_nd"};
// Takes the array, values and indices.
/// lhs, with rhs where gather_nd would read it. Inputs: lhs, rhs, indices.
inline constexpr Function<ScatterNd> scatter_set_nd{"_scatter_set_nd"};

struct Ravel {
  Shape shape = Shape::unknown();
};
/// Turns columns of indices into positions in the flattened array.
inline constexpr Function<Ravel> ravel_multi_index{"_ravel_multi_index"};
/// Turns positions in the flattened array into columns of indices.
inline constexpr Function<Ravel> unravel_index{"_unravel_index"};

/// The old tensor, with the new one's rows at the given positions. Inputs: old_tensor,
/// index_vector, new_tensor.
inline constexpr Function<> index_copy{"_contrib_index_copy"};

/// Looks each index up in a table of vectors. Inputs: data, weight.
inline constexpr Function<Embedding> sparse_embedding{"_contrib_SparseEmbedding"};

/// Takes data, and a flag for each position along the axis. The result's shape depends on those.
struct BooleanMask {
  std::int64_t axis = 0;
};
/// The slices along an axis whose flag is not zero. Inputs: data, index.
inline constexpr Function<BooleanMask> boolean_mask{"_contrib_boolean_mask"};

}  // namespace emmex::op
