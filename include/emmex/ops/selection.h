#pragma once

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
inline constexpr Function<Slice> slice{"slice"};

struct SliceAxis {
  std::int64_t axis = 0;
  std::int64_t begin = 0;
  std::optional<std::int64_t> end{};
};
inline constexpr Function<SliceAxis> slice_axis{"slice_axis"};

/// Takes data, and the tensor whose dimensions it is cut to.
struct SliceLike {
  Shape axes{};
};
inline constexpr Function<SliceLike> slice_like{"slice_like"};

/// Has several outputs: call `op::split.all<NDArray>({x}, options)`.
struct SliceChannel {
  std::int64_t num_outputs = 0;
  std::int64_t axis = 1;
  bool squeeze_axis = false;
};
inline constexpr Function<SliceChannel> split{"SliceChannel"};

/// Takes images, and unless `h_w` is given, the images whose size they are cut to.
struct Crop {
  std::int64_t num_args = 0;
  Shape offset = {0, 0};
  Shape h_w = {0, 0};
  bool center_crop = false;
};
inline constexpr Function<Crop> crop{"Crop"};

/// What becomes of an index that is out of range.
enum class IndexMode { kClip, kWrap, kRaise };

/// Takes data and indices.
struct Take {
  std::int64_t axis = 0;
  IndexMode mode = IndexMode::kClip;
};
inline constexpr Function<Take> take{"take"};

/// Takes data, and an index for each position along the other axes.
struct Pick {
  std::optional<std::int64_t> axis = -1;
  bool keepdims = false;
  IndexMode mode = IndexMode::kClip;
};
inline constexpr Function<Pick> pick{"pick"};

/// Takes indices and the table.
struct Embedding {
  std::int64_t input_dim = 0;
  std::int64_t output_dim = 0;
  DType dtype = DType::kFloat32;
  bool sparse_grad = false;
  bool deterministic = false;
};
inline constexpr Function<Embedding> embedding{"Embedding"};

/// Takes data and the values for its slice.
inline constexpr Function<Slice> slice_assign{"_slice_assign"};

struct SliceAssignScalar {
  double scalar = 0;
  std::vector<std::optional<std::int64_t>> begin{};
  std::vector<std::optional<std::int64_t>> end{};
  std::vector<std::optional<std::int64_t>> step{};
};
inline constexpr Function<SliceAssignScalar> slice_assign_scalar{"_slice_assign_scalar"};

/// `indices` are where the parts begin, the first one included.
struct Split {
  Shape indices{};
  std::int64_t axis = 1;
  bool squeeze_axis = false;
  std::int64_t sections = 0;
};
inline constexpr Function<Split> split_v2{"_split_v2"};
inline constexpr Function<Split> hsplit{"_npi_hsplit"};
inline constexpr Function<Split> dsplit{"_npi_dsplit"};

/// Takes a matrix, and a column for each row.
inline constexpr Function<> batch_take{"batch_take"};
/// Takes a matrix, a value for each row, and the column to put it in.
inline constexpr Function<> fill_element_0index{"fill_element_0index"};

struct OneHot {
  std::int64_t depth = 0;
  double on_value = 1;
  double off_value = 0;
  DType dtype = DType::kFloat32;
};
inline constexpr Function<OneHot> one_hot{"one_hot"};
/// Takes indices, and a matrix of the result's shape.
inline constexpr Function<> onehot_encode{"_onehot_encode"};

// In the indices of these, the first axis runs over the leading axes of the array.

/// Takes data and indices.
inline constexpr Function<> gather_nd{"gather_nd"};

struct ScatterNd {
  Shape shape{};
};
/// Takes values and indices.
inline constexpr Function<ScatterNd> scatter_nd{"scatter_nd"};
/// Takes the array, values and indices.
inline constexpr Function<ScatterNd> scatter_set_nd{"_scatter_set_nd"};

struct Ravel {
  Shape shape = Shape::unknown();
};
inline constexpr Function<Ravel> ravel_multi_index{"_ravel_multi_index"};
inline constexpr Function<Ravel> unravel_index{"_unravel_index"};

/// Takes the array, positions along its first axis, and the slices to put there.
inline constexpr Function<> index_copy{"_contrib_index_copy"};

inline constexpr Function<Embedding> sparse_embedding{"_contrib_SparseEmbedding"};

/// Takes data, and a flag for each position along the axis. The result's shape depends on those.
struct BooleanMask {
  std::int64_t axis = 0;
};
inline constexpr Function<BooleanMask> boolean_mask{"_contrib_boolean_mask"};

}  // namespace emmex::op
