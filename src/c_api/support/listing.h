#pragma once

// How the C API describes an operator, a function, an iterator or a data set.

#include "c_api/support/results.h"

namespace emmex::c_api {

struct Argument {
  std::string name;
  /// Bindings parse it to generate their functions.
  std::string type;
  std::string description;
};

/// Where a C function's caller wants a Listing.
struct ListingResults {
  const char** name;
  const char** description;
  std::uint32_t* count;
  const char*** names;
  const char*** types;
  const char*** descriptions;
};

/// It should never be freed: bindings keep the pointers.
class Listing {
 public:
  Listing(std::string name, std::string description, const std::vector<Argument>& arguments);

  const std::string& name() const { return name_; }
  void write(const ListingResults& results) const;

 private:
  std::string name_;
  std::string description_;
  // The C API's lists are not const.
  mutable Strings names_;
  mutable Strings types_;
  mutable Strings descriptions_;
};

}  // namespace emmex::c_api
