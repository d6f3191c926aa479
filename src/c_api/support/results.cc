#include "c_api/support/results.h"

#include "base/collections.h"
#include "emmex/sparse.h"

namespace emmex::c_api {

void return_string(std::string& store, std::string value, const char** out) {
  store = std::move(value);
  not_null(out, "out") = store.c_str();
}

const char** Strings::assign(std::vector<std::string> strings) {
  strings_ = std::move(strings);
  pointers_.clear();
  for (const std::string& string : strings_) pointers_.push_back(string.c_str());
  return pointers_.data();
}

void** Handles::lend(const std::vector<NDArray>& arrays) {
  handles_.clear();
  handles_.reserve(arrays.size());
  for (const NDArray& array : arrays)
    handles_.push_back(array.is_none() ? nullptr : lent_handle(array));
  return handles_.data();
}

int* storage_types_of(void* const* handles, std::size_t count) {
  thread_local std::vector<int> codes;
  codes.resize(count);
  for (std::size_t i = 0; i < count; ++i)
    codes[i] = static_cast<int>(storage_of(*static_cast<const NDArray*>(handles[i])));
  return codes.data();
}

Listing::Listing(std::string name, std::string description, const std::vector<Argument>& arguments)
    : name_(std::move(name)), description_(std::move(description)) {
  names_.assign(map_to_vector(arguments, &Argument::name));
  types_.assign(map_to_vector(arguments, &Argument::type));
  descriptions_.assign(map_to_vector(arguments, &Argument::description));
}

void Listing::write(const ListingResults& results) const {
  not_null(results.name, "name") = name_.c_str();
  not_null(results.description, "description") = description_.c_str();
  not_null(results.count, "num_args") = names_.size();
  not_null(results.names, "arg_names") = names_.data();
  not_null(results.types, "arg_type_infos") = types_.data();
  not_null(results.descriptions, "arg_descriptions") = descriptions_.data();
}

}  // namespace emmex::c_api
