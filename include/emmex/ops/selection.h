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

/// Takes data, and the tensor whose extents it is cut to.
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
};
inline constexpr Function<Embedding> embedding{"Embedding"};

}  // namespace emmex::op
