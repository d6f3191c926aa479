#include "unit/c_api/odd/arguments.h"

#include <dlpack/dlpack.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <sstream>

#include "base/error.h"
#include "base/parse.h"
#include "emmex/c/shared/engine.h"
#include "emmex/emmex.h"
#include "io/formats/arrays.h"
#include "io/formats/recordio.h"

namespace emmex::odd {
namespace {

// The first row whose `function` is part of the function's name gives the parameter its value, or
// its items. A word after @ names a file for its content, after # for its size, and after & a kind
// of handle. By default, counts are 1, other numbers 0, and names "data": the only variable of
// every symbol here. Arrays are (2, 2).
constexpr struct {
  std::string_view function, parameters, value;
} kValues[] = {
    {"", "dev_type default_dev_type g2c_dev_types map_dev_types", "1"},
    {"", "shape dims arg_shape_data shape_data input_shape_data", "2 2"},
    {"", "arg_ind_ptr shape_idx input_shape_idx input_shape_indptr", "0 2"},
    {"", "ndim", "2"},
    {"", "grad_req_types", "write"},
    {"", "reqs_array grad_req_type slice_end", "1"},
    {"", "aux_states_len aux_len", "0"},
    {"", "json symbol_json_str", "@symbol.json"},
    {"", "param_bytes nd_file_bytes ndarray_buffer", "@arrays.params"},
    {"", "param_size nd_file_size", "#arrays.params"},
    {"", "op_name op_names excluded_op_names target_dtype_op_names target_dtype_ops", "relu"},
    {"", "fp32_op_names fp32_ops conditional_fp32_op_names", "exp"},
    {"", "widest_dtype_op_names widest_dtype_ops", "add_n"},
    {"", "backend backend_name", "MKLDNN"},
    {"", "prop_name", "default"},
    {"", "path libpath", "./absent.so"},
    {"LoadFromBuffer", "size", "#arrays.params"},
    {"LoadFromRawBytes", "buf", "@array.bytes"},
    {"LoadFromRawBytes", "size", "#array.bytes"},
    {"MXNDArrayLoad", "fname", "arrays.params"},
    {"CreateFromFile", "fname", "symbol.json"},
    {"ReaderCreate", "uri", "records.rec"},
    {"MXRecordIOReader", "handle", "&reader"},
    {"SyncCopyFromNDArray", "i", "-1"},
    {"SyncCopy", "size", "4"},
    {"MXPred", "size", "4"},
    {"MXPred", "output_keys", "node"},
    {"CreateSparse", "storage_type", "1"},
    {"CreateSparse", "aux_type", "6"},
    {"GetAux", "handle", "&csr"},
    {"GetDataNDArray", "handle", "&csr"},
    {"CheckFormat", "handle", "&csr"},
    {"FromSharedMem", "shared_id", "&descriptor"},
    {"GradState", "handle", "&variable"},
    {"MXAutograd", "output_handles handle", "&result"},
    {"CustomFunctionRecord", "inputs", "&variable"},
    {"BackwardEx", "var_handles", "&same_variable"},
    {"DropGrads", "var_handles", "&variable"},
    {"GetDeferredComputeSymbol", "output_handles", "&deferred"},
    {"SetDeferredComputeVariable", "variables", "&symbol_variable"},
    {"RegisterOpHook", "handle", "&CachedOpHandle"},
    {"MXCreateCachedOp", "keys", "static_alloc"},
    {"MXCreateCachedOp", "vals", "1"},
    {"ImperativeInvoke", "param_keys", "act_type"},
    {"ImperativeInvoke", "param_vals", "relu"},
    {"CreateAtomicSymbol", "keys", "act_type"},
    {"CreateAtomicSymbol", "vals", "relu"},
    {"Compose", "sym", "&atom"},
    {"SetAttr", "key", "__note__"},
    {"MXFuncInvoke", "num_params", "0"},
    {"MXGetFunction", "name", "_set_value"},
    {"MXNetFuncGetGlobal", "name", "_nop"},
    {"TypeKey2Index", "type_key", "MXNet.ADT"},
    {"MXDataIterCreateIter", "num_param", "3"},
    {"MXDataIterCreateIter", "keys", "data_csv data_shape batch_size"},
    {"MXDataIterCreateIter", "vals", "table.csv (2,) 1"},
    {"MXDatasetCreateDataset", "num_param", "2"},
    {"MXDatasetCreateDataset", "keys", "rec_file idx_file"},
    {"MXDatasetCreateDataset", "vals", "records.rec records.idx"},
    {"MXBatchifyFunctionCreate", "keys", "use_shared_mem"},
    {"MXBatchifyFunctionCreate", "vals", "0"},
    {"MXKVStoreCreate", "type", "local"},
    {"MXKVStoreInit", "handle", "&empty_store"},
    {"MXKVStoreBroadcast", "handle", "&empty_store"},
    {"PullRowSparseEx", "handle", "&sparse_store_with_names"},
    {"PullRowSparse", "handle", "&sparse_store_with_numbers"},
    {"PullRowSparse", "vals", "&row_sparse"},
    {"PullRowSparse", "row_ids", "&zeros"},
    {"GradientCompression", "keys", "type"},
    {"GradientCompression", "vals", "2bit"},
    {"MXInitPSEnv", "keys", "EMMEX_ODD_VARIABLE"},
    {"Env", "name", "EMMEX_ODD_VARIABLE"},
    {"ProfilerConfig", "keys", "filename"},
    {"", "duration_handle", "&task"},
    {"", "counter_handle", "&counter"},
    {"SetMarker", "scope", "process"},
    {"MXEnginePush", "const_vars_handle mutable_vars_handle", "&variables"},
    {"", "quantized_dtype", "int8"},
    {"", "quantize_mode", "full"},
    {"", "quantize_granularity", "tensor-wise"},
    {"", "target_dtype num_ind_ptr", "2"},
    {"", "ind_ptr", "0 1"},
    {"MXOptimizeForBackend", "num_options", "0"},
};

std::vector<std::string> words_in(std::string_view line) {
  std::vector<std::string> words;
  std::istringstream stream{std::string(line)};
  for (std::string word; stream >> word;) words.push_back(word);
  return words;
}

bool is_among(std::string_view word, std::string_view line) {
  return text(" {} ", line).find(text(" {} ", word)) != std::string::npos;
}

bool is_handle(std::string_view type) {
  return type.ends_with("Handle") || type.ends_with("Creator");
}

bool is_result(const Parameter& parameter) {
  return is_among(parameter.name, "out out_handle out_dlpack ret_sym_handle");
}

void complete_in_1_9(void* /*run*/, void* on_complete, void* /*parameter*/) {
  MXEngineComplete(static_cast<MXEngineCallback*>(on_complete));
}

void complete_in_2_0(void* run, void* /*on_start*/, void* on_complete, void* parameter) {
  complete_in_1_9(run, on_complete, parameter);
}

// No object here is used after it got a monitor, an updater or a creator.
Word callback_of(const std::string& type, const std::string& version) {
  if (type == "EngineSyncFunc") return word_of(+[](void*, void*) {});
  if (type == "EngineFuncParamDeleter") return word_of(+[](void*) {});
  if (type != "EngineAsyncFunc") return word_of(+[] { std::abort(); });
  return version == "2.0" ? word_of(complete_in_2_0) : word_of(complete_in_1_9);
}

template <class T>
Field field(std::string name, T& member) {
  return {std::move(name), static_cast<void*>(&member), sizeof(T), std::is_pointer_v<T>};
}

}  // namespace

void enter_folder(const Path& folder) {
  std::filesystem::current_path(folder);
  const NDArray array = NDArray::from({2, 2}, {1, 0, 0, 1});
  write_file("symbol.json",
             bytes_of(to_json(compose("relu", {Symbol::variable("data")}, {}, "node"))));
  write_file("arrays.params", to_bytes({{array}, {"arg:unused"}}));
  write_file("array.bytes", formats::write_params_record(array));
  write_file("table.csv", bytes_of("1,2\n3,4\n"));
  write_file("records.idx", bytes_of("0\t0\n"));
  formats::RecordWriter("records.rec").write("a record");
}

std::vector<Argument> Arguments::plausible(const std::string& function) {
  std::vector<Argument> arguments;
  for (const Parameter& parameter : library_.parameters_of(function))
    arguments.push_back(argument_for(function, parameter));
  return arguments;
}

Argument Arguments::argument_for(const std::string& function, const Parameter& parameter) {
  const auto& [type, name] = parameter;
  for (const auto& row : kValues) {
    if (function.find(row.function) != std::string::npos && is_among(name, row.parameters) &&
        !type.ends_with("t**"))
      return spelt(parameter, row.value);
  }
  if (parameter.is_integer() || type == "ConfigSpaces") return {parameter.is_count() ? 1 : 0};
  if (type == "char*" || type == "char**") return spelt(parameter, "data");
  if (is_among(type, "ContextHandle DLManagedTensorHandle MXCallbackList*")) return structure(type);
  if (type == "KVStoreHandle")
    return {handle(function.ends_with("Ex") ? "store_with_names" : "store_with_numbers")};
  if (is_handle(type) && type != "CustomOpPropCreator") return {handle(type)};
  if (!type.ends_with('*')) return {callback_of(type, library_.version())};
  const std::string item_type = type.substr(0, type.size() - 1);
  return list_of(type, {is_handle(item_type) && !is_result(parameter) ? handle(item_type) : 0});
}

Argument Arguments::spelt(const Parameter& parameter, std::string_view words) {
  std::vector<Word> items;
  for (const std::string& word : words_in(words)) {
    const std::string rest = word.substr(1);
    if (word[0] == '@') return {chars(chars_of(read_file(rest)))};
    if (word[0] == '#') return {word_of(std::filesystem::file_size(rest))};
    if (word == "&variables") return list_of("void**", {handle("NDArrayHandle")});
    items.push_back(word[0] == '&'                       ? handle(rest)
                    : parameter.type.starts_with("char") ? chars(word)
                                                         : parse_integer(word));
  }
  const bool is_list = parameter.type.ends_with('*') && parameter.type != "char*";
  return is_list ? list_of(parameter.type, items) : Argument{items[0]};
}

Argument Arguments::list_of(const std::string& pointer_type, const std::vector<Word>& items) {
  const std::string type = pointer_type.substr(0, pointer_type.size() - 1);
  const bool has_pointers = type.ends_with('*') || is_handle(type);
  const std::size_t item_bytes =
      has_pointers || is_among(type, "int64_t uint64_t dim_t size_t MXNetValue") ? 8 : 4;
  // With room for an array's elements.
  auto* const memory = static_cast<std::byte*>(block(32));
  Argument list = {word_of(memory)};
  for (std::size_t i = 0; i < items.size(); ++i) {
    std::memcpy(memory + i * item_bytes, &items[i], item_bytes);
    if (has_pointers ? items[i] != 0 : !is_among(type, "bool void"))
      list.fields.push_back({text("[{}]", i), memory + i * item_bytes, item_bytes, has_pointers});
  }
  return list;
}

Argument Arguments::structure(std::string_view type) {
  if (type == "ContextHandle") {
    auto& context = *new (block(sizeof(MXContext))) MXContext{1, 0};
    return {word_of(&context),
            {field(".dev_type", context.dev_type), field(".dev_id", context.dev_id)}};
  }
  if (type == "MXCallbackList*") {
    const CustomFunctionDelFunc release = [](void*) { return 1; };
    const Argument slots = list_of("void**", {callback_of("", ""), word_of(release)});
    auto& list = *new (block(sizeof(MXCallbackList)))
                     MXCallbackList{2, as<MXGenericCallback*>(slots.word), as<void**>(chars(""))};
    return {word_of(&list),
            {field(".num_callbacks", list.num_callbacks), field(".callbacks", list.callbacks),
             field(".contexts", list.contexts), slots.fields[0], slots.fields[1]}};
  }
  const Argument shape = list_of("int64_t*", {2, 2});
  auto& managed = *new (block(sizeof(DLManagedTensor))) DLManagedTensor{
      {block(16), {kDLCPU, 0}, 2, {kDLFloat, 32, 1}, as<std::int64_t*>(shape.word)},
      nullptr,
      [](DLManagedTensor*) {}};
  DLTensor& tensor = managed.dl_tensor;
  return {word_of(&managed),
          {field(".data", tensor.data), field(".ndim", tensor.ndim), field(".shape", tensor.shape),
           field(".dtype", tensor.dtype), field(".device_id", tensor.device.device_id),
           field(".byte_offset", tensor.byte_offset), field(".deleter", managed.deleter),
           shape.fields[0]}};
}

// What a function gives as `out` for plausible arguments.
Word Arguments::created(const std::string& function) {
  std::vector<Word> words;
  for (const Argument& argument : plausible(function)) words.push_back(argument.word);
  library_.require(function, words);
  const std::vector<Parameter>& parameters = library_.parameters_of(function);
  return *as<Word*>(words.at(std::ranges::find_if(parameters, is_result) - parameters.begin()));
}

Word Arguments::creator_named(const std::string& list, const std::string& describe,
                              std::string_view name) {
  std::uint32_t count = 0;
  void** creators = nullptr;
  library_.call(list, &count, &creators);
  for (void* const creator : std::span(creators, count)) {
    const char* found = nullptr;
    library_.call(describe, creator, &found, block(8), block(8), block(8), block(8), block(8));
    if (found == name) return word_of(creator);
  }
  fail("{} lacks {}", list, name);
}

// An NDArrayHandle points to an NDArray, and 0.9 has no function that makes some of these.
Word Arguments::array_handle(std::string_view kind) {
  NDArray array = NDArray::from({2, 2}, {1, 0, 0, 1});
  if (kind == "none") array = {};
  if (kind == "empty") array = NDArray::empty({0});
  if (kind == "scalar") array = NDArray::zeros({});
  if (kind == "zeros") array = NDArray::zeros({1}, DType::kInt64);
  if (kind == "csr" || kind == "row_sparse")
    array = invoke("cast_storage", {array}, {{"stype", std::string(kind)}})[0];
  if (kind == "variable" || kind == "result") {
    array.attach_grad();
    last_variable_ = array;
    const autograd::Scope recording = autograd::record();
    if (kind == "result") array = op::relu(array);
  }
  return word_of(new NDArray(kind == "same_variable" ? last_variable_ : array));
}

Word Arguments::handle(std::string_view kind) {
  constexpr std::pair<std::string_view, const char*> kMakers[] = {
      {"SymbolHandle", "MXSymbolCreateFromJSON"},
      {"symbol_variable", "MXSymbolCreateVariable"},
      {"atom", "MXSymbolCreateAtomicSymbol"},
      {"CachedOpHandle", "MXCreateCachedOp"},
      {"ExecutorHandle", "MXExecutorBind"},
      {"PredictorHandle", "MXPredCreate"},
      {"NDListHandle", "MXNDListCreate"},
      {"DataIterHandle unstarted", "MXDataIterCreateIter"},
      {"DatasetHandle", "MXDatasetCreateDataset"},
      {"BatchifyFunctionHandle", "MXBatchifyFunctionCreateFunction"},
      {"RecordIOHandle", "MXRecordIOWriterCreate"},
      {"reader", "MXRecordIOReaderCreate"},
      {"FunctionHandle", "MXGetFunction"},
      {"MXNetFunctionHandle", "MXNetFuncGetGlobal"},
      {"ProfileHandle", "MXProfileCreateDomain"},
      {"task", "MXProfileCreateTask"},
      {"counter", "MXProfileCreateCounter"},
      {"empty_store store_with_names store_with_numbers", "MXKVStoreCreate"},
      {"sparse_store_with_names sparse_store_with_numbers", "MXKVStoreCreate"}};
  if (is_among(
          kind,
          "NDArrayHandle none empty scalar zeros csr row_sparse variable result same_variable"))
    return array_handle(kind);
  if (kind == "DataIterCreator")
    return creator_named("MXListDataIters", "MXDataIterGetIterInfo", "CSVIter");
  if (kind == "DatasetCreator")
    return creator_named("MXListDatasets", "MXDatasetGetDatasetInfo", "RecordFileDataset");
  if (kind == "BatchifyFunctionCreator")
    return creator_named("MXListBatchifyFunctions", "MXBatchifyFunctionGetFunctionInfo",
                         "StackBatchify");
  const auto* const maker =
      std::ranges::find_if(kMakers, [&](const auto& row) { return is_among(kind, row.first); });
  if (maker == std::end(kMakers)) return particular_handle(kind);
  const Word made = created(maker->second);
  const Word array = handle(kind.starts_with("sparse") ? "row_sparse" : "NDArrayHandle");
  const Word name = chars("data");
  const int number = 0;
  if (kind == "ExecutorHandle") library_.call("MXExecutorForward", made, 1);
  if (kind == "PredictorHandle") library_.call("MXPredSetInput", made, name, block(16), 4);
  if (kind == "PredictorHandle") library_.call("MXPredForward", made);
  if (kind == "DataIterHandle") library_.call("MXDataIterNext", made, block(4));
  if (kind.ends_with("with_names")) library_.call("MXKVStoreInitEx", made, 1, &name, &array);
  if (kind.ends_with("with_numbers")) library_.call("MXKVStoreInit", made, 1, &number, &array);
  if (kind == "task") library_.call("MXProfileDurationStart", made);
  return made;
}

Word Arguments::particular_handle(std::string_view kind) {
  Word made = 0;
  if (kind == "AtomicSymbolCreator" || kind == "OpHandle") {
    library_.call("NNGetOpHandle", "Activation", &made);
  } else if (kind == "group") {
    library_.call("MXSymbolCreateGroup", 0, nullptr, &made);
  } else if (kind == "MXNetObjectHandle") {
    library_.call("MXNetFuncGetGlobal", "_ADT", &made);
    library_.call("MXNetFuncCall", made, nullptr, nullptr, 0, &made, block(4));
  } else if (kind == "deferred") {
    made = handle("NDArrayHandle");
    const Word variable = handle("symbol_variable");
    library_.call("MXNDArraySetDeferredComputeVariable", &made, &variable, 1);
  } else if (kind == "descriptor") {
    int descriptor = -1;
    library_.call("MXNDArrayGetSharedMemHandle", handle("NDArrayHandle"), block(4), &descriptor);
    made = ::dup(descriptor);
  }
  return made;
}

void* Arguments::block(std::size_t size_bytes) {
  return blocks_.emplace_back((size_bytes + 7) / 8).data();
}

Word Arguments::chars(std::string_view content) {
  auto* const copy = static_cast<char*>(block(std::max<std::size_t>(content.size() + 1, 16)));
  content.copy(copy, content.size());
  return word_of(copy);
}

}  // namespace emmex::odd
