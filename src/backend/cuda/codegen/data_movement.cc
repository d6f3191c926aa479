// Generates the kernels of Concat, SliceUpdate, Gather, the scatters and RandomBits.

#include "backend/cuda/codegen/kernels.h"
#include "ir/build.h"

namespace emmex::cuda {
namespace {

// Up to this many updates for a line, one thread applies them in turn.
constexpr std::int64_t kMostSerialUpdates = 16;

// A copy into a block of the output.
struct Placed {
  Placed(const Layout& part, const Layout& whole, const Shape& begin, const Shape& step)
      : copy(copy_pass(part, whole.stepped(step, part.shape()))),
        offset_bytes(whole.offset_bytes(begin).pinned()) {}

  void operator()(const Launch& launch, std::size_t input) const {
    copy(launch.stream, {launch.inputs[input], launch.outputs[0] + offset_bytes});
  }

  Pass copy;
  std::int64_t offset_bytes;
};

// For a kernel that changes a copy of its first input, which it may also do in place.
KernelPointer on_copy_of_base(KernelSpec spec, const KernelRequest& request) {
  const Layout& base = request.inputs[0];
  spec.launch = [change = std::move(spec.launch),
                 copy = copy_pass(base, request.outputs[0])](const Launch& launch) {
    if (launch.inputs[0] != launch.outputs[0])
      copy(launch.stream, {launch.inputs[0], launch.outputs[0]});
    change(launch);
  };
  spec.may_overwrite = [matches = base.matches(request.outputs[0])](int /*output*/, int input) {
    return matches && input == 0;
  };
  return kernel_of(std::move(spec));
}

// Writes a kernel that walks an array of indices, an array of values of the same shape (`beside`),
// and the array that they index.
struct IndexWriter {
  enum class Thread { kForEachIndex, kForEachLine };

  IndexWriter(const Layout& indices, const Layout& beside, const Layout& indexed, int axis,
              Thread thread)
      : arrays(out.arrays({indices, beside, indexed})) {
    const Shape& shape = indices.shape();
    const Layout counter = {indices.type, Shape::filled(shape.rank(), 0).with(axis, 1)};
    const Layouts operands = {indices, beside, pinned_along(indexed, {axis}, shape), counter};
    ir::Axes order = beside.is_broadcast() ? indexed.order() : beside.order();
    if (thread == Thread::kForEachLine) std::erase(order, axis);
    const Space space(operands, order);
    Codes offsets = out.offsets(space, out.each_thread(space.dimensions.size()));
    if (thread == Thread::kForEachLine) {
      const Code step = out.loop(shape[axis]);
      for (std::size_t i = 0; i < offsets.size(); ++i)
        offsets[i] += text(" + {} * {}", step, out.number(operands[i].strides[axis]));
    }
    const Code index =
        text("(I)clamped({}, {})", arrays[0].load(offsets[0]), out.number(indexed.shape()[axis]));
    place =
        out.define("I", text("{} + {} * {}", offsets[2], index, out.number(indexed.strides[axis])));
    own = offsets[1];
    position = offsets[3];
  }

  const Array& beside() const { return arrays[1]; }
  const Array& indexed() const { return arrays[2]; }

  Writer out;
  std::vector<Array> arrays;
  /// The offsets of the value beside the index and of the element that it names.
  Code own;
  Code place;
  /// The index's own position along the axis.
  Code position;
};

using enum IndexWriter::Thread;

// The type of CUDA's atomicAdd for that dtype, or null.
const char* atomic_type(DType dtype) {
  if (size_of(dtype) < 4) return nullptr;
  if (is_floating(dtype)) return stored_type(dtype);
  return size_of(dtype) == 4 ? "u32" : "u64";
}

Pass serial_scatter(int axis, bool adds, const KernelRequest& request) {
  IndexWriter at(request.inputs[1], request.inputs[2], request.outputs[0], axis, kForEachLine);
  const DType dtype = at.indexed().dtype;
  const Code update = at.beside().load(at.own);
  at.out.add(at.indexed().store(
      at.place,
      adds ? mapped(ir::Opcode::kAdd, dtype, {at.indexed().load(at.place), update}) : update));
  return at.out.finish();
}

Pass atomic_scatter(int axis, const KernelRequest& request) {
  IndexWriter at(request.inputs[1], request.inputs[2], request.outputs[0], axis, kForEachIndex);
  at.out.add("atomicAdd(({0}*){1} + {2}, ({0}){3});", atomic_type(at.indexed().dtype),
             at.indexed().pointer, at.place, at.beside().load(at.own));
  return at.out.finish();
}

// Of several updates for one element the last must win, so atomicMax first finds which that is.
KernelSpec scatter_last_wins(int axis, const KernelRequest& request) {
  const Layout winners = {{DType::kUint64, request.outputs[0].shape()}, request.outputs[0].strides};
  std::vector<Pass> rounds;
  for (int round = 0; round < 3; ++round) {
    IndexWriter at(request.inputs[1], request.inputs[2], request.outputs[0], axis, kForEachIndex);
    const Code winner = text("{}[{}]", at.out.array(winners).pointer, at.place);
    const Codes statements = {text("{} = 0;", winner),
                              text("atomicMax(&{}, (u64)({}));", winner, at.position),
                              text("if ({} == (u64)({})) {}", winner, at.position,
                                   at.indexed().store(at.place, at.beside().load(at.own)))};
    at.out.add(statements[round]);
    rounds.push_back(at.out.finish());
  }
  KernelSpec spec = {[rounds](const Launch& launch) {
    for (const Pass& round : rounds)
      round(launch.stream, {launch.inputs[1], launch.inputs[2], launch.outputs[0], launch.scratch});
  }};
  spec.scratch.add(winners.type.size_bytes());
  return spec;
}

}  // namespace

KernelPointer concat_kernel(const ir::Concat& p, const KernelRequest& request) {
  const int rank = request.outputs[0].rank();
  std::vector<Placed> parts;
  Shape begin = Shape::filled(rank, 0);
  for (const Layout& part : request.inputs) {
    parts.emplace_back(part, request.outputs[0], begin, Shape::filled(rank, 1));
    begin[p.axis] += part.shape()[p.axis];
  }
  return kernel_of(KernelSpec{[parts](const Launch& launch) {
    for (std::size_t i = 0; i < parts.size(); ++i) parts[i](launch, i);
  }});
}

KernelPointer slice_update_kernel(const ir::SliceUpdate& p, const KernelRequest& request) {
  const Placed part(request.inputs[1], request.outputs[0], p.begin, p.step);
  return on_copy_of_base({[part](const Launch& launch) { part(launch, 1); }}, request);
}

KernelPointer gather_kernel(const ir::Gather& p, const KernelRequest& request) {
  IndexWriter at(request.inputs[1], request.outputs[0], request.inputs[0], p.axis, kForEachIndex);
  at.out.add("{}[{}] = {}[{}];", at.beside().pointer, at.own, at.indexed().pointer, at.place);
  return kernel_of(KernelSpec{[pass = at.out.finish()](const Launch& launch) {
    pass(launch.stream, {launch.inputs[1], launch.outputs[0], launch.inputs[0]});
  }});
}

KernelPointer scatter_kernel(int axis, bool adds, const KernelRequest& request) {
  const DType dtype = request.outputs[0].dtype();
  const bool is_short = request.inputs[1].shape()[axis] <= kMostSerialUpdates;
  if (!adds && !is_short) return on_copy_of_base(scatter_last_wins(axis, request), request);
  const bool is_serial = is_short || atomic_type(dtype) == nullptr ||
                         (is_floating(dtype) && settings().is_deterministic);
  const Pass pass = is_serial ? serial_scatter(axis, adds, request) : atomic_scatter(axis, request);
  return on_copy_of_base({[pass](const Launch& launch) {
                           pass(launch.stream,
                                {launch.inputs[1], launch.inputs[2], launch.outputs[0]});
                         }},
                         request);
}

// A thread makes one block of four words, which is four numbers of 24 bits or two of 53.
KernelPointer random_kernel(const ir::RandomBits& p, const KernelRequest& request) {
  const bool is_64bit = p.type.dtype == DType::kUint64;
  const int in_block = is_64bit ? 2 : 4;
  Writer out;
  const Array key = out.array(request.inputs[0]);
  const Array bits = out.array(request.outputs[0]);
  const Code block = out.each_thread(divided_up(p.type.shape.size(), in_block));
  const Code counter = key.load(out.number(request.inputs[0].strides[0]));
  const Code mixed = out.define(
      "Words",
      text("philox({}, {}, {})", counter, out.constant(DType::kUint64, p.stream), key.load("0")));
  const Code words = out.define(
      "Words", text("philox({0}, joined({1}.at[3], {1}.at[2]), joined({1}.at[1], {1}.at[0]))",
                    block, mixed));
  const Code count = out.number(p.type.shape.size());
  for (int i = 0; i < in_block; ++i) {
    const Code index = text("{} * {} + {}", block, in_block, i);
    out.add("if ({} < {}) {}", index, count,
            bits.store(index, is_64bit ? text("joined({0}.at[{1}], {0}.at[{2}]) >> 11", words,
                                              2 * i, 2 * i + 1)
                                       : text("{}.at[{}] >> 8", words, i)));
  }
  return kernel_of(out.finish());
}

}  // namespace emmex::cuda
