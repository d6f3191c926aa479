#include "suites/fuzz/json_mutation.h"

#include "io/formats/json.h"

namespace emmex::fuzz {
namespace {

using formats::Json;

void collect(const Json& value, std::vector<const Json*>& all) {
  all.push_back(&value);
  if (value.is_array()) {
    for (const Json& item : value.elements()) collect(item, all);
  } else if (value.is_object()) {
    for (const auto& [key, member] : value.members()) collect(member, all);
  }
}

Json replaced(const Json& value, const Json* old, const Json& fresh) {
  if (&value == old) return fresh;
  if (value.is_array()) {
    Json::Array items;
    for (const Json& item : value.elements()) items.push_back(replaced(item, old, fresh));
    return items;
  }
  if (!value.is_object()) return value;
  Json::Object members;
  for (const auto& [key, member] : value.members())
    members.emplace_back(key, replaced(member, old, fresh));
  return members;
}

// Drops an item, or puts a copy of one at some place.
template <class Items>
Items rearranged(Items items, std::mt19937& draws) {
  if (items.empty()) return items;
  const auto place = [&] { return items.begin() + draws() % items.size(); };
  const auto copy = *place();
  draws() % 2 == 0 ? items.erase(place()) : items.insert(place(), copy);
  return items;
}

Json changed(const Json& value, const Json& other, std::mt19937& draws) {
  if (draws() % 6 == 0) return other;
  if (value.is_string()) return mutated_bytes(value.string());
  if (value.is_array()) return rearranged(value.elements(), draws);
  if (value.is_object()) {
    Json::Object members = value.members();
    if (members.empty() || draws() % 2 == 0) return rearranged(members, draws);
    std::string& key = members.at(draws() % members.size()).first;
    key = mutated_bytes(key);
    return members;
  }
  const auto small = static_cast<std::int64_t>(draws() % 12) - 2;
  return draws() % 3 > 0 ? small : small + (std::int64_t{1} << draws() % 63);
}

}  // namespace

std::string mutated_json(std::string_view input, std::mt19937& draws) {
  Texts parts = parts_of(input);
  std::string& part = parts[draws() % parts.size()];
  try {
    const Json whole = formats::parse_json(part);
    std::vector<const Json*> all;
    collect(whole, all);
    const Json* const old = all[draws() % all.size()];
    part = dump_json(replaced(whole, old, changed(*old, *all[draws() % all.size()], draws)));
  } catch (const Error&) {
    part = mutated_bytes(part);
  }
  return joined_parts(parts);
}

}  // namespace emmex::fuzz
