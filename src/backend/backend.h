#pragma once

// The interface between a Plan and a device's kernels. Launches are asynchronous, in the order of
// their stream.

#include <cstddef>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "backend/layout.h"
#include "emmex/context.h"
#include "engine/device.h"
#include "ir/graph.h"

namespace emmex::backend {

using engine::Stream;

/// The addresses of the operands' first elements, for one launch.
struct Launch {
  Stream& stream;
  std::span<std::byte* const> inputs;
  std::span<std::byte* const> outputs;
  std::byte* scratch;
};

class Kernel;

/// A packed layout in which a kernel wants one input, such as blocked filters.
struct Packing {
  /// Identifies the layout, as a cache key.
  std::string format;
  std::size_t size_bytes = 0;
  /// Packs the input from its layout in the KernelRequest.
  std::shared_ptr<const Kernel> kernel;
};

/// A primitive compiled for certain layouts. It is immutable, so many threads may launch it.
class Kernel {
 public:
  virtual ~Kernel() = default;
  virtual void launch(const Launch& launch) const = 0;
  virtual std::size_t scratch_bytes() const { return 0; }
  /// Whether the output may start at the input's address.
  virtual bool may_overwrite(int /*output*/, int /*input*/) const { return false; }
  virtual std::optional<Packing> packing(int /*input*/) const { return std::nullopt; }
  /// For a kernel that touches only parts of its operands: about how many bytes, if its output is
  /// its first input, or if it isn't.
  virtual std::optional<double> touched_bytes(bool /*is_in_place*/) const { return std::nullopt; }
  /// An estimate of the host memory that the kernel holds, for cache budgets.
  virtual std::size_t own_bytes() const { return 4096; }
  /// Whether a launch on a device's stream needs the host's help, and so can't be captured.
  virtual bool needs_host() const { return false; }
};

template <class... Choices>
bool is_one_of(const ir::Primitive& primitive) {
  return (std::holds_alternative<Choices>(primitive) || ...);
}

/// A primitive with the layouts of its operands, to be compiled.
struct KernelRequest {
  const ir::Primitive& primitive;
  std::vector<Layout> inputs;
  /// Dense, in the order that the back end chose; a copy's may have any order.
  std::vector<Layout> outputs;
  /// Whether the second input is a fixed weight, so that packing it is paid only once.
  bool keeps_weights = false;
  /// Whether many steps of one run read the second input, and would share its packed copy.
  bool shares_weights = false;
};

/// The fused program for a single Map, Cast or Reduce that no pass fused.
ir::Fused lone_program(const KernelRequest& request);

/// The axis orders in which a kernel wants its inputs and writes its outputs.
struct LayoutChoice {
  /// For each input, the order in which it must be dense, if there is one; may be short.
  std::vector<std::optional<ir::Axes>> inputs;
  ir::Axes output;
};

/// How a back end runs a node.
enum class Support {
  kKernel,
  kDecompose,
  /// Compute in float32.
  kWiden,
};

/// Chooses and compiles the kernels for one kind of device.
class Backend {
 public:
  virtual ~Backend() = default;

  virtual Support support(const ir::Node& node) const = 0;
  /// Whether a Map, Cast or Reduce may become part of an ir::Fused.
  virtual bool can_fuse(const ir::Node& node) const = 0;
  /// Whether a MatMul or Conv may be given an ir::Epilogue.
  virtual bool takes_epilogue(const ir::Node& node) const = 0;
  virtual LayoutChoice choose_layouts(const ir::Node& node,
                                      std::span<const Layout> inputs) const = 0;
  /// Never asked for a view (Broadcast, Reshape, Transpose, Slice) or for empty results.
  virtual std::shared_ptr<const Kernel> compile(const KernelRequest& request) const = 0;
  /// Fuses two kernels, where the second's first input is the first's only result. The fused kernel
  /// takes the first's inputs and then the second's others. Null unless it is faster.
  virtual std::shared_ptr<const Kernel> chained(
      const std::shared_ptr<const Kernel>& /*first*/,
      const std::shared_ptr<const Kernel>& /*second*/) const {
    return nullptr;
  }
  /// The calling thread's stream.
  virtual Stream& stream() const = 0;
  /// Null if its memory is the host's.
  virtual engine::Device* device() const { return nullptr; }
  /// Rewrites a simplified graph to suit the back end's libraries; null if nothing needs that.
  virtual std::unique_ptr<ir::Graph> prepared(const ir::Graph& /*graph*/) const { return nullptr; }
};

/// An engine::Device with its kernels. Every device is one.
class Accelerator : public engine::Device {
 public:
  virtual const Backend& backend() const = 0;
};

const Backend& cpu_backend();
const Backend& backend_for(Context context);

/// The stream of the back ends that finish each launch before they return.
Stream& host_stream();

// ir::Host, for the back ends whose memory is the host's.

LayoutChoice host_layouts(const ir::Node& node);
std::shared_ptr<const Kernel> host_kernel(const ir::Host& p, const KernelRequest& request);

}  // namespace emmex::backend
