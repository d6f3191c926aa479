#pragma once

// The sources' options under MXNet's names, for text to be read into and for the C API's listing.

#include <memory>
#include <vector>

#include "emmex/data/sources.h"
#include "ops/param.h"

namespace emmex::data {

using Params = std::vector<ops::Param>;

/// The parameters of a member, as those of the struct that holds it.
template <class Outer, class Inner>
Params nested(Inner Outer::* member, Params params) {
  for (ops::Param& param : params) param.offset_bytes += ops::offset_of(member);
  return params;
}

Params joined(std::initializer_list<Params> lists);
/// Throws for a value that is out of its bounds.
void check_bounds(const Params& params, const void* options);

/// Of Batching.
Params batching_params();
/// Of ImageOptions.
Params image_params();
/// Of DetectionOptions.
Params detection_params();

/// Reads options of those parameters from text into a struct that holds their defaults.
void read_options(const Params& params, const Attrs& given, void* options);

/// A source that can be made by name.
struct SourceKind {
  std::string_view name;
  std::string_view doc;
  Params params;
  /// What `params` describe, with its default values.
  std::function<std::shared_ptr<void>()> defaults;
  std::function<Iterator(const void*)> make;
  /// The batches in a pass; empty if the options don't tell.
  std::function<std::int64_t(const void*)> batch_count{};
};

const std::vector<SourceKind>& source_kinds();
/// The keys that are no parameters of that kind. Throws for one that is nearly a parameter's name,
/// unless its value is that parameter's default.
std::vector<std::string> unknown_keys(const SourceKind& kind, const Attrs& params);

}  // namespace emmex::data
