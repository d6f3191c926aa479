// MXNet's operators that move or select elements, as TorchScript expressions.

#include <algorithm>

#include "emmex/ops/layout.h"
#include "emmex/ops/padding.h"
#include "emmex/ops/selection.h"
#include "interop/torchscript/export/forms.h"

namespace emmex::torchscript {
namespace {

using Bound = std::optional<std::int64_t>;

std::string dimension(const std::string& x, std::int64_t axis) {
  return text("torch.size({}, {})", x, axis);
}
std::string bound_literal(Bound bound) { return bound ? std::to_string(*bound) : "None"; }

// Each of Reshape's special codes consumes the next axes of the data, and yields some dimensions.
std::string reshaped(const Site& s) {
  const auto& p = s.options<op::Reshape>();
  Site::require(p.shape.rank() > 0, "target_shape");
  std::vector<std::int64_t> codes(p.shape.begin(), p.shape.end());
  if (p.reverse) std::ranges::reverse(codes);
  const std::string& x = s.in[0];
  std::int64_t used = 0;
  const auto next = [&] { return dimension(x, p.reverse ? -++used : used++); };
  std::string shape;
  const auto add = [&](const std::string& list) {
    shape = shape.empty() ? list : p.reverse ? list + " + " + shape : shape + " + " + list;
  };
  for (std::size_t i = 0; i < codes.size(); ++i) {
    if (codes[i] == -2) {
      add(text("torch.size({})[{}]", x,
               p.reverse ? text(":torch.dim({}) - {}", x, used) : text("{}:", used)));
      continue;
    }
    const std::string taken = next();
    if (codes[i] == -4) {
      if (i + 2 >= codes.size()) fail("in shape {}, -4 needs two dimensions after it", p.shape);
      for (const auto& [own, other] :
           {std::pair{codes[i + 1], codes[i + 2]}, {codes[i + 2], codes[i + 1]}})
        add(own < 0 ? text("[{} // {}]", taken, other) : text("[{}]", own));
      i += 2;
    } else {
      add("[" +
          (codes[i] == -3  ? taken + " * " + next()
           : codes[i] == 0 ? taken
                           : std::to_string(codes[i])) +
          "]");
    }
  }
  return text("torch.reshape({}, {})", x, shape);
}

std::string sliced(const std::string& x, std::int64_t axis, Bound begin, Bound end,
                   std::int64_t step) {
  if (step > 0)
    return text("torch.slice({}, {}, {}, {}, {})", x, axis, bound_literal(begin),
                bound_literal(end), step);
  // PyTorch has no steps backwards. Position i is position -1 - i of the flipped axis.
  const auto mirrored = [](Bound bound) { return bound ? Bound(-1 - *bound) : bound; };
  return sliced(text("torch.flip({}, [{}])", x, axis), axis, mirrored(begin), mirrored(end), -step);
}

std::string slice_form(const Site& s) {
  const auto& p = s.options<op::Slice>();
  Site::require(p.begin.size() == p.end.size(), "bounds of two lengths");
  std::string x = s.in[0];
  for (std::size_t axis = 0; axis < p.begin.size(); ++axis) {
    const std::int64_t step = axis < p.step.size() ? p.step[axis].value_or(1) : 1;
    if (step == 0) fail("a step must not be 0");
    x = sliced(x, static_cast<std::int64_t>(axis), p.begin[axis], p.end[axis], step);
  }
  return x;
}

std::string split(const Site& s) {
  const auto& p = s.options<op::SliceChannel>();
  const std::string parts = p.squeeze_axis
                                ? text("torch.unbind({}, {})", s.in[0], p.axis)
                                : text("torch.chunk({}, {}, {})", s.in[0], p.num_outputs, p.axis);
  return p.num_outputs == 1 ? parts + "[0]" : parts;
}

// The indices as a vector of int64 within the axis.
std::string places_in(const std::string& x, const std::string& indices, std::int64_t axis,
                      op::IndexMode mode) {
  const std::string whole = text("torch.to(torch.flatten({}), 4)", indices);
  const std::string size = dimension(x, axis);
  if (mode == op::IndexMode::kClip) return text("torch.clamp({}, 0, {} - 1)", whole, size);
  if (mode == op::IndexMode::kWrap) return text("torch.remainder({}, {})", whole, size);
  return text("torch.where({0} < 0, {0} + {1}, {0})", whole, size);
}

std::string taken(const std::string& x, const std::string& indices, std::int64_t axis,
                  op::IndexMode mode) {
  return text("torch.unflatten(torch.index_select({0}, {1}, {2}), {1}, torch.size({3}))", x, axis,
              places_in(x, indices, axis, mode), indices);
}

std::string picked(const Site& s) {
  const auto& p = s.options<op::Pick>();
  Site::require(p.axis && p.keepdims, "a result without the axis");
  return text(
      "torch.gather({0}, {1}, torch.reshape({2}, torch.size(torch.narrow({0}, {1}, 0, 1))))",
      s.in[0], *p.axis, places_in(s.in[0], s.in[1], *p.axis, p.mode));
}

// With the axis repeated to that dimension, which it has already unless it has 1.
std::string broadcast(const std::string& x, const std::string& like, std::int64_t axis,
                      const std::string& size) {
  const std::string before =
      axis < 0 ? text("torch.dim({}) - {}", like, -axis) : std::to_string(axis);
  return text("torch.expand({0}, [-1] * ({2}) + [{3}] + [-1] * (torch.dim({1}) - ({2}) - 1))", x,
              like, before, size);
}

std::string broadcast_like(const Site& s) {
  const auto& p = s.options<op::BroadcastLike>();
  if (!p.lhs_axes || !p.rhs_axes) return text("torch.expand_as({}, {})", s.in[0], s.in[1]);
  Site::require(p.lhs_axes->rank() == p.rhs_axes->rank(), "axes of two lengths");
  std::string x = s.in[0];
  for (int i = 0; i < p.lhs_axes->rank(); ++i)
    x = broadcast(x, s.in[0], (*p.lhs_axes)[i], dimension(s.in[1], (*p.rhs_axes)[i]));
  return x;
}

void add_shapes(Forms& forms) {
  forms["Reshape"] = reshaped;
  forms["reshape_like"] = [](const Site& s) {
    const auto& p = s.options<op::ReshapeLike>();
    return text(
        "torch.reshape({0}, torch.size({0})[:{2}] + torch.size({1})[{4}:{5}] + "
        "torch.size({0})[{3}:])",
        s.in[0], s.in[1], p.lhs_begin.value_or(0),
        p.lhs_end ? std::to_string(*p.lhs_end) : text("torch.dim({})", s.in[0]),
        p.rhs_begin.value_or(0), p.rhs_end ? std::to_string(*p.rhs_end) : "");
  };
  forms["Flatten"] = [](const Site& s) {
    return text("torch.flatten(torch.unsqueeze({}, -1), 1)", s.in[0]);
  };
  forms["expand_dims"] = [](const Site& s) {
    return text("torch.unsqueeze({}, {})", s.in[0], s.options<op::ExpandDims>().axis);
  };
  forms["squeeze"] = [](const Site& s) {
    const std::optional<Shape>& axes = s.options<op::Squeeze>().axis;
    return text("torch.atleast_1d(torch.squeeze({}{}))", s.in[0],
                axes ? ", " + list_literal(*axes) : "");
  };
  forms["transpose"] = [](const Site& s) {
    const Shape& axes = s.options<op::Transpose>().axes;
    return text("torch.permute({}, {})", s.in[0],
                axes.rank() > 0 ? list_literal(axes)
                                : text("[-1 - _i for _i in range(torch.dim({}))]", s.in[0]));
  };
  forms["SwapAxis"] = [](const Site& s) {
    const auto& p = s.options<op::SwapAxis>();
    return text("torch.transpose({}, {}, {})", s.in[0], p.dim1, p.dim2);
  };
  forms["broadcast_to"] = [](const Site& s) {
    Shape shape;
    for (const std::int64_t size : s.options<op::BroadcastTo>().shape)
      shape.push_back(size == 0 ? -1 : size);
    return text("torch.expand({}, {})", s.in[0], list_literal(shape));
  };
  forms["broadcast_like"] = broadcast_like;
}

// PyTorch lists the last axis first, and only its constant mode pads the batch or the channels.
std::string padded_form(const Site& s) {
  const auto& p = s.options<op::Pad>();
  const bool is_constant = p.mode == op::PadMode::kConstant;
  const int first = is_constant ? 0 : 4;
  Site::require(p.pad_width.rank() > first && p.pad_width.axes(0, first) == Shape::filled(first, 0),
                "this mode for the batch or the channels");
  Shape widths;
  for (int i = p.pad_width.rank() - 2; i >= first; i -= 2)
    widths = widths.followed_by(p.pad_width.axes(i, i + 2));
  if (is_constant)
    return text("torch.constant_pad_nd({}, {}, {})", s.in[0], list_literal(widths),
                s.number(p.constant_value));
  return text("torch.{}_pad{}d({}, {})",
              p.mode == op::PadMode::kEdge ? "replication" : "reflection", widths.rank() / 2,
              s.in[0], list_literal(widths));
}

}  // namespace

void add_layout_forms(Forms& forms) {
  add_shapes(forms);
  forms["Concat"] = forms["_rnn_param_concat"] = [](const Site& s) {
    return text("torch.cat({}, {})", list_literal(s.in), s.options<op::Concat>().dim);
  };
  forms["stack"] = [](const Site& s) {
    return text("torch.stack({}, {})", list_literal(s.in), s.options<op::Stack>().axis);
  };
  forms["tile"] = [](const Site& s) {
    const Shape& counts = s.options<op::Tile>().reps;
    return counts.rank() == 0 ? s.in[0] : text("torch.tile({}, {})", s.in[0], list_literal(counts));
  };
  forms["repeat"] = [](const Site& s) {
    const auto& p = s.options<op::Repeat>();
    return text("torch.repeat_interleave({}, {}, {})", s.in[0], p.repeats, bound_literal(p.axis));
  };
  forms["reverse"] = [](const Site& s) {
    return text("torch.flip({}, {})", s.in[0], list_literal(s.options<op::Reverse>().axis));
  };
  forms["pick"] = picked;
  forms["Pad"] = padded_form;
  forms["slice"] = slice_form;
  forms["slice_axis"] = [](const Site& s) {
    const auto& p = s.options<op::SliceAxis>();
    return sliced(s.in[0], p.axis, p.begin, p.end, 1);
  };
  forms["SliceChannel"] = split;
  forms["take"] = [](const Site& s) {
    const auto& p = s.options<op::Take>();
    return taken(s.in[0], s.in[1], p.axis, p.mode);
  };
  forms["Embedding"] = [](const Site& s) {
    return taken(s.in[1], s.in[0], 0, op::IndexMode::kClip);
  };
}

}  // namespace emmex::torchscript
