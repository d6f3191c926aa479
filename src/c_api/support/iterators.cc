#include "c_api/support/iterators.h"

#include <map>

#include "base/terminal.h"
#include "c_api/support/datasets.h"
#include "c_api/support/version.h"

namespace emmex::c_api {
namespace {

// Bindings pick an argument's type by these words, and MXNet's differ from ours for a few.
std::string mxnet_type_string(const ops::Param& param, const void* defaults) {
  const std::string type = type_string(param, defaults);
  const std::string rest = type.substr(type.find(','));
  if (param.name == "batch_size" && param.is_required) return "int (non-negative)" + rest;
  if (param.name == "prefetch_buffer" || param.name == "shuffle_chunk_size") {
    return "long (non-negative), optional, default=" + param.format(defaults);
  }
  return type.starts_with("double or None") ? "float or None" + rest : type;
}

// MXNet takes any key without a word, and scripts rely on that. Only a likely typo is refused.
Attrs without_unknown(const data::SourceKind& kind, Attrs params) {
  for (const std::string& key : data::unknown_keys(kind, params)) {
    warn(text("{} has no parameter '{}', so it has no effect", kind.name, key));
    params.erase(key);
  }
  return params;
}

}  // namespace

const std::vector<const data::SourceKind*>& iterator_kinds() {
  static const auto* const kinds = [] {
    auto* const all = new std::vector<const data::SourceKind*>;
    for (const data::SourceKind& kind : data::source_kinds()) all->push_back(&kind);
    for (const data::SourceKind& kind : loader_kinds()) {
      if (is_api_2()) all->push_back(&kind);
    }
    return all;
  }();
  return *kinds;
}

Listing describe(std::string_view name, std::string_view doc, const data::Params& params,
                 const void* defaults) {
  std::vector<Argument> arguments;
  for (const ops::Param& param : params)
    arguments.push_back(
        {std::string(param.name), mxnet_type_string(param, defaults), std::string(param.doc)});
  return {std::string(name), std::string(doc), arguments};
}

const Listing& listing_of(const data::SourceKind& kind) {
  static auto* const listings = [] {
    auto* const all = new std::map<std::string_view, Listing>;
    for (const data::SourceKind* each : iterator_kinds())
      all->emplace(each->name,
                   describe(each->name, each->doc, each->params, each->defaults().get()));
    return all;
  }();
  return listings->at(kind.name);
}

IteratorHandle IteratorHandle::create(const data::SourceKind& kind, Attrs params) try {
  const std::shared_ptr<void> options = kind.defaults();
  data::read_options(kind.params, without_unknown(kind, std::move(params)), options.get());
  return {kind, options};
} catch (const Error& error) {
  rethrow_at(kind.name, error);
}

IteratorHandle::IteratorHandle(const data::SourceKind& kind, const std::shared_ptr<void>& options)
    : iterator_(kind.make(options.get())),
      batch_count_(kind.batch_count ? kind.batch_count(options.get()) : -1) {}

bool IteratorHandle::advance() {
  std::optional<data::Batch> batch = iterator_.next();
  if (!batch) return false;
  for (const std::string& fault : batch->skipped) {
    warn(text("skipped ({} in this pass): {}", ++skipped_in_pass_, fault));
  }
  batch_ = std::move(batch);
  return true;
}

void IteratorHandle::reset() {
  iterator_.reset();
  skipped_in_pass_ = 0;
}

data::Batch& IteratorHandle::batch() {
  if (!batch_) fail("the iterator has no batch yet; call MXDataIterNext first");
  return *batch_;
}

}  // namespace emmex::c_api
