#include "extension/library.h"

#include "base/error.h"
#include "base/parse.h"
#include "base/process.h"
#include "base/terminal.h"
#include "io/formats/listing.h"
#include "io/formats/symbol_json.h"

namespace emmex::extension {

Library::Library(const Path& file, int mxnet_version)
    : EntryPoints{}, mxnet_version_(mxnet_version) {
  void* const handle = open_library(file);
  const auto find = [&]<class Function>(Function& function, const char* symbol) {
    function = reinterpret_cast<Function>(find_in_library(handle, symbol));
    if (function == nullptr)
      fail("it has no function '{}'; an extension has its own initialize(), and MXNet's lib_api.cc",
           symbol);
  };
  find(interface_version, "_opVersion");
  if (interface_version() != kInterfaceVersion) {
    fail("it was built for version {} of the extension interface, but Emmex has version {}",
         interface_version(), kInterfaceVersion);
  }
  find(initialize, "initialize");
  find(message_count, "_msgSize");
  find(message, "_msgGet");
  find(free, "_opCallFree");
  find(operator_count, "_opRegSize");
  find(get_operator, "_opRegGet");
  find(parse, "_opCallParseAttrs");
  find(infer_shapes, "_opCallInferShape");
  find(infer_types, "_opCallInferType");
  find(infer_storages, "_opCallInferSType");
  find(list_changed_inputs, "_opCallMutateInputs");
  find(compute, "_opCallFCompute");
  find(create_state, "_opCallCreateOpState");
  find(destroy_state, "_opCallDestroyOpState");
  find(compute_with_state, "_opCallFStatefulCompute");
  find(partitioner_count, "_partRegSize");
  find(strategy_count, "_partRegGetCount");
  find(get_strategy, "_partRegGet");
  find(mark_nodes, "_partCallSupportedOps");
  find(create_selector, "_partCallCreateSelector");
  find(select, "_partCallSelect");
  find(select_input, "_partCallSelectInput");
  find(select_reader, "_partCallSelectOutput");
  find(filter, "_partCallFilter");
  find(reset, "_partCallReset");
  find(review, "_partCallReviewSubgraph");
  find(pass_count, "_passRegSize");
  find(get_pass, "_passRegGet");
  find(run_pass, "_passCallGraphPass");
}

std::string Library::json_of(const Symbol& symbol) const {
  const bool is_2 = mxnet_version_ >= formats::kVersion2;
  return formats::write_symbol(symbol, is_2 ? ops::Spelling::kSince2 : ops::Spelling::kBefore2);
}

// The library never forgets a message.
std::string Library::new_messages() const {
  std::string all;
  const int count = message_count();
  for (int index = messages_read_.exchange(count); index < count; ++index) {
    const char* words = nullptr;
    message(index, &words);
    if (words != nullptr) all += text(": {}", trimmed(words));
  }
  return all;
}

void Library::check(std::string_view what, FunctionRef<int()> call) const {
  std::string thrown;
  try {
    if (call() != 0) return;
  } catch (const std::exception& error) {
    thrown = text(": {}", error.what());
  }
  fail("the library's {} failed{}{}", what, new_messages(), thrown);
}

AttrList::AttrList(const Attrs& attrs) : count(static_cast<int>(attrs.size())) {
  for (const auto& [key, value] : attrs) {
    keys.push_back(key.c_str());
    values.push_back(value.c_str());
  }
}

void load_library(const Path& file, int mxnet_version, bool is_verbose) {
  try {
    const Library& library = *new Library(file, mxnet_version);
    library.check("initialize()", [&] { return library.initialize(mxnet_version); });
    for (const auto& [kind, add] : {std::pair{"operators", &add_operators},
                                    {"partitioners", &add_partitioners},
                                    {"passes", &add_passes}}) {
      const std::vector<std::string> names = add(library);
      if (is_verbose && !names.empty()) {
        warn(text("{} has the {} {}", file.filename().string(), kind,
                  formats::listing(names, names.size())));
      }
    }
  } catch (const Error& error) {
    rethrow_at(text("cannot load {}", file.string()), error);
  }
}

}  // namespace emmex::extension
