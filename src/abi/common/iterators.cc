#include "abi/common/iterators.h"

#include <map>

#include "base/terminal.h"

namespace emmex::abi {
namespace {

// Bindings pick an argument's type by these words, and MXNet's differ from ours for a few.
std::string stock_type_string(const ops::Param& param, const void* defaults) {
  const std::string type = type_string(param, defaults);
  const std::string rest = type.substr(type.find(','));
  if (param.name == "batch_size" && param.is_required) return "int (non-negative)" + rest;
  if (param.name == "prefetch_buffer" || param.name == "shuffle_chunk_size") {
    return "long (non-negative), optional, default=" + param.format(defaults);
  }
  return type.starts_with("double or None") ? "float or None" + rest : type;
}

IteratorListing describe(const data::SourceKind& kind) {
  std::vector<std::string> names;
  std::vector<std::string> types;
  std::vector<std::string> descriptions;
  const std::shared_ptr<void> defaults = kind.defaults();
  for (const ops::Param& param : kind.params) {
    names.emplace_back(param.name);
    types.push_back(stock_type_string(param, defaults.get()));
    descriptions.emplace_back(param.doc);
  }
  IteratorListing listing{std::string(kind.name), std::string(kind.doc)};
  listing.params.names.assign(std::move(names));
  listing.params.types.assign(std::move(types));
  listing.params.descriptions.assign(std::move(descriptions));
  return listing;
}

// MXNet takes any key without a word, and scripts rely on that.
Attrs without_unknown(const data::SourceKind& kind, Attrs params) {
  for (const std::string& key : data::unknown_keys(kind, params)) {
    write_stderr(text("emmex: {} has no parameter '{}', so it has no effect\n", kind.name, key));
    params.erase(key);
  }
  return params;
}

}  // namespace

IteratorListing& listing_of(const data::SourceKind& kind) {
  static auto* const listings = [] {
    auto* const all = new std::map<std::string_view, IteratorListing>;
    for (const data::SourceKind& each : data::source_kinds())
      all->emplace(each.name, describe(each));
    return all;
  }();
  return listings->at(kind.name);
}

IteratorHandle::IteratorHandle(const data::SourceKind& kind, Attrs params)
    : iterator_(data::make_iterator(kind.name, without_unknown(kind, std::move(params)))) {}

bool IteratorHandle::advance() {
  std::optional<data::Batch> batch = iterator_.next();
  if (!batch) return false;
  for (const std::string& fault : batch->skipped) {
    write_stderr(text("emmex: skipped ({} in this pass): {}\n", ++skipped_in_pass_, fault));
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

}  // namespace emmex::abi
