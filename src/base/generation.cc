#include "base/generation.h"

#include <utility>

namespace emmex {
namespace {

thread_local bool is_in_mxnet_2 = false;

}  // namespace

bool follows_mxnet_2() { return is_in_mxnet_2; }

GenerationScope::GenerationScope(bool is_mxnet_2)
    : was_mxnet_2_(std::exchange(is_in_mxnet_2, is_mxnet_2)) {}
GenerationScope::~GenerationScope() { is_in_mxnet_2 = was_mxnet_2_; }

}  // namespace emmex
