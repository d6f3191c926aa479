#include <random>

#include "emmex/io.h"
#include "emmex/random.h"
#include "io/formats/archive.h"
#include "unit/io/formats/scratch.h"

namespace emmex {
namespace {

using scratch::error_of;
using scratch::packed;
using ::testing::AllOf;
using ::testing::ElementsAre;
using ::testing::HasSubstr;

constexpr auto kWords = packed<std::uint32_t>;
constexpr auto kLongs = packed<std::int64_t>;
constexpr std::uint32_t kV1 = 0xF993FAC8;
constexpr std::uint32_t kV2 = 0xF993FAC9;
constexpr std::uint32_t kV3 = 0xF993FACA;

ArrayList parse(const std::string& file) { return arrays_from_bytes(bytes_of(file)); }

std::string file_of(const ArrayList& list, ArrayFormat format) {
  return std::string(chars_of(to_bytes(list, format)));
}

std::string unnamed(const std::string& record) {
  return kLongs({0x112, 0, 1}) + record + kLongs({0});
}

std::string npy(const std::string& dict, const std::string& elements) {
  return std::string("\x93NUMPY\1\0", 8) + packed({static_cast<std::uint16_t>(dict.size())}) +
         dict + elements;
}

std::string npy(std::string_view descr, std::string_view order, std::string_view shape,
                const std::string& elements) {
  return npy(text("{{'descr': '{}', 'fortran_order': {}, 'shape': {}, }}\n", descr, order, shape),
             elements);
}

ArrayList two_named() {
  return {{NDArray::from({2, 1}, {1, 2}), NDArray::from({3}, std::vector<std::int8_t>{-1, 0, 1})},
          {"arg:w", "aux:größe"}};
}

TEST(Params, ReadsEveryHeader) {
  const std::string on_cpu = kWords({1, 0, 0}) + packed({1.5F, -2.0F});
  const std::string on_gpu = kWords({2, 3, 0}) + packed({1.5F, -2.0F});
  const struct {
    const char* why;
    std::string record;
  } cases[] = {
      {"no magic and 32-bit dimensions", kWords({2, 1, 2}) + on_cpu},
      {"V1 has 64-bit dimensions", kWords({kV1, 2}) + kLongs({1, 2}) + on_cpu},
      {"V2 adds the storage type", kWords({kV2, 0, 2}) + kLongs({1, 2}) + on_cpu},
      {"V3 is laid out as V2", kWords({kV3, 0, 2}) + kLongs({1, 2}) + on_cpu},
      {"saved from gpu(3)", kWords({kV2, 0, 2}) + kLongs({1, 2}) + on_gpu},
  };
  for (const auto& c : cases) {
    SCOPED_TRACE(c.why);
    const ArrayList list = parse(unnamed(c.record));
    ASSERT_EQ(list.arrays.size(), 1);
    EXPECT_TRUE(list.names.empty());
    EXPECT_EQ(list.arrays[0].shape(), (Shape{1, 2}));
    EXPECT_EQ(list.arrays[0].context(), cpu());
    EXPECT_THAT(list.arrays[0].to_vector(), ElementsAre(1.5, -2));
  }
}

TEST(Params, NoAxesMeanAScalarOnlyInV3) {
  for (const std::string& record : {kWords({0}), kWords({kV1, 0}), kWords({kV2, 0, 0})}) {
    EXPECT_TRUE(parse(unnamed(record)).arrays.at(0).is_none());
  }
  const NDArray scalar = parse(unnamed(kWords({kV3, 0, 0, 1, 0, 0}) + packed({7.0F}))).arrays.at(0);
  EXPECT_EQ(scalar.shape(), Shape{});
  EXPECT_EQ(scalar.item(), 7);
}

TEST(Params, WritesTheLayoutOfMXNet) {
  EXPECT_EQ(file_of({{NDArray::from({2}, {1.5, -2})}, {"w"}}, ArrayFormat::kParams),
            kLongs({0x112, 0, 1}) + kWords({kV2, 0, 1}) + kLongs({2}) + kWords({1, 0, 0}) +
                packed({1.5F, -2.0F}) + kLongs({1, 1}) + "w");
}

TEST(Npy, ReadsEveryOrder) {
  using Short = std::int16_t;
  const std::string rows = packed<Short>({1, 2, 3, 4, 5, 6});
  const struct {
    const char* why;
    std::string file;
  } cases[] = {
      {"plain", npy("<i2", "False", "(2, 3)", rows)},
      {"from Python 2", npy("<i2", "False", "(2L, 3L)", rows)},
      {"columns first", npy("<i2", "True", "(2, 3)", packed<Short>({1, 4, 2, 5, 3, 6}))},
      {"big-endian",
       npy(">i2", "False", "(2, 3)", packed<Short>({256, 512, 768, 1024, 1280, 1536}))},
      {"another writer's keys", npy(R"({"shape":(2,3),"fortran_order":False,"descr":"i2"})", rows)},
  };
  for (const auto& c : cases) {
    const NDArray array = parse(c.file).arrays.at(0);
    EXPECT_EQ(array.shape(), (Shape{2, 3})) << c.why;
    EXPECT_THAT(array.to_vector<Short>(), ElementsAre(1, 2, 3, 4, 5, 6)) << c.why;
  }
}

TEST(Npy, WritesAnAlignedHeader) {
  std::string dict = "{'descr': '<f4', 'fortran_order': False, 'shape': (1,), }";
  dict.resize(117, ' ');
  EXPECT_EQ(file_of({{NDArray::from({1}, {3})}}, ArrayFormat::kNpy),
            npy(dict + "\n", packed({3.0F})));
}

TEST(Arrays, EveryDTypeAndShapeComesBack) {
  std::mt19937 generator(1);
  for (const auto format : {ArrayFormat::kParams, ArrayFormat::kNpy, ArrayFormat::kNpz}) {
    for (int code = 0; code < kDTypeCount; ++code) {
      const DType dtype = dtype_from_code(code);
      if (dtype == DType::kBfloat16 && format != ArrayFormat::kParams) continue;
      for (const Shape& shape : {Shape{}, Shape{5}, Shape{2, 0}, Shape{2, 3, 1, 2}}) {
        Bytes elements(shape.size() * size_of(dtype));
        for (std::byte& byte : elements) {
          byte = static_cast<std::byte>(generator() % (dtype == DType::kBool ? 2 : 256));
        }
        const ArrayList list =
            parse(file_of({{NDArray::from_bytes(shape, dtype, elements)}}, format));
        const NDArray& array = list.arrays.at(0);
        Bytes loaded(array.size_bytes());
        array.read_bytes(loaded);
        EXPECT_TRUE(list.names.empty() && array.shape() == shape && array.dtype() == dtype &&
                    loaded == elements)
            << text("{} {} in format {}", dtype, shape, static_cast<int>(format));
      }
    }
  }
}

// A .params file is read and written through a buffer, which large arrays bypass.
TEST(Params, FilesOfSmallAndLargeArraysHoldTheSameBytes) {
  ArrayList list;
  for (const std::int64_t size : {3, 20'000, 16'000, 900, 0, 16'383, 70'001, 5}) {
    list.arrays.push_back(random::uniform({size}));
    list.names.emplace_back(size, 'x');
  }
  const scratch::Folder folder;
  save_arrays(folder / "a.params", list);
  const std::string content = folder.read("a.params");
  const ArrayList loaded = load_arrays(folder / "a.params");
  EXPECT_EQ(loaded.names, list.names);
  for (std::size_t i = 0; i < list.arrays.size(); ++i)
    EXPECT_EQ(loaded.arrays.at(i).to_vector(), list.arrays[i].to_vector());
  EXPECT_TRUE(content == file_of(list, ArrayFormat::kParams));
  const Path cut = folder.write("cut.params", content.substr(0, 50'000));
  EXPECT_THAT(error_of([&] { load_arrays(cut); }),
              AllOf(HasSubstr("cut.params"), HasSubstr("array 2 of 8"), HasSubstr("cut short")));
}

TEST(Arrays, NamesAndEmptyListsComeBack) {
  for (const auto format : {ArrayFormat::kParams, ArrayFormat::kNpz}) {
    EXPECT_EQ(parse(file_of(two_named(), format)).names, two_named().names);
    EXPECT_TRUE(parse(file_of({}, format)).arrays.empty());
  }
}

TEST(Arrays, TheNameChoosesTheFormat) {
  const scratch::Folder folder;
  for (const auto& [name, start] :
       {std::pair("a.npy", "\x93NUMPY"), std::pair("a.npz", "PK"),
        std::pair("a.params", "\x12\x01"), std::pair("a", "\x12\x01")}) {
    save_arrays(folder / name, {{NDArray::from({1}, {4})}});
    EXPECT_TRUE(folder.read(name).starts_with(start)) << name;
    EXPECT_EQ(load_arrays(folder / name).arrays.at(0).item(), 4) << name;
  }
}

TEST(Arrays, DamageIsNamedWithItsPlace) {
  const std::int64_t huge = std::int64_t{1} << 40;
  const auto dense = [](std::int64_t rows, std::int64_t columns, std::uint32_t dtype) {
    return unnamed(kWords({kV2, 0, 2}) + kLongs({rows, columns}) + kWords({1, 0, dtype}));
  };
  const std::string not_npy(chars_of(formats::write_zip({{"a.npy", Bytes(16)}})));
  const struct {
    std::string file;
    const char* message;
  } cases[] = {
      {"", "at byte 0: the file is cut short"},
      {"plain text here", "at byte 0: this is no .params, .npy or .npz file"},
      {"version https://git-lfs.github.com/spec/v1\n", "Git LFS pointer"},
      {kLongs({0x112, 0, huge}), "at byte 16: 1099511627776 arrays cannot fit"},
      {unnamed(kWords({0xF993FACB})), "array 1 of 1: at byte 24: unknown array header"},
      {unnamed(kWords({kV2, 3})), "at byte 28: unknown storage type 3"},
      {unnamed(kWords({kV2, 0, 1 << 30})), "at byte 32: an array has 0 to 64 axes"},
      {dense(huge, 1, 0), "at byte 64: the file is cut short"},
      {dense(huge, huge, 0), "no array can have the shape"},
      {dense(-2, 1, 0), "no array can have the shape"},
      {dense(1, 1, 13), "at byte 60: unknown dtype 13"},
      {kLongs({0x112, 0, 1}) + kWords({0}) + kLongs({2}), "2 names for 1 arrays"},
      {kLongs({0x112, 0, 1}) + kWords({0}) + kLongs({1, huge}), "a name needs 1099511627776 bytes"},
      {kLongs({0x112, 0, 0, 0, 0}), "at byte 32: 8 more bytes follow"},
      {npy("<f4", "False", "(1099511627776,)", ""), "the file is cut short"},
      {npy("|O", "False", "(1,)", ""), "dtype '|O' is not supported"},
      {npy("{'descr': '<f4'}", ""), "at byte 10: the header has no 'fortran_order'"},
      {not_npy, "member 'a.npy': at byte 0: this is no .npy file"},
  };
  const scratch::Folder folder;
  for (const auto& c : cases) {
    const Path path = folder.write("damaged", c.file);
    EXPECT_THAT(error_of([&] { load_arrays(path); }),
                AllOf(HasSubstr(path.string()), HasSubstr(c.message)));
  }
}

TEST(Arrays, EveryTruncationIsAnErrorAndNoChangedByteIsWorse) {
  for (const std::string& file :
       {file_of(two_named(), ArrayFormat::kParams), file_of(two_named(), ArrayFormat::kNpz),
        file_of({{two_named().arrays[0]}}, ArrayFormat::kNpy)}) {
    for (std::size_t offset = 0; offset < file.size(); ++offset) {
      EXPECT_NE(error_of([&] { parse(file.substr(0, offset)); }), "") << offset;
      for (const int flip : {0x01, 0x40, 0xFF}) {
        std::string changed = file;
        changed[offset] = static_cast<char>(changed[offset] ^ flip);
        std::size_t loaded_bytes = 0;
        error_of([&] {
          for (const NDArray& array : parse(changed).arrays) {
            loaded_bytes += array.is_none() ? 0 : array.size_bytes();
          }
        });
        EXPECT_LE(loaded_bytes, file.size()) << offset;
      }
    }
  }
}

TEST(Arrays, ARefusedSaveLeavesTheOldFileAndNoOther) {
  const NDArray one = NDArray::from({1}, {1});
  const struct {
    const char* name;
    ArrayList list;
    const char* message;
  } cases[] = {
      {"a.params", {{one, one}, {"w"}}, "1 names for 2 arrays"},
      {"a.npy", {{one, one}}, "holds one array"},
      {"a.npz", {{NDArray::zeros({1}, DType::kBfloat16)}}, "no bfloat16"},
      {"a.npz", {{one}, {"../w"}}, "cannot name a member"},
      {"a.npz", {{one, one}, {"w", "w"}}, "cannot add 'w.npy'"},
  };
  for (const auto& c : cases) {
    const scratch::Folder folder;
    const Path path = folder.write(c.name, "old");
    EXPECT_THAT(error_of([&] { save_arrays(path, c.list); }), HasSubstr(c.message));
    EXPECT_EQ(folder.read(c.name), "old");
    EXPECT_THAT(file_names_in(folder.path()), ElementsAre(c.name));
  }
}

TEST(Files, AreReplacedByRenameAndLinksStay) {
  const scratch::Folder folder;
  std::filesystem::create_hard_link(folder.write("target", "old"), folder / "reader");
  std::filesystem::create_symlink("target", folder / "link");
  folder.write("link", "new");
  EXPECT_EQ(folder.read("target"), "new");
  EXPECT_EQ(folder.read("reader"), "old");
  EXPECT_TRUE(std::filesystem::is_symlink(folder / "link"));
}

TEST(Files, ErrorsNameTheCause) {
  const scratch::Folder folder;
  EXPECT_THAT(error_of([&] { load_arrays(folder / "absent"); }), HasSubstr("absent: No such file"));
  EXPECT_THAT(error_of([&] { load_arrays(folder.path()); }), HasSubstr("it is a folder"));
  EXPECT_THAT(error_of([&] { save_arrays(folder / "no/a", {}); }), HasSubstr("no/a: No such file"));
}

}  // namespace
}  // namespace emmex
