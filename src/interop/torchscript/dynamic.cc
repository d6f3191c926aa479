// Dynamic, the public type of a Module's arguments and results.

#include "emmex/dynamic.h"

#include <array>

#include "base/error.h"
#include "interop/torchscript/conversion.h"

namespace emmex {

Dynamic::Dynamic(NDArray tensor)
    : kind_(tensor.is_none() ? Kind::kNone : Kind::kTensor), content_(std::move(tensor)) {}

Dynamic Dynamic::list(Items items) {
  Dynamic result;
  result.kind_ = Kind::kList;
  result.content_ = std::move(items);
  return result;
}

Dynamic Dynamic::tuple(Items items) {
  Dynamic result = list(std::move(items));
  result.kind_ = Kind::kTuple;
  return result;
}

Dynamic Dynamic::dict(Entries entries) {
  Dynamic result;
  result.kind_ = Kind::kDict;
  result.content_ = std::move(entries);
  return result;
}

void Dynamic::require(Kind wanted) const {
  if (kind_ != wanted)
    fail(ErrorKind::kType, "the value is of kind {}, not {}", name_of(kind_), name_of(wanted));
}

const NDArray& Dynamic::tensor() const {
  require(Kind::kTensor);
  return std::get<NDArray>(content_);
}

std::int64_t Dynamic::as_int() const {
  require(Kind::kInt);
  return std::get<std::int64_t>(content_);
}

double Dynamic::as_float() const {
  if (kind_ == Kind::kInt) return static_cast<double>(as_int());
  require(Kind::kFloat);
  return std::get<double>(content_);
}

bool Dynamic::as_bool() const {
  require(Kind::kBool);
  return std::get<std::int64_t>(content_) != 0;
}

const std::string& Dynamic::as_string() const {
  require(Kind::kString);
  return std::get<std::string>(content_);
}

const Dynamic::Items& Dynamic::items() const {
  if (kind_ != Kind::kTuple) require(Kind::kList);
  return std::get<Items>(content_);
}

const Dynamic::Entries& Dynamic::entries() const {
  require(Kind::kDict);
  return std::get<Entries>(content_);
}

const Dynamic& Dynamic::at(const Dynamic& key) const {
  const std::string wanted = to_string(key);
  if (kind_ == Kind::kDict) {
    for (const auto& [other, value] : entries()) {
      if (to_string(other) == wanted) return value;
    }
    fail(ErrorKind::kIndex, "the dict has no key {}", wanted);
  }
  if (key.as_int() < 0 || key.as_int() >= std::ssize(items()))
    fail(ErrorKind::kIndex, "index {} is out of range for {} items", wanted, items().size());
  return items()[key.as_int()];
}

std::vector<NDArray> Dynamic::tensors() const {
  std::vector<NDArray> arrays;
  torchscript::IValue value = torchscript::from_dynamic(*this);
  torchscript::for_each_tensor(
      value, [&](torchscript::IValue& found) { arrays.push_back(*found.get<NDArray>()); });
  return arrays;
}

std::string_view name_of(Dynamic::Kind kind) {
  constexpr std::array kNames = {"None", "Tensor", "int",   "float", "bool",
                                 "str",  "List",   "Tuple", "Dict"};
  return kNames.at(static_cast<std::size_t>(kind));
}

std::string to_string(const Dynamic& value) {
  return torchscript::repr(torchscript::from_dynamic(value));
}

}  // namespace emmex
