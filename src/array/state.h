#pragma once

// What an NDArray handle points to: its memory, its type and its autograd history.

#include <memory>
#include <vector>

#include "emmex/ndarray.h"
#include "engine/buffer.h"
#include "ir/value.h"

namespace emmex {

namespace autograd {
struct TapeNode;

/// An array's place in autograd's graph: one output of a node, or none.
struct History {
  std::shared_ptr<TapeNode> node;
  int index = 0;
};
}  // namespace autograd

namespace sparse {
struct Cell;
}

namespace deferred {
struct Origin;
}

struct NDArray::State {
  /// For a sparse array, an empty one that tells its context.
  engine::Region region;
  ir::Type type;
  autograd::History history{};
  /// Null for a dense array.
  std::shared_ptr<sparse::Cell> sparse{};
  /// A view that was taken while recording. History given to it would not reach its source.
  bool is_recorded_view = false;
  /// Null unless deferred compute knows the array.
  std::shared_ptr<const deferred::Origin> origin{};
};

/// An array over existing storage, without history.
NDArray array_over(engine::Region region, ir::Type type);

// The memory of dense arrays. Both throw for a sparse one.
const engine::Region& region_of(const NDArray& array);
std::vector<engine::Region> regions_of(const std::vector<NDArray>& arrays);

/// Waits for an array's elements, and returns a copy of their bytes.
std::vector<std::byte> bytes_of(const NDArray& array);

}  // namespace emmex
