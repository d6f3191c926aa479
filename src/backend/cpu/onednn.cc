#include "backend/cpu/onednn.h"

#include <algorithm>
#include <cstring>
#include <oneapi/dnnl/dnnl_threadpool.hpp>

#include "backend/cpu/gemm_loops.h"
#include "base/error.h"
#include "base/process.h"
#include "base/thread_pool.h"
#include "emmex/runtime.h"
#include "engine/memory.h"

namespace emmex::backend::cpu {
namespace {

using Desc = dnnl::memory::desc;

class PoolAdapter final : public dnnl::threadpool_interop::threadpool_iface {
 public:
  int get_num_threads() const override { return threads; }
  bool get_in_parallel() const override { return in_parallel_task(); }
  void parallel_for(int count, const std::function<void(int, int)>& body) override {
    parallel_tasks(count, [&](int task) { body(task, count); });
  }
  std::uint64_t get_flags() const override { return 0; }
  void wait() override {}

  int threads = 1;
};

struct ThreadState {
  PoolAdapter pool;
  dnnl::stream stream = dnnl::threadpool_interop::make_stream(onednn_engine(), &pool);
};

// A primitive splits its work for the thread count that it was made with, so it must always be told
// that count, even after the pool is resized.
dnnl::stream& stream_for(int threads) {
  thread_local ThreadState state;
  state.pool.threads = threads;
  dnnl_threadpool_interop_set_max_concurrency(threads);
  return state.stream;
}

dnnl::memory::dims onednn_dims(const Shape& shape) { return {shape.begin(), shape.end()}; }

dnnl::memory::data_type data_type_of(DType dtype) {
  using enum dnnl::memory::data_type;
  if (dtype == DType::kUint8) return u8;
  if (dtype == DType::kInt8) return s8;
  return dtype == DType::kInt32 ? s32 : f32;
}

// Weights for signed data are followed by their sums, which only the size shows.
std::string format_of(const Desc& desc) {
  const auto listed = [](const dnnl::memory::dims& dims) { return Shape(dims); };
  return text("onednn {} {} {} {} {}", listed(desc.get_padded_dims()), listed(desc.get_strides()),
              listed(desc.get_inner_blks()), listed(desc.get_inner_idxs()), desc.get_size());
}

std::size_t aligned(std::size_t size_bytes) {
  return (size_bytes / engine::kAlignmentBytes + 1) * engine::kAlignmentBytes;
}

class OnednnKernel final : public Kernel {
 public:
  OnednnKernel(const dnnl::primitive_desc_base& description, std::vector<OnednnOperand> inputs,
               OnednnOperand output, const ir::Epilogue& epilogue)
      : primitive_(description.get()),
        scratch_desc_(description.scratchpad_desc()),
        inputs_(std::move(inputs)),
        output_(std::move(output)),
        epilogue_(epilogue) {
    dnnl_threadpool_interop_get_max_concurrency(&threads_);
    const auto wanted = [&](int argument) {
      return description.query_md(dnnl::query::exec_arg_md, argument);
    };
    packings_.resize(inputs_.size() + 1);
    for (std::size_t i = 0; i < inputs_.size(); ++i) {
      const Desc packed = wanted(inputs_[i].argument);
      if (packed.is_zero() || packed == inputs_[i].desc) continue;
      packings_[i] = {format_of(packed), packed.get_size(), reorder(inputs_[i].desc, packed)};
      inputs_[i].desc = packed;
    }
    if (const Desc packed = wanted(output_.argument); packed != output_.desc) {
      unpack_ = reorder(packed, output_.desc);
      output_.desc = packed;
    }
  }

  void launch(const Launch& launch) const override {
    if (epilogue_.residual && launch.inputs.back() != launch.outputs[0]) copy_residual(launch);
    std::byte* const result = unpack_ ? launch.scratch : launch.outputs[0];
    std::byte* const scratch = launch.scratch + staged_bytes();
    std::unordered_map<int, dnnl::memory> arguments;
    const auto bind = [&](int argument, const Desc& desc, std::byte* data) {
      arguments.emplace(argument, dnnl::memory(desc, onednn_engine(), data));
    };
    try {
      for (std::size_t i = 0; i < inputs_.size(); ++i) {
        bind(inputs_[i].argument, inputs_[i].desc, launch.inputs[i]);
      }
      bind(output_.argument, output_.desc, result);
      if (scratch_desc_.get_size() > 0) bind(DNNL_ARG_SCRATCHPAD, scratch_desc_, scratch);
      primitive_.execute(stream_for(threads_), arguments);
    } catch (const dnnl::error& error) {
      fail("oneDNN: {}", error.what());
    }
    if (unpack_) unpack_->launch({launch.stream, {&result, 1}, launch.outputs, scratch});
    if (epilogue_.activation) activate(reinterpret_cast<float*>(launch.outputs[0]));
  }

  std::size_t scratch_bytes() const override {
    return staged_bytes() +
           std::max(scratch_desc_.get_size(), unpack_ ? unpack_->scratch_bytes() : 0);
  }

  // Most of it is the buffer of its generated code.
  std::size_t own_bytes() const override { return std::size_t{256} << 10; }

  bool may_overwrite(int /*output*/, int input) const override {
    return epilogue_.residual && input == std::ssize(inputs_);
  }

  std::optional<Packing> packing(int input) const override { return packings_[input]; }

 private:
  static KernelPointer reorder(const Desc& from, const Desc& to) {
    const dnnl::reorder::primitive_desc description(onednn_engine(), from, onednn_engine(), to,
                                                    attributes_for());
    return std::make_shared<OnednnKernel>(description,
                                          std::vector<OnednnOperand>{{DNNL_ARG_FROM, from}},
                                          OnednnOperand{DNNL_ARG_TO, to}, ir::Epilogue());
  }

  std::size_t staged_bytes() const { return unpack_ ? aligned(output_.desc.get_size()) : 0; }

  // oneDNN's own activations turn NaN into a number.
  void activate(float* values) const {
    parallel_ranges(static_cast<std::int64_t>(output_.desc.get_size() / sizeof(float)), kGrain,
                    [&](std::int64_t begin, std::int64_t end) {
                      gemm_loops().activate(epilogue_.activation, values + begin, end - begin);
                    });
  }

  // The primitive adds to what its output holds. Mostly the Plan has put the residual there.
  void copy_residual(const Launch& launch) const {
    parallel_ranges(static_cast<std::int64_t>(output_.desc.get_size()), 4 * kGrain,
                    [&](std::int64_t begin, std::int64_t end) {
                      std::memcpy(launch.outputs[0] + begin, launch.inputs.back() + begin,
                                  end - begin);
                    });
  }

  dnnl::primitive primitive_;
  Desc scratch_desc_;
  std::vector<OnednnOperand> inputs_;
  OnednnOperand output_;
  ir::Epilogue epilogue_;
  int threads_ = 1;
  std::vector<std::optional<Packing>> packings_;
  KernelPointer unpack_;
};

}  // namespace

const dnnl::engine& onednn_engine() {
  static const auto* const engine = [] {
    // Plans keep their primitives, within a budget. oneDNN's own cache need only serve a model's
    // equal layers.
    dnnl::set_primitive_cache_capacity(64);
    return new dnnl::engine(dnnl::engine::kind::cpu, 0);
  }();
  return *engine;
}

KernelPointer with_onednn(FunctionRef<KernelPointer()> build) {
  const ExitDelay delay;
  try {
    dnnl_threadpool_interop_set_max_concurrency(thread_count());
    return build();
  } catch (const dnnl::error& error) {
    fail("oneDNN: {}", error.what());
  }
}

Desc desc_of(const Layout& layout) {
  return {onednn_dims(layout.shape()), data_type_of(layout.dtype()), onednn_dims(layout.strides)};
}

Desc any_desc(const ir::Type& type) {
  return {onednn_dims(type.shape), data_type_of(type.dtype), dnnl::memory::format_tag::any};
}

dnnl::primitive_attr attributes_for(const ir::Epilogue& epilogue) {
  dnnl::post_ops steps;
  if (epilogue.residual) steps.append_sum();
  dnnl::primitive_attr attributes;
  attributes.set_post_ops(steps);
  attributes.set_scratchpad_mode(dnnl::scratchpad_mode::user);
  attributes.set_fpmath_mode(dnnl::fpmath_mode::strict);
  return attributes;
}

KernelPointer onednn_kernel(const dnnl::primitive_desc& description,
                            std::vector<OnednnOperand> inputs, OnednnOperand output,
                            const ir::Epilogue& epilogue) {
  return std::make_shared<OnednnKernel>(description, std::move(inputs), std::move(output),
                                        epilogue);
}

}  // namespace emmex::backend::cpu
