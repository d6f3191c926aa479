#include "unit/c_api/odd/library.h"

#include <dlfcn.h>

#include <algorithm>
#include <array>
#include <sstream>

#include "base/error.h"
#include "base/file.h"
#include "base/parse.h"

namespace emmex::odd {
namespace {

Parameter parameter_from(std::string_view spelt) {
  const std::size_t name_start = spelt.find_last_of(" *") + 1;
  std::string type(spelt.substr(0, name_start));
  for (const std::string_view noise : {"const", "struct", " "}) {
    while (type.find(noise) != std::string::npos) type.erase(type.find(noise), noise.size());
  }
  if (type == "unsignedint") type = "unsigned";
  return {type, std::string(spelt.substr(name_start))};
}

std::vector<Parameter> parameters_in(const std::string& list) {
  std::vector<Parameter> parameters;
  std::istringstream items(list == "void" ? "" : list);
  for (std::string item; std::getline(items, item, ',');)
    parameters.push_back(parameter_from(trimmed(item)));
  return parameters;
}

}  // namespace

bool Parameter::is_integer() const {
  constexpr std::array kTypes = {"bool",    "int",      "unsigned", "uint32_t",
                                 "mx_uint", "uint64_t", "int64_t",  "size_t"};
  return std::ranges::count(kTypes, type) > 0;
}

bool Parameter::is_count() const {
  return is_integer() && (name.starts_with("num") || name.ends_with("num") || name == "ndim" ||
                          name.ends_with("len") || (name.ends_with("size") && name != "bulk_size"));
}

Library::Library(std::string version, Callers callers)
    : version_(std::move(version)), callers_(std::move(callers)) {
  read_header(text("emmex/c/mxnet_{}_{}.h", version_.front(), version_.back()));
}

// The first declaration counts, since the forms of 0.9 come before those that they hide.
void Library::read_header(const std::string& name) {
  std::istringstream lines(std::string(chars_of(read_file(Path(EMMEX_INCLUDE_FOLDER) / name))));
  for (std::string line; std::getline(lines, line);) {
    if (line.starts_with("#include \"")) read_header(line.substr(10, line.rfind('"') - 10));
    if (!line.starts_with("int ") && !line.starts_with("const char* ")) continue;
    for (std::string more; !line.ends_with(';') && std::getline(lines, more);) line += more;
    const std::size_t open = line.find('(');
    parameters_.emplace(parameter_from(line.substr(0, open)).name,
                        parameters_in(line.substr(open + 1, line.rfind(')') - open - 1)));
  }
}

void Library::open() {
  const std::string path = text("{}/mxnet-{}/libmxnet.so", EMMEX_LIBRARY_FOLDER, version_);
  handle_ = ::dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL);
  if (handle_ == nullptr) fail("{}", ::dlerror());
}

std::vector<std::string> Library::names() const {
  std::vector<std::string> names;
  names.reserve(callers_.size());
  for (const auto& [name, caller] : callers_) names.push_back(name);
  return names;
}

const std::vector<Parameter>& Library::parameters_of(const std::string& function) const {
  const auto found = parameters_.find(function);
  if (found == parameters_.end()) fail("no declaration of {} was found", function);
  return found->second;
}

int Library::status_of(const std::string& function, Words words) const {
  void* const address = ::dlsym(handle_, function.c_str());
  if (address == nullptr) fail("the library lacks {}", function);
  if (words.size() != parameters_of(function).size())
    fail("{} does not take {} arguments", function, words.size());
  return callers_.at(function)(address, words);
}

std::string Library::last_error() const {
  return reinterpret_cast<const char* (*)()>(::dlsym(handle_, "MXGetLastError"))();
}

void Library::require(const std::string& function, Words words) const {
  if (status_of(function, words) != 0) fail("{}: {}", function, last_error());
}

}  // namespace emmex::odd
