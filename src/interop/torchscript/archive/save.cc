// From a Module to a TorchScript archive.

#include <algorithm>

#include "base/nesting.h"
#include "emmex/module.h"
#include "interop/torchscript/archive/pickle.h"
#include "interop/torchscript/archive/survey.h"
#include "interop/torchscript/conversion.h"
#include "interop/torchscript/export/graph_source.h"
#include "interop/torchscript/syntax/lexer.h"
#include "interop/torchscript/syntax/names.h"
#include "interop/torchscript/syntax/printer.h"
#include "io/formats/archive.h"
#include "io/formats/binary.h"

namespace emmex {
namespace torchscript {
namespace {

constexpr int kIndent = 2;
constexpr std::string_view kFolder = "archive/";

// These meant something else in the oldest archives, and ours have the newest version.
void check_meaning(const Library& library, const std::string& name) {
  const int changed_in = name == "torch.div" || name == "torch.div_" ? 4
                         : name == "torch.full"                      ? 5
                                                                     : 0;
  if (library.version > 0 && library.version < changed_in) {
    fail(ErrorKind::kNotImplemented, "{} from an archive of version {} can't be saved", name,
         library.version);
  }
}

// A class's own lists have such names, so a member can't be declared under them.
bool is_reserved(std::string_view name) { return name.starts_with("__") && name.ends_with("__"); }

std::string names_with_role(const Object& module, Role role) {
  std::string names;
  for (const Member& member : module.members) {
    if (member.role == role) names += string_literal(member.name) + ", ";
  }
  return names;
}

// A tree may hold modules of several archives, changed since. So every class and function gets a
// new name and a file of its own, and a module's class is written from what it holds now.
class Code final : public ClassNames {
 public:
  std::vector<formats::ZipMember> files;
  IValues constants;

  std::string name_of(Object& object) override {
    if (!object.is_module) return name_of(object.declared->library, object.declared->name);
    if (const auto known = modules_.find(&object); known != modules_.end()) return known->second;
    const Nesting nesting("modules are");
    const std::string last_name = as_identifier(object.name);
    const std::string source = text("class {}(Module):\n{}", last_name, module_body(object));
    const auto [place, is_new] = by_source_.try_emplace(source);
    if (is_new) add_file(place->second = new_name(last_name), source);
    if (object.declared != nullptr)
      globals_.try_emplace({object.declared->library, object.declared->name}, place->second);
    return modules_[&object] = place->second;
  }

  std::string name_of(const Library* library, const std::string& name) override {
    if (library == nullptr) return name;
    if (const auto known = globals_.find({library, name}); known != globals_.end())
      return known->second;
    check_meaning(*library, name);
    const std::size_t dot = name.rfind('.');
    if (dot != std::string::npos && library->find_class(name.substr(0, dot)) != nullptr &&
        library->find_function(name) == nullptr)
      return name_of(library, name.substr(0, dot)) + name.substr(dot);
    const std::optional<IValue> global =
        library->version > 0 ? find_global(*library, name) : std::nullopt;
    if (!global) return name;
    const Nesting nesting("calls are");
    const auto* const function = global->get<FunctionPointer>();
    const auto* const declared = global->get<ClassPointer>();
    std::string& fresh = globals_[{library, name}];
    if (function == nullptr && declared == nullptr) {
      constants.push_back(*global);
      return fresh = text("CONSTANTS.c{}", constants.size() - 1);
    }
    fresh = new_name(name.substr(dot + 1));
    add_file(fresh,
             function != nullptr ? function_source(**function, 0) : class_source(**declared));
    return fresh;
  }

 private:
  auto renamer(const Library* library) {
    return [this, library](const std::string& name) { return name_of(library, name); };
  }

  std::string new_name(const std::string& last_name) {
    return text("__torch__.___torch_mangle_{}.{}", name_count_++, last_name);
  }

  void add_file(const std::string& name, std::string_view source) {
    std::string path = name.substr(0, name.rfind('.'));
    std::ranges::replace(path, '.', '/');
    const ByteView bytes = bytes_of(source);
    files.push_back({text("{}code/{}.py", kFolder, path), {bytes.begin(), bytes.end()}});
  }

  std::string function_source(const Function& function, int indent) {
    return source_of(function, indent, renamer(function.library));
  }

  std::string declaration(const Field& field, const Library* library) {
    const std::string type = to_string(renamed(field.type, renamer(library)));
    if (!is_identifier(field.name) || (is_reserved(field.name) && !field.value))
      return text("  __annotations__[{}] = {}\n", string_literal(field.name), type);
    return text("  {} : {}{}\n", field.name, type,
                field.value ? " = " + source_of(*field.value, renamer(library)) : "");
  }

  std::string class_source(const Class& declared) {
    if (declared.kind == Class::Kind::kModule)
      fail(ErrorKind::kNotImplemented, "code that names the class {} can't be saved",
           declared.name);
    std::string body;
    if (declared.kind == Class::Kind::kEnum) {
      for (const Field& member : declared.constants)
        body += text("  {} = {}\n", member.name, repr(member.value->value));
    } else {
      for (const Field& field : declared.fields) body += declaration(field, declared.library);
    }
    for (const Function& method : declared.methods) body += function_source(method, kIndent);
    return text("class {}{}:\n{}", declared.name.substr(declared.name.rfind('.') + 1),
                declared.base.empty() ? "" : "(" + declared.base + ")",
                body.empty() ? "  pass\n" : body);
  }

  std::string member_declaration(const Member& member, const Library* library) {
    const Type type = member.type ? *member.type : type_of(member.value);
    const ClassPointer declared = library != nullptr ? library->find_class(type.name) : nullptr;
    if (module_in(member.value) == nullptr ||
        (declared != nullptr && declared->kind == Class::Kind::kInterface))
      return declaration({member.name, type}, library);
    return declaration({member.name, {name_of(member.value.object())}}, nullptr);
  }

  std::string method_source(const Function& method, Object& module) {
    if (method.native) {
      fail(ErrorKind::kNotImplemented,
           "{} of {} is a C++ function, so it can't be saved; make a graph of it with trace() or "
           "to_checkpoint()",
           method.name, module.name);
    }
    if (method.graph) return graph_source(method, module);
    if (method.library->version > 0) return function_source(method, kIndent);
    const Survey survey = survey_of(module, method.name);
    if (const auto& obstacle = survey.obstacle) {
      obstacle->source->fail_at(
          obstacle->offset, text("{} can't be saved, as PyTorch's loader has none", obstacle->what),
          ErrorKind::kNotImplemented);
    }
    return source_of(method, kIndent, renamer(method.library), survey.module_calls);
  }

  std::string module_body(Object& module) {
    const Library* const library = module.declared != nullptr ? module.declared->library : nullptr;
    std::string body =
        text("  __parameters__ = [{}]\n  __buffers__ = [{}]\n  __annotations__ = []\n",
             names_with_role(module, Role::kParameter), names_with_role(module, Role::kBuffer));
    for (const Member& member : module.members) body += member_declaration(member, library);
    if (library != nullptr) {
      for (const auto& [kind, names] : module.declared->hooks)
        body += text("  {} = {}\n", kind, repr(list_of(IValues(names.begin(), names.end()))));
      for (const Field& constant : module.declared->constants)
        body += declaration(constant, library);
    }
    for (const FunctionPointer& method : module.methods) {
      body += method_source(*method, module);
    }
    return body;
  }

  std::map<const Object*, std::string> modules_;
  std::map<std::string, std::string> by_source_;
  std::map<std::pair<const Library*, std::string>, std::string> globals_;
  int name_count_ = 0;
};

void add_pickle(Code& code, std::string_view name, const IValue& value) {
  Pickled pickled = write_pickle(value, code);
  for (std::size_t key = 0; key < pickled.storages.size(); ++key) {
    code.files.push_back({text("{}{}/{}", kFolder, name, key), {}});
    formats::append_elements(code.files.back().content, pickled.storages[key]);
  }
  code.files.push_back({text("{}{}.pkl", kFolder, name), std::move(pickled.pickle)});
}

}  // namespace
}  // namespace torchscript

Bytes Module::to_bytes() const {
  torchscript::Code code;
  for (const auto& [name, content] : {std::pair{"version", "10\n"}, {"byteorder", "little"}}) {
    code.files.push_back({text("{}{}", torchscript::kFolder, name), {}});
    formats::append_text(code.files.back().content, content);
  }
  torchscript::add_pickle(code, "data", object_);
  torchscript::add_pickle(code, "constants", torchscript::tuple_of(code.constants));
  return formats::write_zip(code.files);
}

void Module::save(const Path& path) const { write_file(path, to_bytes()); }

}  // namespace emmex
