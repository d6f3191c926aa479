#pragma once

// Arrays as a forward pass saw them, whatever has been written to them since.

#include <memory>
#include <vector>

#include "array/state.h"
#include "base/function_ref.h"
#include "engine/snapshot.h"

namespace emmex::autograd {

class SavedArrays {
 public:
  SavedArrays() = default;
  /// It keeps their values, but not the handles.
  explicit SavedArrays(const std::vector<NDArray>& handles);

  /// Runs `work` while those of the handles that still live show the saved values.
  void while_restored(FunctionRef<void()> work) const;
  /// See engine::Snapshot::stop_copying.
  void stop_copying() { values_.stop_copying(); }

 private:
  struct Saved {
    std::weak_ptr<NDArray::State> handle;
    /// Null for a dense array. A write replaces a sparse one's parts, or changes just its values.
    std::shared_ptr<const sparse::Cell> parts;
  };

  std::vector<Saved> arrays_;
  engine::Snapshot values_;
};

}  // namespace emmex::autograd
