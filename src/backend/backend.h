#pragma once

// What a device gives the Plan. Launches are asynchronous, in the order of their stream.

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

struct Routine;

/// The addresses of the operands' first elements, for one launch.
struct Launch {
  Stream& stream;
  std::span<std::byte* const> inputs;
  std::span<std::byte* const> outputs;
  std::byte* scratch;
};

class Kernel;

/// A form of the kernel's own in which it reads an input, such as blocked filters.
struct Packing {
  /// Equal only for equal forms.
  std::string format;
  std::size_t size_bytes = 0;
  /// Makes the form, from the input as it was offered.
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
  /// About how much of the host's memory it holds, with the step that launches it.
  virtual std::size_t own_bytes() const { return 4096; }
  /// Whether a launch on a device's stream needs the host's help, and so can't be captured.
  virtual bool needs_host() const { return false; }
};

struct KernelRequest {
  const ir::Primitive& primitive;
  std::vector<Layout> inputs;
  /// Dense, in the order that the back end chose; a copy's may have any order.
  std::vector<Layout> outputs;
  /// Whether packing the second input would be done once for many launches.
  bool keeps_weights = false;
  /// Whether many steps of one run read it, and would share the packed form.
  bool shares_weights = false;
};

struct LayoutChoice {
  /// For each input, the order in which it must be dense, if there is one; may be short.
  std::vector<std::optional<ir::Axes>> inputs;
  ir::Axes output;
};

enum class Support {
  kKernel,
  kDecompose,
  /// Compute in float32.
  kWiden,
};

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
  /// One kernel for two, of which the second reads the first's only result as its first input. It
  /// takes the first's inputs, and then the second's others. Null if there is none that is faster.
  virtual std::shared_ptr<const Kernel> chained(
      const std::shared_ptr<const Kernel>& /*first*/,
      const std::shared_ptr<const Kernel>& /*second*/) const {
    return nullptr;
  }
  /// The calling thread's stream.
  virtual Stream& stream() const = 0;
  /// Null if its memory is the host's.
  virtual engine::Device* device() const { return nullptr; }
  virtual bool offers(const Routine& /*routine*/, const ir::Values& /*inputs*/) const {
    return false;
  }
  /// A simplified graph in the forms that suit its libraries; null if it has no wishes.
  virtual std::unique_ptr<ir::Graph> prepared(const ir::Graph& /*graph*/) const { return nullptr; }
};

/// What every engine::Device is.
class Accelerator : public engine::Device {
 public:
  virtual const Backend& backend() const = 0;
};

/// The obvious loops, in double precision and exact integers: the oracle of the tests.
const Backend& reference_backend();
const Backend& cpu_backend();
const Backend& backend_for(Context context);

/// The stream of the back ends that finish each launch before they return.
Stream& host_stream();

// ir::Host, for the back ends whose memory is the host's.

LayoutChoice host_layouts(const ir::Node& node);
std::shared_ptr<const Kernel> host_kernel(const ir::Host& p, const KernelRequest& request);

}  // namespace emmex::backend
