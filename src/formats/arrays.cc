// Lists of arrays in any of the four formats.

#include "emmex/io.h"
#include "formats/archive.h"
#include "formats/npy.h"
#include "formats/params.h"
#include "formats/safetensors.h"

namespace emmex {
namespace {

constexpr std::string_view kMemberSuffix = ".npy";

// What numpy.savez calls an array without a name.
std::string positional_name(std::size_t index) { return text("arr_{}", index); }

ArrayList read_npz(ByteView bytes) {
  ArrayList list;
  bool is_positional = true;
  formats::read_zip(bytes, [&](std::string_view name, ByteView content) {
    if (name.ends_with('/')) return;
    if (name.ends_with(kMemberSuffix)) name.remove_suffix(kMemberSuffix.size());
    is_positional = is_positional && name == positional_name(list.arrays.size());
    list.arrays.push_back(formats::read_npy(content));
    list.names.emplace_back(name);
  });
  if (is_positional) list.names.clear();
  return list;
}

Bytes write_npz(const ArrayList& list) {
  std::vector<formats::ZipMember> members;
  for (std::size_t i = 0; i < list.arrays.size(); ++i) {
    std::string name = list.names.empty() ? positional_name(i) : list.names[i];
    members.push_back({name.append(kMemberSuffix), formats::write_npy(list.arrays[i])});
  }
  return formats::write_zip(members);
}

}  // namespace

ArrayList arrays_from_bytes(std::span<const std::byte> bytes) {
  if (formats::is_npy(bytes)) return {.arrays = {formats::read_npy(bytes)}};
  if (formats::is_zip(bytes)) return read_npz(bytes);
  if (formats::is_safetensors(bytes)) return formats::read_safetensors(bytes);
  if (chars_of(bytes).starts_with("version https://git-lfs")) {
    fail("this is a Git LFS pointer, not the arrays; `git lfs pull` fetches them");
  }
  return formats::read_params(bytes);
}

ArrayList load_arrays(const Path& path) { return parse_file(path, arrays_from_bytes); }

std::vector<std::byte> to_bytes(const ArrayList& list, ArrayFormat format) {
  if (!list.names.empty() && list.names.size() != list.arrays.size()) {
    fail("there are {} names for {} arrays", list.names.size(), list.arrays.size());
  }
  if (format == ArrayFormat::kParams) return formats::write_params(list);
  if (format == ArrayFormat::kNpz) return write_npz(list);
  if (format == ArrayFormat::kSafetensors) return formats::write_safetensors(list);
  if (list.arrays.size() != 1 || !list.names.empty()) {
    fail("a .npy file holds one array and no name; use .npz");
  }
  return formats::write_npy(list.arrays[0]);
}

void save_arrays(const Path& path, const ArrayList& list, ArrayFormat format) {
  write_file(path, to_bytes(list, format));
}

void save_arrays(const Path& path, const ArrayList& list) {
  ArrayFormat format = ArrayFormat::kParams;
  if (path.extension() == ".npy") format = ArrayFormat::kNpy;
  if (path.extension() == ".npz") format = ArrayFormat::kNpz;
  if (path.extension() == ".safetensors") format = ArrayFormat::kSafetensors;
  save_arrays(path, list, format);
}

}  // namespace emmex
