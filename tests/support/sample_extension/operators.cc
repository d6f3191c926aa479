// scaled_sum    a + scale * b, with a gradient
// counted       adds to its data the number of its instance's calls, and adds 1 to its second input
// doubled       twice a sparse array
// noise         the next number of the first generator, in every element
// held_exp      a subgraph of exp nodes; it adds the extra input that a pass may have given it

#include "support/sample_extension/operators.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <random>
#include <vector>

namespace sample {
namespace {

struct Array {
  float* values;
  std::int64_t size;
  std::int64_t* indices;
  std::int64_t index_count;
  std::int64_t* row_starts;
  std::int64_t row_start_count;
};

struct Call {
  Attributes attributes;
  int calls = 0;
  std::vector<Array> in{};
  std::vector<Array> out{};
  AllocateSparse allocate_sparse = nullptr;
  void* sparse_context = nullptr;
  std::mt19937* generator = nullptr;
};

int scaled_sum(Call& c) {
  if (!c.attributes.contains("scale")) return failure("scaled_sum needs a scale");
  for (std::int64_t i = 0; i < c.out[0].size; ++i)
    c.out[0].values[i] = c.in[0].values[i] + (std::stof(c.attributes["scale"]) * c.in[1].values[i]);
  return 1;
}

int scaled_sum_backward(Call& c) {
  for (std::int64_t i = 0; i < c.out[0].size; ++i) {
    c.out[0].values[i] = c.in[0].values[i];
    c.out[1].values[i] = std::stof(c.attributes["scale"]) * c.in[0].values[i];
  }
  return 1;
}

int counted(Call& c) {
  ++c.calls;
  for (std::int64_t i = 0; i < c.out[0].size; ++i) {
    c.out[0].values[i] = c.in[0].values[i] + static_cast<float>(c.calls);
    c.in[1].values[i] += 1;
  }
  return 1;
}

int doubled(Call& c) {
  const Array& x = c.in[0];
  Array y{};
  void* values = nullptr;
  c.allocate_sparse(c.sparse_context, 0, static_cast<int>(x.index_count),
                    static_cast<int>(x.row_start_count), &values, &y.indices, &y.row_starts);
  std::transform(x.values, x.values + x.size, static_cast<float*>(values),
                 [](float v) { return 2 * v; });
  std::copy_n(x.indices, x.index_count, y.indices);
  std::copy_n(x.row_starts, x.row_start_count, y.row_starts);
  return 1;
}

int noise(Call& c) {
  std::fill_n(c.out[0].values, c.out[0].size, static_cast<float>((*c.generator)() % 1000000));
  return 1;
}

int held_exp(Call& c) {
  const std::string& json = c.attributes["subgraph_sym_json"];
  std::copy_n(c.in[0].values, c.out[0].size, c.out[0].values);
  for (std::int64_t i = 0; i < c.out[0].size; ++i) {
    float& y = c.out[0].values[i];
    for (const char* op : {"\"exp\"", "\"_npi_exp\""}) {
      for (auto at = json.find(op); at != std::string::npos; at = json.find(op, at + 1))
        y = std::exp(y);
    }
    if (c.in.size() > 1) y += c.in[1].values[0];
  }
  return 1;
}

struct Operator {
  const char* name;
  int inputs;
  int (*forward)(Call&);
  int (*backward)(Call&) = nullptr;
  bool has_state = false;
};

std::array<Operator, 5> operators = {{{"scaled_sum", 2, scaled_sum, scaled_sum_backward},
                                      {"counted", 2, counted, nullptr, true},
                                      {"doubled", 1, doubled},
                                      {"noise", 1, noise},
                                      {"held_exp", 1, held_exp, nullptr, true}}};

struct State {
  const Operator* op;
  Call call;
};

struct Lists {
  const std::int64_t** shapes;
  int* ranks;
  void** data;
  int count;
  int* storages;
  void** indices;
  void** row_starts;
  std::int64_t* index_counts;
  std::int64_t* row_start_counts;
};

std::vector<Array> arrays_of(const Lists& given) {
  std::vector<Array> arrays;
  for (int i = 0; i < given.count; ++i) {
    const int storage = given.storages[i];
    Array& array = arrays.emplace_back(Array{static_cast<float*>(given.data[i]), 1});
    for (int axis = storage; axis < given.ranks[i]; ++axis) array.size *= given.shapes[i][axis];
    if (storage == 0) continue;
    array.indices = static_cast<std::int64_t*>(given.indices[i]);
    array.size *= array.index_count = given.index_counts[i];
    array.row_starts = static_cast<std::int64_t*>(given.row_starts[i]);
    array.row_start_count = storage == 2 ? given.row_start_counts[i] : 0;
  }
  return arrays;
}

std::vector<std::string> messages;

}  // namespace

int failure(const std::string& message) {
  messages.push_back(message);
  return 0;
}

// NOLINTBEGIN(bugprone-reserved-identifier, readability-identifier-naming): the interface's names.
extern "C" {

int _opVersion() { return kInterfaceVersion; }
int _msgSize() { return static_cast<int>(messages.size()); }
void _msgGet(int index, const char** text) { *text = messages[index].c_str(); }
void _opCallFree(void* memory) { std::free(memory); }
int _opRegSize() { return operators.size(); }

int initialize(int version) {
  const char* const wanted = std::getenv("SAMPLE_NEEDS_VERSION");
  if (wanted == nullptr || std::stoi(wanted) == version) return 1;
  return failure("this is version " + std::to_string(version));
}

// Each rule's callback is the operator itself.
void _opRegGet(int index, const char** name, int* holds_subgraph, const char*** forward_devices,
               Callback** forward, int* forward_count, const char*** backward_devices,
               Callback** backward, int* backward_count, const char*** state_devices,
               Callback** create_state, int* state_count, Callback* parse, Callback* types,
               Callback* storages, Callback* shapes, Callback* changed) {
  static const char* cpu = "cpu";
  static std::array<Callback, operators.size()> selves;
  Operator& op = operators[index];
  *name = op.name;
  *holds_subgraph = op.forward == held_exp ? 1 : 0;
  *forward_devices = *backward_devices = *state_devices = &cpu;
  *forward = reinterpret_cast<Callback*>(&op.forward);
  *backward = reinterpret_cast<Callback*>(&op.backward);
  *create_state = &(selves[index] = &op);
  *state_count = op.has_state ? 1 : 0;
  *forward_count = 1 - *state_count;
  *backward_count = op.backward != nullptr ? 1 : 0;
  *parse = *types = *shapes = &op;
  *storages = op.forward == doubled ? &op : nullptr;
  *changed = op.forward == counted ? &op : nullptr;
}

int _opCallParseAttrs(Callback op, Words, Words, int, int* inputs, int* outputs) {
  *inputs = static_cast<Operator*>(op)->inputs;
  *outputs = 1;
  return 1;
}

// All have the first input's shape.
int _opCallInferShape(Callback, Words, Words, int, unsigned** shapes, int* ranks, int count,
                      unsigned*** in_shapes, int** in_ranks, unsigned*** out_shapes,
                      int** out_ranks, int out_count) {
  const auto give = [&](unsigned**& list, int*& list_ranks, int size) {
    list = handed_over<unsigned*>(size);
    list_ranks = handed_over<int>(size);
    for (int i = 0; i < size; ++i) {
      list_ranks[i] = std::max(ranks[0], 0);
      std::copy_n(shapes[0], list_ranks[i], list[i] = handed_over<unsigned>(list_ranks[i]));
    }
  };
  give(*in_shapes, *in_ranks, count);
  give(*out_shapes, *out_ranks, out_count);
  return 1;
}

int _opCallInferType(Callback, Words, Words, int, int* inputs, int count, int* outputs, int) {
  if (inputs[0] > 0) return failure("only float32 is supported");
  std::fill_n(inputs, count, outputs[0] = 0);
  return 1;
}

int _opCallInferSType(Callback, Words, Words, int, int* inputs, int, int* outputs, int) {
  outputs[0] = inputs[0];
  return 1;
}

int _opCallMutateInputs(Callback, Words, Words, int, int** inputs, int* count) {
  *inputs = handed_over<int>(*count = 1);
  **inputs = 1;
  return 1;
}

int _opCallCreateOpState(Callback op, Words keys, Words values, int count, const char*, int,
                         unsigned**, int*, int, const int*, void** state) {
  *state = new State{static_cast<Operator*>(op), {attributes_of(keys, values, count)}};
  return 1;
}

void _opCallDestroyOpState(void* state) { delete static_cast<State*>(state); }

int _opCallFStatefulCompute(int is_forward, void* state, const std::int64_t** in_shapes,
                            int* in_ranks, void** in_data, int*, std::size_t*, const char**, int*,
                            int in_count, const std::int64_t** out_shapes, int* out_ranks,
                            void** out_data, int*, std::size_t*, const char**, int*, int out_count,
                            Allocate, void*, Allocate, void*, void*, AllocateSparse sparse,
                            void* sparse_context, int* in_storages, int* out_storages,
                            void** in_indices, void** out_indices, void** in_starts,
                            void** out_starts, std::int64_t* in_index_counts,
                            std::int64_t* out_index_counts, std::int64_t* in_start_counts,
                            std::int64_t* out_start_counts, void* generators, void*) {
  auto& [op, call] = *static_cast<State*>(state);
  call.in = arrays_of({in_shapes, in_ranks, in_data, in_count, in_storages, in_indices, in_starts,
                       in_index_counts, in_start_counts});
  call.out = arrays_of({out_shapes, out_ranks, out_data, out_count, out_storages, out_indices,
                        out_starts, out_index_counts, out_start_counts});
  call.allocate_sparse = sparse;
  call.sparse_context = sparse_context;
  call.generator = static_cast<std::mt19937*>(generators);
  return is_forward != 0 ? op->forward(call) : failure("there is no backward pass");
}

// The same, with a state that lasts for one call.
int _opCallFCompute(Callback function, Words keys, Words values, int count, const std::int64_t** a,
                    int* b, void** c, int* d, std::size_t* e, const char** f, int* g, int h,
                    const std::int64_t** i, int* j, void** k, int* l, std::size_t* m,
                    const char** n, int* o, int p, Allocate q, void* r, Allocate s, void* t,
                    void* u, AllocateSparse v, void* w, int* x, int* y, void** z, void** aa,
                    void** ab, void** ac, std::int64_t* ad, std::int64_t* ae, std::int64_t* af,
                    std::int64_t* ag, void* ah, void* ai) {
  const Operator op = {"", 0, reinterpret_cast<int (*)(Call&)>(function)};
  State state = {&op, {attributes_of(keys, values, count)}};
  return _opCallFStatefulCompute(1, &state, a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, p, q, r, s,
                                 t, u, v, w, x, y, z, aa, ab, ac, ad, ae, af, ag, ah, ai);
}
}
// NOLINTEND(bugprone-reserved-identifier, readability-identifier-naming)

}  // namespace sample
