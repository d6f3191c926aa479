#pragma once

// What convolution and pooling share: their layouts and their sliding windows.

#include <optional>

#include "emmex/ops/convolution.h"
#include "ops/registry.h"

namespace emmex::ops {

/// Converts between an operator's layout and the primitives' (batch, channels, ...).
class ChannelOrder {
 public:
  /// Throws unless the layout has that many axes besides the batch and the channels.
  ChannelOrder(std::optional<op::Layout> layout, int spatial_rank);

  /// The port's shape with the channels first; it is given a rank if it has none.
  Shape shape_at(Shapes& s, int port) const;
  /// Unifies the port with a shape that has the channels first.
  void unify(Shapes& s, int port, const Shape& shape) const;
  Value channels_first(Value x) const { return transpose(x, to_first_); }
  Value restored(Value x) const { return transpose(x, ir::inverse_of(to_first_)); }

 private:
  ir::Axes to_first_;
};

template <class Options>
Param layout_param(std::optional<op::Layout> Options::* member) {
  return param(member, "layout", "The order of the axes; by default the channels follow the batch.")
      .one_of({"NCDHW", "NCHW", "NCW", "NDHWC", "NHWC", "NWC"});
}

template <class P>
Params window_params() {
  return {required(&P::kernel, "kernel", "The window's dimensions.").at_least(1),
          param(&P::stride, "stride", "The window's step; 1 by default.").at_least(1),
          param(&P::dilate, "dilate", "The distance between the window's taps; 1 by default.")
              .at_least(1),
          param(&P::pad, "pad", "The padding on each side; 0 by default.").at_least(0)};
}

/// A tuple with an item for each of the kernel's axes; an empty one stands for `fallback`.
Shape per_axis(const Shape& given, const Shape& kernel, std::int64_t fallback,
               std::string_view name);

/// A window with the same padding on both sides.
ir::Window window_of(const Shape& kernel, const Shape& stride, const Shape& dilate,
                     const Shape& pad);

/// The window's positions over data with the channels first, as far as its dimensions are known.
Shape positions_over(const ir::Window& window, const Shape& data);

}  // namespace emmex::ops
