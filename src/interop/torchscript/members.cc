// A Module's tree of members.

#include "interop/torchscript/members.h"

#include <unordered_map>

#include "base/error.h"
#include "base/nesting.h"
#include "emmex/module.h"
#include "interop/torchscript/conversion.h"
#include "interop/torchscript/graph_method.h"
#include "interop/torchscript/syntax/parser.h"

namespace emmex {
namespace torchscript {
namespace {

void walk(Object& module, const std::string& prefix, bool recursive,
          FunctionRef<void(const std::string&, Member&)> visit) {
  const Nesting nesting("modules are");
  for (Member& member : module.members) {
    if (module_in(member.value) == nullptr) visit(prefix + member.name, member);
  }
  for (const Member& member : module.members) {
    Object* const child = module_in(member.value);
    if (recursive && child != nullptr) walk(*child, prefix + member.name + ".", true, visit);
  }
}

void walk(const ObjectPointer& module, const std::string& path,
          FunctionRef<void(const std::string&, const ObjectPointer&)> visit) {
  const Nesting nesting("modules are");
  visit(path, module);
  for (const Member& member : module->members) {
    if (module_in(member.value) == nullptr) continue;
    walk(*member.value.get<ObjectPointer>(), path + (path.empty() ? "" : ".") + member.name, visit);
  }
}

void add_member(Object& module, Member member) {
  if (member.name.empty()) fail("a member's name must not be empty");
  if (module.find_method(member.name) != nullptr)
    fail("{} already has a method '{}'", module.name, member.name);
  Member* const old = module.find(member.name);
  if (old == nullptr) return module.members.push_back(std::move(member));
  if (old->role != member.role ||
      (module_in(old->value) == nullptr) != (module_in(member.value) == nullptr))
    fail("{} already has a member '{}' of another kind", module.name, member.name);
  *old = std::move(member);
}

void add_array(Object& module, const std::string& name, const NDArray& array, Role role) {
  if (array.is_none()) fail("'{}' can't be a handle to no array", name);
  add_member(module, {name, array, role, Type()});
}

// A name may itself hold dots.
const Member* find_path(Object& module, std::string_view path) {
  if (const Member* member = module.find(path)) return member;
  for (const Member& member : module.members) {
    Object* const child = module_in(member.value);
    if (child == nullptr || !path.starts_with(member.name + ".")) continue;
    if (const Member* found = find_path(*child, path.substr(member.name.size() + 1))) return found;
  }
  return nullptr;
}

std::vector<Named<NDArray>> arrays_in(Object& module, Role role, bool recursive) {
  std::vector<Named<NDArray>> arrays;
  for_each_member(module, recursive, [&](const std::string& path, const Member& member) {
    if (member.role == role && member.value.is<NDArray>())
      arrays.push_back({path, *member.value.get<NDArray>()});
  });
  return arrays;
}

// Calls `replace` once for each array, however many members share it.
void replace_arrays(IValue module, FunctionRef<NDArray(const NDArray&)> replace) {
  std::unordered_map<const NDArray::State*, std::pair<NDArray, NDArray>> replaced;
  for_each_tensor(module, [&](IValue& place) {
    const NDArray array = *place.get<NDArray>();
    auto& [old, fresh] = replaced[&array.state()];
    if (old.is_none()) fresh = replace(old = array);
    replaced.try_emplace(&fresh.state(), fresh, fresh);  // A shared container is visited twice.
    place = fresh;
  });
}

NDArray with_gradient_like(const NDArray& old, NDArray array) {
  if (!old.grad().is_none() && array.grad().is_none()) array.attach_grad();
  return array;
}

}  // namespace

void for_each_member(Object& module, bool recursive,
                     FunctionRef<void(const std::string&, Member&)> visit) {
  walk(module, "", recursive, visit);
}

void for_each_module(const ObjectPointer& module,
                     FunctionRef<void(const std::string&, const ObjectPointer&)> visit) {
  walk(module, "", visit);
}

}  // namespace torchscript

using torchscript::IValue;
using torchscript::Member;
using torchscript::ObjectPointer;
using torchscript::Role;

void Module::register_parameter(const std::string& name, const NDArray& array) const {
  torchscript::add_array(*object_, name, array, Role::kParameter);
}

void Module::register_buffer(const std::string& name, const NDArray& array) const {
  torchscript::add_array(*object_, name, array, Role::kBuffer);
}

void Module::register_attribute(const std::string& name, const Dynamic& value,
                                std::string_view type) const {
  const IValue given = torchscript::from_dynamic(value);
  const torchscript::Type declared =
      type.empty() ? torchscript::type_of(given) : torchscript::parse_type(type);
  torchscript::add_member(*object_, {name, torchscript::conformed(given, declared, nullptr),
                                     Role::kAttribute, declared});
}

void Module::register_module(const std::string& name, const Module& child) const {
  torchscript::for_each_module(child.object_, [&](const std::string&, const ObjectPointer& below) {
    if (below == object_) fail("{} can't be a child of itself", object_->name);
  });
  torchscript::add_member(*object_, {name, child.object_});
}

std::vector<Named<NDArray>> Module::named_parameters(bool recursive) const {
  return torchscript::arrays_in(*object_, Role::kParameter, recursive);
}

std::vector<Named<NDArray>> Module::named_buffers(bool recursive) const {
  return torchscript::arrays_in(*object_, Role::kBuffer, recursive);
}

std::vector<Named<Dynamic>> Module::named_attributes(bool recursive) const {
  std::vector<Named<Dynamic>> attributes;
  torchscript::for_each_member(
      *object_, recursive, [&](const std::string& path, const Member& member) {
        attributes.push_back({path, torchscript::to_dynamic(member.value)});
      });
  return attributes;
}

std::vector<Named<Module>> Module::named_modules() const {
  std::vector<Named<Module>> modules;
  torchscript::for_each_module(object_, [&](const std::string& path, const ObjectPointer& module) {
    modules.push_back({path, Module(module)});
  });
  return modules;
}

std::vector<Named<Module>> Module::named_children() const {
  std::vector<Named<Module>> children;
  for (const Member& member : object_->members) {
    if (torchscript::module_in(member.value) != nullptr)
      children.push_back({member.name, Module(*member.value.get<ObjectPointer>())});
  }
  return children;
}

Dynamic Module::attribute(std::string_view path) const {
  const Member* const member = torchscript::find_path(*object_, path);
  if (member == nullptr || torchscript::module_in(member->value) != nullptr)
    fail("{} has no attribute '{}'", name(), path);
  return torchscript::to_dynamic(member->value);
}

Module Module::child(std::string_view path) const {
  const Member* const member = torchscript::find_path(*object_, path);
  if (member == nullptr || torchscript::module_in(member->value) == nullptr)
    fail("{} has no child '{}'", name(), path);
  return Module(*member->value.get<ObjectPointer>());
}

std::vector<NDArray> Module::parameters() const {
  std::vector<NDArray> arrays;
  for (const auto& [_, array] : named_parameters()) arrays.push_back(array);
  return arrays;
}

void Module::set_parameters(const std::vector<NDArray>& arrays) const {
  const std::vector<Named<NDArray>> old = named_parameters();
  if (arrays.size() != old.size())
    fail("{} has {} parameters, but got {} arrays", name(), old.size(), arrays.size());
  std::unordered_map<const NDArray::State*, NDArray> replacements;
  for (std::size_t i = 0; i < old.size(); ++i) {
    if (arrays[i].shape() != old[i].value.shape())
      fail("'{}' is {}, but the array for it is {}", old[i].name, old[i].value.shape(),
           arrays[i].shape());
    replacements.try_emplace(&old[i].value.state(), arrays[i]);
  }
  std::vector<std::pair<IValue*, NDArray>> changes;
  IValue module = object_;
  torchscript::for_each_tensor(module, [&](IValue& place) {
    const auto found = replacements.find(&place.get<NDArray>()->state());
    if (found != replacements.end()) changes.emplace_back(&place, found->second);
  });
  for (const auto& [place, array] : changes) *place = array;
  // Parameters that were tied may have got different arrays.
  std::size_t next = 0;
  torchscript::for_each_member(*object_, true, [&](const std::string&, Member& member) {
    if (member.role == Role::kParameter && member.value.is<NDArray>())
      member.value = arrays[next++];
  });
}

void Module::train(bool on) const {
  torchscript::for_each_module(object_, [&](const std::string&, const ObjectPointer& module) {
    torchscript::add_member(*module, {"training", on, Role::kAttribute, torchscript::Type{"bool"}});
  });
}

bool Module::is_training() const { return torchscript::is_training(*object_); }

void Module::to(Context context) const {
  torchscript::replace_arrays(object_, [&](const NDArray& array) {
    return array.context() == context
               ? array
               : torchscript::with_gradient_like(array, array.detach().to(context));
  });
}

Module Module::clone() const {
  const IValue copy = torchscript::deep_copy(object_);
  torchscript::replace_arrays(copy, [](const NDArray& array) {
    return torchscript::with_gradient_like(array, array.detach().copy());
  });
  return Module(*copy.get<ObjectPointer>());
}

}  // namespace emmex
