#include "c_api/support/listing.h"

namespace emmex::c_api {

Listing::Listing(std::string name, std::string description, const std::vector<Argument>& arguments)
    : name_(std::move(name)), description_(std::move(description)) {
  const auto column = [&](std::string Argument::* member) {
    std::vector<std::string> texts;
    texts.reserve(arguments.size());
    for (const Argument& argument : arguments) texts.push_back(argument.*member);
    return texts;
  };
  names_.assign(column(&Argument::name));
  types_.assign(column(&Argument::type));
  descriptions_.assign(column(&Argument::description));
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
