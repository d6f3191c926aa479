#pragma once

// Tensor work is not run as a script asks for it, but collected until someone needs elements.
// It then runs as one Program, which is cached by the structure of the work.

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "emmex/symbol.h"
#include "interop/torchscript/ivalue.h"
#include "ops/operator.h"

namespace emmex::torchscript {

/// An array that exists, or one that pending work will give. Its elements never change.
class Proxy {
 public:
  struct Slot {
    ir::Type type;
    /// None until it is computed.
    NDArray array{};
    /// The pending operation that gives it, or -1.
    int operation = -1;
    int output = 0;
    /// How many pending operations hold it; any other holder needs it to be stored.
    int readers = 0;
    /// Whether its array is someone else's.
    bool is_borrowed = false;
    /// Whether it depends on an array that has autograd's history.
    bool is_tracked = false;
    /// Whether it depends on a placeholder.
    bool is_symbolic = false;
    /// Its only element, where the host knows it: traced code does its sums of dimensions in
    /// tensors.
    std::optional<IValue> number{};
  };

  /// No tensor, as for a missing bias.
  Proxy() = default;
  explicit Proxy(Slot slot) : slot_(std::make_shared<Slot>(std::move(slot))) {}
  static Proxy of(const NDArray& array);
  /// An input that has no elements, for work that will only be captured.
  static Proxy placeholder(ir::Type type);

  explicit operator bool() const { return slot_ != nullptr; }
  Slot& slot() const { return *slot_; }
  DType dtype() const { return slot_->type.dtype; }
  const Shape& shape() const { return slot_->type.shape; }
  int rank() const { return shape().rank(); }
  long holders() const { return slot_.use_count(); }

  bool operator==(const Proxy&) const = default;

 private:
  std::shared_ptr<Slot> slot_;
};

using Proxies = std::vector<Proxy>;

/// Pending work as a graph.
struct Capture {
  Symbol symbol;
  /// For each of the graph's variables, in NodeOrder's order.
  Proxies variables;
};

class Pending {
 public:
  std::size_t size() const { return operations_.size(); }

  /// Checks an operator against its inputs, and gives its visible outputs.
  Proxies add(const ops::Call& call, const Proxies& inputs);
  /// Has the work run in training mode, which only BatchNorm looks at.
  void require_training() { training_ = true; }
  bool is_training() const { return training_; }

  /// Submits the work, and gives an array to each proxy that someone holds.
  void flush();
  /// The work behind those proxies, which stays pending.
  Capture capture(const Proxies& heads) const;

 private:
  struct Operation {
    ops::Call call;
    std::string key;
    Proxies inputs;
    Proxies outputs;
  };

  std::vector<bool> operations_behind(const Proxies& heads) const;
  std::string key_of(const Proxies& heads, Proxies& arrays) const;

  std::vector<Operation> operations_;
  bool training_ = false;
};

}  // namespace emmex::torchscript
