// From a TorchScript archive to a Module.

#include <algorithm>

#include "base/parse.h"
#include "emmex/module.h"
#include "interop/torchscript/archive/constants.h"
#include "interop/torchscript/archive/pickle.h"
#include "interop/torchscript/archive/survey.h"
#include "interop/torchscript/syntax/lexer.h"
#include "interop/torchscript/syntax/parser.h"
#include "io/formats/archive.h"
#include "io/formats/listing.h"

namespace emmex {
namespace torchscript {
namespace {

constexpr std::int64_t kNewestVersion = 10;

Entries entries_of(ByteView bytes) {
  if (!formats::is_zip(bytes)) fail("this is no TorchScript archive, which is a ZIP file");
  Entries entries;
  std::string folder;
  formats::read_zip(bytes, [&](std::string_view name, ByteView content) {
    // macOS adds these to a folder that it compresses.
    if (name.ends_with('/') || name.ends_with(".debug_pkl") || name.starts_with("__MACOSX/"))
      return;
    if (folder.empty()) folder = name.substr(0, name.find('/') + 1);
    if (folder.size() < 2 || !name.starts_with(folder))
      fail("a TorchScript archive has all its entries within one folder");
    if (!entries
             .try_emplace(std::string(name.substr(folder.size())), content.begin(), content.end())
             .second)
      fail("the archive has it twice");
  });
  if (!entries.contains("data.pkl")) fail("this is no TorchScript archive, as it lacks data.pkl");
  if (!entries.contains("constants.pkl")) {
    fail(
        "this file is from torch.save, and holds no model's code; save the model with "
        "torch.jit.save");
  }
  const auto order = entries.find("byteorder");
  if (order != entries.end() && chars_of(order->second) != "little")
    fail(ErrorKind::kNotImplemented, "only little-endian archives are supported");
  return entries;
}

int version_of(const Entries& entries) {
  const auto found = entries.find(entries.contains(".data/version") ? ".data/version" : "version");
  if (found == entries.end()) fail("the archive states no version");
  const std::int64_t version = parse_integer(trimmed(chars_of(found->second)));
  if (version < 1 || version > kNewestVersion) {
    fail(ErrorKind::kNotImplemented, "the archive has version {}, but only 1 to {} are supported",
         version, kNewestVersion);
  }
  return static_cast<int>(version);
}

std::shared_ptr<Library> library_of(const Entries& entries) {
  constexpr std::string_view kFolder = "code/";
  auto library = std::make_shared<Library>();
  library->version = version_of(entries);
  for (const auto& [name, content] : entries) {
    if (!name.starts_with(kFolder) || !name.ends_with(".py")) continue;
    std::string prefix = name.substr(kFolder.size(), name.rfind('.') - kFolder.size());
    std::ranges::replace(prefix, '/', '.');
    // No code could name such a file's classes, and their names would go into saved code.
    const auto is_plain = [](char letter) {
      return letter == '.' || is_identifier(std::string{'_', letter});
    };
    if (!std::ranges::all_of(prefix, is_plain)) continue;
    parse_file(*library, source_of(name, chars_of(content)), prefix);
  }
  return library;
}

IValue unpickled(const Entries& entries, const std::string& name, const Library& library) {
  Storages storages(entries, name + "/");
  try {
    return read_pickle(entries.at(name + ".pkl"), library, storages);
  } catch (const Error& error) {
    rethrow_at(name + ".pkl", error);
  }
}

}  // namespace
}  // namespace torchscript

Module Module::load(const Path& path) { return parse_file(path, from_bytes); }

Module Module::from_bytes(ByteView bytes) {
  const torchscript::Entries entries = torchscript::entries_of(bytes);
  const std::shared_ptr<torchscript::Library> library = torchscript::library_of(entries);
  const torchscript::IValue constants = torchscript::unpickled(entries, "constants", *library);
  const torchscript::IValue root = torchscript::unpickled(entries, "data", *library);
  if (constants.items() == nullptr) fail("constants.pkl holds no tuple");
  if (torchscript::module_in(root) == nullptr) fail("data.pkl holds no module");
  if (!root.object().declared->hooks.empty()) {
    fail(ErrorKind::kNotImplemented,
         "the outermost module has forward hooks, which would not run; wrap it in another module");
  }
  const std::set<std::string> missing =
      torchscript::survey_of(root.object(), "forward").missing_operators;
  if (!missing.empty()) {
    fail(ErrorKind::kNotImplemented, "the model needs operators that are not supported: {}",
         formats::listing(missing, missing.size()));
  }
  torchscript::set_constants(*library, *constants.items());
  return Module(*root.get<torchscript::ObjectPointer>());
}

}  // namespace emmex
