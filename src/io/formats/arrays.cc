// Lists of arrays in any of the four formats.

#include "io/formats/arrays.h"

#include "emmex/io.h"
#include "io/formats/archive.h"
#include "io/formats/binary.h"

namespace emmex {
namespace {

// numpy.savez names unnamed arrays arr_0, arr_1 and so on. Such a list loads without names.
ArrayList without_made_up_names(ArrayList list) {
  for (std::size_t i = 0; i < list.names.size(); ++i) {
    if (list.names[i] != formats::positional_name(i)) return list;
  }
  return {std::move(list.arrays)};
}

void check_list(const ArrayList& list) {
  if (!list.names.empty() && list.names.size() != list.arrays.size()) {
    fail("there are {} names for {} arrays", list.names.size(), list.arrays.size());
  }
  for (const NDArray& array : list.arrays) {
    if (!array.is_none() && array.shape().rank() > formats::kMaxRank)
      fail("an array in a file has at most {} axes, not {}", formats::kMaxRank,
           array.shape().rank());
  }
}

}  // namespace

ArrayList arrays_from_bytes(std::span<const std::byte> bytes) {
  if (formats::is_npy(bytes)) return {.arrays = {formats::read_npy(bytes)}};
  if (formats::is_zip(bytes)) return without_made_up_names(formats::read_npz(bytes));
  if (formats::is_safetensors(bytes)) return formats::read_safetensors(bytes);
  if (chars_of(bytes).starts_with("version https://git-lfs")) {
    fail("this is a Git LFS pointer, not the arrays; `git lfs pull` fetches them");
  }
  return formats::read_params(formats::ByteReader(bytes));
}

// The arrays of a .params file go straight between it and their own memory.
ArrayList load_arrays(const Path& path) {
  const Bytes start = read_file(path, 16);
  if (!formats::is_params(start) || formats::is_safetensors(start))
    return parse_file(path, arrays_from_bytes);
  const InputFile file(path);
  try {
    return formats::read_params(formats::ByteReader(file));
  } catch (const Error& error) {
    rethrow_at(path.string(), error);
  }
}

std::vector<std::byte> to_bytes(const ArrayList& list, ArrayFormat format) {
  check_list(list);
  if (format == ArrayFormat::kParams) {
    Bytes all;
    formats::write_params([&](ByteView more) { all.insert(all.end(), more.begin(), more.end()); },
                          list);
    return all;
  }
  if (format == ArrayFormat::kNpz) return formats::write_npz(list, formats::SparseMembers::kDense);
  if (format == ArrayFormat::kSafetensors) return formats::write_safetensors(list);
  if (list.arrays.size() != 1 || !list.names.empty()) {
    fail("a .npy file holds one array and no name; use .npz");
  }
  return formats::write_npy(list.arrays[0]);
}

void save_arrays(const Path& path, const ArrayList& list, ArrayFormat format) {
  if (format != ArrayFormat::kParams) return write_file(path, to_bytes(list, format));
  check_list(list);
  OutputFile file(path, Visibility::kAtClose);
  formats::write_params([&](ByteView more) { file.append(chars_of(more)); }, list);
  file.close();
}

void save_arrays(const Path& path, const ArrayList& list) {
  ArrayFormat format = ArrayFormat::kParams;
  if (path.extension() == ".npy") format = ArrayFormat::kNpy;
  if (path.extension() == ".npz") format = ArrayFormat::kNpz;
  if (path.extension() == ".safetensors") format = ArrayFormat::kSafetensors;
  save_arrays(path, list, format);
}

}  // namespace emmex
