// Maps dense and sparse arrays to the members of `.npz` archives.

#include <map>

#include "emmex/sparse.h"
#include "io/formats/archive.h"
#include "io/formats/arrays.h"
#include "io/formats/binary.h"

namespace emmex::formats {
namespace {

constexpr std::string_view kSuffix = ".npy";

// The name up to and including its last slash.
std::string folder_of(const std::string& name) { return name.substr(0, name.rfind('/') + 1); }

// MXNet garbles the header of this member, so only its end can tell.
std::optional<Storage> storage_named_by(const std::string& name, ByteView content) {
  if (name != folder_of(name) + "format") return std::nullopt;
  for (const Storage storage : {Storage::kCsr, Storage::kRowSparse}) {
    if (chars_of(content).ends_with(text("\n{}", name_of(storage)))) return storage;
  }
  return std::nullopt;
}

NDArray assembled(Storage storage, const std::string& folder, const ByName<NDArray>& members) {
  const auto part = [&](const char* name) {
    const auto found = members.find(folder + name);
    if (found == members.end()) fail("the sparse array lacks its member '{}{}.npy'", folder, name);
    return found->second;
  };
  if (part("shape").size() > kMaxRank) fail("the shape has more than {} axes", kMaxRank);
  const Shape shape(part("shape").to_vector<std::int64_t>());
  // Memory is taken for each row that the shape states.
  if (storage == Storage::kCsr && shape.rank() > 0 && shape[0] != part("indptr").size() - 1)
    fail("a csr array of shape {} can't have {} entries in indptr", shape, part("indptr").size());
  const NDArray indices = part("indices").as_type(DType::kInt64);
  if (storage == Storage::kRowSparse) return sparse::row_sparse(shape, part("data"), indices);
  return sparse::csr(shape, part("data"), indices, part("indptr").as_type(DType::kInt64));
}

void append_parts(const std::string& folder, const NDArray& array,
                  std::vector<ZipMember>& members) {
  const auto append = [&](const char* name, Bytes content) {
    members.push_back({text("{}{}{}", folder, name, kSuffix), std::move(content)});
  };
  const Shape& shape = array.shape();
  append("data", write_npy(sparse::values(array)));
  if (storage_of(array) == Storage::kCsr) append("indptr", write_npy(sparse::row_starts(array)));
  append("indices", write_npy(sparse::indices(array)));
  append("shape",
         write_npy(NDArray::from({shape.rank()}, std::vector(shape.begin(), shape.end()))));
  append("format", write_npy_text(name_of(storage_of(array))));
}

}  // namespace

std::string positional_name(std::size_t index) { return text("arr_{}", index); }

ArrayList read_npz(ByteView bytes) {
  ArrayList all;
  std::map<std::string, Storage> folders;
  read_zip(bytes, [&](std::string_view member, ByteView content) {
    if (member.ends_with('/')) return;
    const std::string name(
        member.ends_with(kSuffix) ? member.substr(0, member.size() - kSuffix.size()) : member);
    const std::optional<Storage> storage = storage_named_by(name, content);
    if (storage && !folders.emplace(folder_of(name), *storage).second)
      fail("the archive has it twice");
    all.arrays.push_back(storage ? NDArray() : read_npy(content));
    all.names.push_back(name);
  });
  if (folders.empty()) return all;
  ByName<NDArray> members;
  for (std::size_t i = 0; i < all.names.size(); ++i) members[all.names[i]] = all.arrays[i];
  ArrayList list;
  for (std::size_t i = 0; i < all.names.size(); ++i) {
    const std::string folder = folder_of(all.names[i]);
    const bool is_part = folders.contains(folder);
    if (is_part && !all.arrays[i].is_none()) continue;
    list.arrays.push_back(is_part ? assembled(folders[folder], folder, members) : all.arrays[i]);
    list.names.push_back(is_part ? folder.substr(0, folder.size() - 1) : all.names[i]);
  }
  return list;
}

Bytes write_npz(const ArrayList& list, SparseMembers sparse_members) {
  std::vector<ZipMember> members;
  for (std::size_t i = 0; i < list.arrays.size(); ++i) {
    const NDArray& array = list.arrays[i];
    const std::string name = list.names.empty() ? positional_name(i) : list.names[i];
    if (sparse_members == SparseMembers::kDense || array.is_none() ||
        storage_of(array) == Storage::kDense) {
      members.push_back({text("{}{}", name, kSuffix), write_npy(array)});
    } else {
      append_parts(list.names.empty() && list.arrays.size() == 1 ? "" : name + "/", array, members);
    }
  }
  return write_zip(members);
}

}  // namespace emmex::formats
