#pragma once

// Maps a layer of src/nn to the MXNet operator that has its options. A traced model keeps such a
// layer as one node, which every export understands.

#include "emmex/function.h"
#include "nn/padding.h"
#include "nn/pooling.h"
#include "nn/resize.h"
#include "ops/operator.h"

namespace emmex::ops {

template <class Options>
Call call_of(op::Function<Options> function, std::type_identity_t<Options> options,
             std::size_t input_count = 1) {
  return typed_call(operator_named(function.op()), typeid(Options),
                    std::make_shared<const Options>(std::move(options)),
                    static_cast<int>(input_count));
}

// Each returns none unless MXNet 1.9 runs such an operator on data of that type.
std::optional<Call> call_for(const nn::Pad& layer, const ir::Type& data);
std::optional<Call> call_for(const nn::Pool& layer, const ir::Type& data);
std::optional<Call> call_for(const nn::Resize& layer, const ir::Type& data);

}  // namespace emmex::ops
