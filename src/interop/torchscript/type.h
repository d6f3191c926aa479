#pragma once

#include <string>
#include <vector>

namespace emmex::torchscript {

/// A type as an annotation spells it: "int", "List" with one argument, or a class's full name.
struct Type {
  std::string name = "Tensor";
  std::vector<Type> arguments{};

  bool operator==(const Type&) const = default;
};

std::string to_string(const Type& type);

}  // namespace emmex::torchscript
