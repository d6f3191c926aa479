// The structs of 0.9's Custom operators, as the callback lists that later versions take.

#include <array>

// First, since it hides a later type of the same name.
#include "emmex/c/mxnet_0_9.h"

// The rest.
#include "c_api/support/guard.h"
#include "c_api/support/host_operators.h"

using namespace emmex::c_api;

namespace {

// It is the context of each callback in the list, and the delete callback frees it.
template <class Info, std::size_t kSlots>
struct Adapter {
  Info info{};
  std::array<MXGenericCallback, kSlots> callbacks{};
  std::array<void*, kSlots> contexts{};

  static const Info& info_of(void* context) { return static_cast<Adapter*>(context)->info; }

  static int destroy(void* context) {
    const std::unique_ptr<Adapter> self(static_cast<Adapter*>(context));
    return self->info.del == nullptr || self->info.del(self->info.p_del) ? 1 : 0;
  }

  template <class... Functions>
  MXCallbackList list(Functions... functions) {
    callbacks = {reinterpret_cast<MXGenericCallback>(reinterpret_cast<void (*)()>(functions))...};
    contexts.fill(this);
    return {kSlots, callbacks.data(), contexts.data()};
  }
};

using Instance = Adapter<CustomOpInfo, 3>;
using Property = Adapter<CustomOpPropInfo, 7>;

template <class... Parameters, class... Arguments>
int status_of(bool (*callback)(Parameters...), Arguments... arguments) {
  return callback != nullptr && callback(arguments...) ? 1 : 0;
}

int forward(int count, void** arrays, int* tags, const int* requests, int is_train, void* context) {
  const CustomOpInfo& info = Instance::info_of(context);
  return status_of(info.forward, count, arrays, tags, requests, is_train != 0, info.p_forward);
}

int backward(int count, void** arrays, int* tags, const int* requests, int is_train,
             void* context) {
  const CustomOpInfo& info = Instance::info_of(context);
  return status_of(info.backward, count, arrays, tags, requests, is_train != 0, info.p_backward);
}

template <auto kCallback, auto kContext>
int list_names(char*** names, void* context) {
  const CustomOpPropInfo& info = Property::info_of(context);
  return status_of(info.*kCallback, names, info.*kContext);
}

int infer_shape(int count, int* ranks, int** dimensions, void* context) {
  const CustomOpPropInfo& info = Property::info_of(context);
  return status_of(info.infer_shape, count, ranks, reinterpret_cast<unsigned**>(dimensions),
                   info.p_infer_shape);
}

int declare_dependency(const int* output_gradients, const int* inputs, const int* outputs,
                       int* count, int** needed, void* context) {
  const CustomOpPropInfo& info = Property::info_of(context);
  return status_of(info.declare_backward_dependency, output_gradients, inputs, outputs, count,
                   needed, info.p_declare_backward_dependency);
}

int create_operator(const char* device, int count, unsigned** dimensions, int* ranks, int* dtypes,
                    MXCallbackList* list, void* context) {
  const CustomOpPropInfo& info = Property::info_of(context);
  auto instance = std::make_unique<Instance>();
  if (status_of(info.create_operator, device, count, dimensions, ranks, dtypes, &instance->info,
                info.p_create_operator) == 0)
    return 0;
  *list = instance.release()->list(Instance::destroy, forward, backward);
  return 1;
}

}  // namespace

int MXCustomOpRegister(const char* op_type, CustomOpPropCreator creator) {
  return guard([&] {
    not_null(creator, "creator");
    register_host_operator(op_type, [creator](const char* name, int count, const char** keys,
                                              const char** values, MXCallbackList* list) {
      using Info = CustomOpPropInfo;
      auto property = std::make_unique<Property>();
      if (!creator(name, count, keys, values, &property->info)) return 0;
      *list = property.release()->list(
          Property::destroy, list_names<&Info::list_arguments, &Info::p_list_arguments>,
          list_names<&Info::list_outputs, &Info::p_list_outputs>,
          list_names<&Info::list_auxiliary_states, &Info::p_list_auxiliary_states>, infer_shape,
          declare_dependency, create_operator);
      return 1;
    });
  });
}
