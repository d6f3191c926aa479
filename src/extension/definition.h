#pragma once

// An operator of an extension library.

#include "extension/library.h"
#include "ops/inference.h"
#include "passes/subgraph.h"

namespace emmex::extension {

/// What the library has for the CPU. Any callback may be null.
struct Definition {
  const Library* library;
  bool holds_subgraph;
  Callback parse, infer_types, infer_storages, infer_shapes, list_changed_inputs;
  Callback forward, backward, create_state;
};

/// The options of a call.
struct Use {
  const Definition* definition = nullptr;
  /// As the library gets them.
  Attrs attrs{};
  std::shared_ptr<const passes::Subgraph> graph{};
  /// At their end are those that a pass has added, of which the rules know nothing.
  std::vector<ops::Input> inputs{};
  int described_inputs = 0;
  std::vector<ops::Output> outputs{};
};

/// Shapes as the library's rules take them; what is unknown has no axes, or size 0.
struct ShapeList {
  explicit ShapeList(const std::vector<Shape>& shapes);

  std::vector<std::vector<unsigned>> dimensions;
  std::vector<unsigned*> pointers;
  std::vector<int> ranks;
};

void infer_shapes(const Use& use, ops::Shapes& s);
void infer_types(const Use& use, ops::Types& t);
std::vector<Storage> infer_storages(const Use& use, const std::vector<Storage>& inputs);

ops::OpaqueResult run(const Use& use, ops::OpaqueInputs& in);

}  // namespace emmex::extension
