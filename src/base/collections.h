#pragma once

// What C++20 lacks for containers: mapping a range to a vector or to text, and lookup with a
// default.

#include <functional>
#include <ranges>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

namespace emmex {

/// The function's result for each item, computed in order. It may be a pointer to a member.
template <std::ranges::forward_range Range, class Function = std::identity>
auto map_to_vector(Range&& items, Function function = {}) {
  using Result = std::invoke_result_t<Function&, std::ranges::range_reference_t<Range>>;
  std::vector<std::remove_cvref_t<Result>> results;
  // Not size(), which for a Shape is the product of the items.
  results.reserve(std::ranges::distance(items.begin(), items.end()));
  for (auto&& item : items) results.push_back(std::invoke(function, item));
  return results;
}

/// The text of each item, with the separator between them.
template <std::ranges::input_range Range, class Function>
std::string join_text(const Range& items, std::string_view separator, Function text_of) {
  std::string all;
  for (std::size_t i = 0; const auto& item : items)
    all.append(i++ == 0 ? "" : separator).append(std::invoke(text_of, item));
  return all;
}

/// A map's value for the key, or else the fallback.
template <class Map, class Key>
Map::mapped_type value_or(const Map& map, const Key& key, typename Map::mapped_type fallback) {
  const auto found = map.find(key);
  return found == map.end() ? fallback : found->second;
}

}  // namespace emmex
