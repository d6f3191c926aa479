#include "array/saved_arrays.h"

#include "array/sparse/parts.h"

namespace emmex::autograd {
namespace {

// Gives a handle other storage until it is destroyed.
class Substitution {
 public:
  Substitution(std::shared_ptr<NDArray::State> handle, engine::Region region,
               std::shared_ptr<sparse::Cell> cell)
      : handle_(std::move(handle)), region_(std::move(region)), cell_(std::move(cell)) {
    exchange();
  }
  Substitution(const Substitution&) = delete;
  Substitution& operator=(const Substitution&) = delete;
  ~Substitution() { exchange(); }

 private:
  void exchange() {
    std::swap(handle_->region, region_);
    std::swap(handle_->sparse, cell_);
  }

  std::shared_ptr<NDArray::State> handle_;
  engine::Region region_;
  std::shared_ptr<sparse::Cell> cell_;
};

}  // namespace

SavedArrays::SavedArrays(const std::vector<NDArray>& handles) : values_(handles.size()) {
  arrays_.reserve(handles.size());
  for (const NDArray& handle : handles) {
    Saved& saved = arrays_.emplace_back(Saved{handle.weak_state()});
    if (sparse::is_sparse(handle)) {
      saved.parts = std::make_shared<const sparse::Cell>(
          sparse::Cell{storage_of(handle), sparse::parts_of(handle)});
    }
    values_.take(arrays_.size() - 1, region_of(saved.parts ? saved.parts->parts.values : handle));
  }
}

void SavedArrays::while_restored(FunctionRef<void()> work) const {
  const std::vector<engine::Region> regions = values_.regions();
  // A handle that is listed twice is substituted once, as it then has the saved storage.
  std::vector<std::unique_ptr<Substitution>> substitutions;
  for (std::size_t i = 0; i < arrays_.size(); ++i) {
    const std::shared_ptr<NDArray::State> handle = arrays_[i].handle.lock();
    const std::shared_ptr<const sparse::Cell>& cell = arrays_[i].parts;
    if (handle == nullptr || (cell == nullptr) != (handle->sparse == nullptr)) continue;
    if (cell == nullptr) {
      if (handle->region.buffer != regions[i].buffer)
        substitutions.push_back(std::make_unique<Substitution>(handle, regions[i], nullptr));
      continue;
    }
    const sparse::Parts now = sparse::parts_of(NDArray(handle));
    if (now.pattern == cell->parts.pattern && region_of(now.values).buffer == regions[i].buffer)
      continue;
    const sparse::Parts then = {array_over(regions[i], cell->parts.values.state().type),
                                cell->parts.pattern};
    substitutions.push_back(std::make_unique<Substitution>(
        handle, handle->region, std::make_shared<sparse::Cell>(sparse::Cell{cell->storage, then})));
  }
  work();
}

}  // namespace emmex::autograd
