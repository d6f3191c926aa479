#pragma once

// What a sparse kernel is. Each family lists its kernels by the operator's name.

#include <optional>
#include <string>
#include <unordered_map>

#include "array/invoke.h"
#include "array/sparse/entries.h"

namespace emmex::sparse {

using Arrays = std::vector<NDArray>;
using Storages = std::vector<Storage>;

/// A call whose shapes and dtypes have been checked. Recording is paused.
struct Job {
  ops::Call call;
  /// Without history.
  Arrays inputs;
  std::vector<bool> wants_gradient;
  RunOptions options;
  ir::Type result_type;
  Storage result_storage;
  /// The caller's array for the result, or none. A kernel that writes it returns it.
  NDArray target;
  /// Which of the operator's outputs the result is; each has a job of its own.
  int output = 0;

  /// The operator's dense form on other arrays.
  NDArray on(const Arrays& dense, const Arrays& outputs = {}) const;
  /// The gradients of that dense form; none for the inputs that want none.
  Arrays gradients_on(const Arrays& dense, const NDArray& arriving) const;
};

struct Kernel {
  /// The result's storage, or nothing if the kernel doesn't serve these inputs.
  std::optional<Storage> (*storage)(const ops::Call& call, const Storages& inputs);
  NDArray (*forward)(const Job& job);
  /// The gradient that arrives may have any storage. If it is null, or returns an empty list, the
  /// gradients come from the dense form.
  Arrays (*backward)(const Job& job, const NDArray& arriving) = nullptr;
  /// Whether `backward` is made of operators that the tape can record in turn.
  bool is_differentiable = false;
};

using Kernels = std::unordered_map<std::string_view, Kernel>;

void add_elementwise_kernels(Kernels& kernels);
void add_matmul_kernels(Kernels& kernels);
void add_reduction_kernels(Kernels& kernels);
void add_selection_kernels(Kernels& kernels);
void add_sum_kernels(Kernels& kernels);
void add_update_kernels(Kernels& kernels);

/// The entries that any of the arrays has. They are of one sparse storage.
std::shared_ptr<const Pattern> union_pattern(const Arrays& arrays);
/// The dense operator on those entries of its inputs.
NDArray where_any_stores(const Job& job);
/// The dense result of any reduction of a sparse array.
NDArray reduction(const Job& job);

/// A parameter as text; "None" if the operator has none of that name.
std::string setting(const ops::Call& call, std::string_view name);
inline bool is_set(const ops::Call& call, std::string_view name) {
  return setting(call, name) == "True";
}
std::optional<Storage> storage_setting(const ops::Call& call, std::string_view name);

inline std::optional<Storage> only_if(bool condition, Storage storage) {
  return condition ? std::optional(storage) : std::nullopt;
}

// Rules for Kernel::storage.
template <Storage kResult>
std::optional<Storage> always(const ops::Call& /*call*/, const Storages& /*inputs*/) {
  return kResult;
}
template <Storage kFirst, Storage kResult = kFirst>
std::optional<Storage> if_first_is(const ops::Call& /*call*/, const Storages& inputs) {
  return only_if(inputs[0] == kFirst, kResult);
}

}  // namespace emmex::sparse
