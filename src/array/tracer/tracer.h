#pragma once

// The tracer: calls are recorded on proxies, and run when someone needs elements. TorchScript, ONNX
// and Gluon's deferred compute all record here.

#include <memory_resource>
#include <optional>
#include <unordered_map>
#include <variant>

#include "array/invoke.h"

namespace emmex::tracer {

struct Operation;

/// Stands for an array that exists, or for a result of a recorded call. Its elements never change.
class Proxy {
 public:
  struct Slot {
    ir::Type type;
    /// None until it is computed or peeked at.
    NDArray array{};
    /// Null once it is computed.
    std::shared_ptr<Operation> producer{};
    int output = 0;
    /// Whether its array is someone else's.
    bool is_borrowed = false;
    /// Whether its array seldom changes, so that a Plan may keep what it derives from it.
    bool is_weight = false;
    /// Whether it depends on an array that has autograd's history.
    bool is_tracked = false;
    /// Whether it depends on a placeholder.
    bool is_symbolic = false;
    /// Its only element, where the host knows it: traced scripts do arithmetic on sizes in tensors.
    std::optional<std::variant<bool, Dim, double>> number{};
  };

  /// No tensor, as for a missing bias.
  Proxy() = default;
  explicit Proxy(std::shared_ptr<Slot> slot) : slot_(std::move(slot)) {}
  static Proxy of(const NDArray& array, bool is_weight = false);
  /// An input that has no elements, for work that will only be exported.
  static Proxy placeholder(ir::Type type);

  explicit operator bool() const { return slot_ != nullptr; }
  Slot& slot() const { return *slot_; }
  const ir::Type& type() const { return slot_->type; }
  DType dtype() const { return type().dtype; }
  const Shape& shape() const { return type().shape; }
  int rank() const { return shape().rank(); }

  bool operator==(const Proxy&) const = default;

 private:
  friend Operation;

  std::shared_ptr<Slot> slot_;
};

using Proxies = std::vector<Proxy>;

/// A recorded call. It lives as long as a proxy that needs it.
struct Operation {
  ops::Call call;
  /// Empty for a formula, which has its own.
  std::string key;
  /// As in graph::Node.
  ir::Origin origin;
  Proxies inputs;
  std::vector<std::weak_ptr<Proxy::Slot>> outputs;
  /// For deferred compute, which runs each call by itself, into arrays that its caller holds.
  RunOptions options;
  std::vector<NDArray> destinations;

  Operation(ops::Call recorded, Proxies operands);
  Operation(const Operation&) = delete;
  Operation& operator=(const Operation&) = delete;
  ~Operation();

  /// Its primitives, in a graph of their own.
  std::unique_ptr<ir::Graph> lowered() const;
  /// Gives an array to each of its results that someone holds.
  void resolve(const std::vector<NDArray>& results) const;
};

using Operations = std::vector<std::shared_ptr<Operation>>;

/// Checks a call against its inputs, and returns its visible outputs.
Proxies record(const ops::Call& call, const Proxies& inputs);

/// The recorded calls behind some proxies.
class Work {
 public:
  /// With `starts_at_peeked`, a proxy that was peeked at counts as a source.
  explicit Work(Proxies heads, bool starts_at_peeked = false);

  /// Each comes after those whose results it reads.
  const Operations& operations() const { return operations_; }
  /// The arrays and placeholders that they read.
  const Proxies& sources() const { return sources_; }

  /// As a graph, with a variable for each source in their order. It may hold formulas.
  Symbol symbol() const;
  /// A function of the sources, from a cache by the structure of the work.
  std::shared_ptr<const graph::Program> program() const;
  /// Submits that Program, and returns the heads' arrays.
  std::vector<NDArray> run(const RunOptions& options) const;
  /// The same without a gradient. The heads remember the arrays, but stay recorded.
  std::vector<NDArray> peek(const RunOptions& options) const;

 private:
  Proxies heads_;
  Operations operations_;
  Proxies sources_;
  // A script builds one for each call, so the map's nodes are allocated in blocks.
  std::pmr::monotonic_buffer_resource memory_;
  // The position of each operation, and of each source's slot, in its list.
  std::pmr::unordered_map<const void*, int> positions_{&memory_};
};

/// Records calls and keeps track of them, so that it can end a Plan where elements are needed.
class Tracer {
 public:
  Proxies record(const ops::Call& call, const Proxies& inputs);
  /// How many calls it has recorded since the last flush.
  std::size_t size() const { return recorded_.size(); }
  /// Those from `first` on that a proxy still needs.
  Operations pending(std::size_t first = 0) const;
  /// Submits them as one Program, and gives an array to each proxy that someone holds.
  void flush(const RunOptions& options);

 private:
  std::vector<std::weak_ptr<Operation>> recorded_;
};

}  // namespace emmex::tracer
