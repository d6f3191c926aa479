// cuDNN's fused attention, which never stores the scores. It has an operation for that from 9.13.1
// on, for 16-bit floats.

#include <algorithm>
#include <cmath>

#include "backend/cuda/libraries/dnn.h"
#include "base/lru_cache.h"

namespace emmex::cuda {

#if CUDNN_VERSION >= 91301

namespace {

// An allowance for each plan and its compiled kernel, since cuDNN doesn't tell their size.
constexpr std::size_t kPlanBytes = std::size_t{1} << 20;
constexpr std::size_t kMostPlanBytes = 256 * kPlanBytes;
constexpr int kMostConfigurations = 8;
// The query, the key, the value, the result and the scale.
constexpr std::array<std::int64_t, 5> kIds = {1, 2, 3, 4, 5};

class Descriptor {
 public:
  explicit Descriptor(cudnnBackendDescriptorType_t type)
      : owner_(owned<void>(cudnnBackendDestroyDescriptor, [&](void** made) {
          check(cudnnBackendCreateDescriptor(type, made), "cudnnBackendCreateDescriptor");
        })) {}

  cudnnBackendDescriptor_t get() const { return owner_.get(); }

  void set_all(cudnnBackendAttributeName_t name, cudnnBackendAttributeType_t type,
               std::size_t count, const void* values) const {
    check(cudnnBackendSetAttribute(get(), name, type, static_cast<std::int64_t>(count), values),
          "cudnnBackendSetAttribute");
  }
  template <class T>
  void set(cudnnBackendAttributeName_t name, cudnnBackendAttributeType_t type, T value) const {
    set_all(name, type, 1, static_cast<const void*>(&value));
  }
  /// cuDNN may go on using the other, so this keeps it.
  void link(cudnnBackendAttributeName_t name, const Descriptor& other) {
    set(name, CUDNN_TYPE_BACKEND_DESCRIPTOR, other.get());
    linked_.push_back(other);
  }
  void finalize() const { check(cudnnBackendFinalize(get()), "cudnnBackendFinalize"); }

 private:
  std::vector<Descriptor> linked_;
  std::shared_ptr<void> owner_;
};

Descriptor tensor(const ir::Type& type, std::int64_t id, bool is_on_host) {
  const Descriptor result(CUDNN_BACKEND_TENSOR_DESCRIPTOR);
  const Shape strides = Layout::row_major(type).strides;
  result.set(CUDNN_ATTR_TENSOR_DATA_TYPE, CUDNN_TYPE_DATA_TYPE, cudnn_type(type.dtype));
  result.set_all(CUDNN_ATTR_TENSOR_DIMENSIONS, CUDNN_TYPE_INT64, 4, &*type.shape.begin());
  result.set_all(CUDNN_ATTR_TENSOR_STRIDES, CUDNN_TYPE_INT64, 4, &*strides.begin());
  result.set(CUDNN_ATTR_TENSOR_UNIQUE_ID, CUDNN_TYPE_INT64, id);
  result.set(CUDNN_ATTR_TENSOR_BYTE_ALIGNMENT, CUDNN_TYPE_INT64, std::int64_t{16});
  if (is_on_host) result.set(CUDNN_ATTR_TENSOR_IS_BY_VALUE, CUDNN_TYPE_BOOLEAN, true);
  result.finalize();
  return result;
}

Descriptor graph_of(cudnnHandle_t handle, std::vector<ir::Type> types) {
  constexpr std::array kNames = {
      CUDNN_ATTR_OPERATION_SDPA_FWD_QDESC, CUDNN_ATTR_OPERATION_SDPA_FWD_KDESC,
      CUDNN_ATTR_OPERATION_SDPA_FWD_VDESC, CUDNN_ATTR_OPERATION_SDPA_FWD_ODESC,
      CUDNN_ATTR_OPERATION_SDPA_FWD_SCALEDESC};
  types.push_back({types[0].dtype, types[0].shape.with(3, types[2].shape[3])});
  types.push_back({DType::kFloat32, {1, 1, 1, 1}});
  Descriptor operation(CUDNN_BACKEND_OPERATION_SDPA_FWD_DESCRIPTOR);
  for (std::size_t i = 0; i < kNames.size(); ++i)
    operation.link(kNames[i], tensor(types[i], kIds[i], i + 1 == kNames.size()));
  operation.finalize();
  Descriptor graph(CUDNN_BACKEND_OPERATIONGRAPH_DESCRIPTOR);
  graph.link(CUDNN_ATTR_OPERATIONGRAPH_OPS, operation);
  graph.set(CUDNN_ATTR_OPERATIONGRAPH_HANDLE, CUDNN_TYPE_HANDLE, handle);
  graph.finalize();
  return graph;
}

struct Plan {
  Descriptor descriptor;
  Descriptor heuristics;
  std::int64_t workspace_bytes = 0;
};

std::optional<Plan> first_plan(cudnnHandle_t handle, const Descriptor& graph) {
  Descriptor heuristics(CUDNN_BACKEND_ENGINEHEUR_DESCRIPTOR);
  heuristics.link(CUDNN_ATTR_ENGINEHEUR_OPERATION_GRAPH, graph);
  heuristics.set(CUDNN_ATTR_ENGINEHEUR_MODE, CUDNN_TYPE_HEUR_MODE, CUDNN_HEUR_MODE_A);
  heuristics.finalize();
  std::vector<Descriptor> configurations;
  std::array<cudnnBackendDescriptor_t, kMostConfigurations> places{};
  for (auto& place : places)
    place = configurations.emplace_back(CUDNN_BACKEND_ENGINECFG_DESCRIPTOR).get();
  std::int64_t count = 0;
  check(cudnnBackendGetAttribute(heuristics.get(), CUDNN_ATTR_ENGINEHEUR_RESULTS,
                                 CUDNN_TYPE_BACKEND_DESCRIPTOR, kMostConfigurations, &count,
                                 static_cast<void*>(places.data())),
        "cudnnBackendGetAttribute");
  for (std::int64_t i = 0; i < std::min<std::int64_t>(count, kMostConfigurations); ++i) {
    Plan plan = {Descriptor(CUDNN_BACKEND_EXECUTION_PLAN_DESCRIPTOR), heuristics};
    plan.descriptor.set(CUDNN_ATTR_EXECUTION_PLAN_HANDLE, CUDNN_TYPE_HANDLE, handle);
    plan.descriptor.link(CUDNN_ATTR_EXECUTION_PLAN_ENGINE_CONFIG, configurations[i]);
    if (cudnnBackendFinalize(plan.descriptor.get()) != CUDNN_STATUS_SUCCESS) continue;
    std::int64_t given = 0;
    check(cudnnBackendGetAttribute(plan.descriptor.get(), CUDNN_ATTR_EXECUTION_PLAN_WORKSPACE_SIZE,
                                   CUDNN_TYPE_INT64, 1, &given, &plan.workspace_bytes),
          "cudnnBackendGetAttribute");
    return plan;
  }
  return std::nullopt;
}

// A plan's kernel goes with it, so the GPU must have finished first.
std::shared_ptr<const std::optional<Plan>> plan_for(Gpu& gpu, const std::vector<ir::Type>& types) {
  static auto* const cache = new LruCache<const std::optional<Plan>>(kMostPlanBytes);
  std::string key = std::to_string(gpu.id());
  for (const ir::Type& type : types) key += ir::describe(type);
  if (auto known = cache->find(key)) return known;
  const std::shared_ptr<std::optional<Plan>> plan(new std::optional<Plan>, [&gpu](auto* spent) {
    ignoring_errors([&] {
      gpu.compute().synchronize();
      const LibraryCall guard(gpu.handle());
      delete spent;
    });
  });
  // Any refusal, as of an older cuDNN or GPU, leaves the work to two matmuls and a softmax.
  ignoring_errors([&] {
    const Cudnn cudnn(gpu.compute());
    *plan = first_plan(cudnn.handle(), graph_of(cudnn.handle(), types));
  });
  cache->insert(std::move(key), plan, kPlanBytes);
  return plan;
}

}  // namespace

bool takes(Gpu& gpu, const ir::Attention& p, const ir::Values& inputs) {
  constexpr std::int64_t kWidthStep = 8;
  constexpr std::int64_t kLargestWidth = 128;
  const auto suits = [](ir::Value x) {
    return is_short_float(x.dtype()) && x.rank() == 4 && suits_cudnn(x.type()) &&
           x.shape()[2] > 1 && x.shape()[3] % kWidthStep == 0 && x.shape()[3] <= kLargestWidth;
  };
  const double scale = p.steps[0].number;
  return p.steps.size() == 2 && !p.is_gradient && scale > 0 && std::isfinite(scale) &&
         gpu.architecture() >= 80 && std::ranges::all_of(inputs, suits) &&
         plan_for(gpu, {inputs[0].type(), inputs[1].type(), inputs[2].type()})->has_value();
}

KernelPointer attention_kernel(Gpu& gpu, const ir::Attention& p, const KernelRequest& request) {
  const Layouts& in = request.inputs;
  const auto plan = plan_for(gpu, {in[0].type, in[1].type, in[2].type});
  Scratch scratch;
  scratch.add(plan->value().workspace_bytes);
  const auto launch = [plan, sizes = sizes_of(request),
                       factor = p.steps[0].number](const Launch& given) {
    with_aligned(given, sizes, [&](const Pointers& at) {
      auto scale = static_cast<float>(factor);
      const std::array<void*, kIds.size()> places = {at[0], at[1], at[2], at[3], &scale};
      const Cudnn cudnn(queue_of(given.stream));
      const Descriptor pack(CUDNN_BACKEND_VARIANT_PACK_DESCRIPTOR);
      pack.set_all(CUDNN_ATTR_VARIANT_PACK_UNIQUE_IDS, CUDNN_TYPE_INT64, kIds.size(), kIds.data());
      pack.set_all(CUDNN_ATTR_VARIANT_PACK_DATA_POINTERS, CUDNN_TYPE_VOID_PTR, places.size(),
                   static_cast<const void*>(places.data()));
      pack.set(CUDNN_ATTR_VARIANT_PACK_WORKSPACE, CUDNN_TYPE_VOID_PTR, given.scratch);
      pack.finalize();
      check(cudnnBackendExecute(cudnn.handle(), plan->value().descriptor.get(), pack.get()),
            "cudnnBackendExecute");
    });
  };
  return kernel_of({launch, scratch});
}

#else

bool takes(Gpu& /*gpu*/, const ir::Attention& /*p*/, const ir::Values& /*inputs*/) { return false; }

KernelPointer attention_kernel(Gpu& /*gpu*/, const ir::Attention& /*p*/,
                               const KernelRequest& /*request*/) {
  fail("fused attention needs cuDNN 9.13.1 or later");
}

#endif

}  // namespace emmex::cuda
