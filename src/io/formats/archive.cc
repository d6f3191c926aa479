// gzip through zlib and ZIP through libzip, with limits on the unpacked size.

#include "io/formats/archive.h"

#include <zip.h>
#include <zlib.h>

#include <algorithm>
#include <memory>

#include "io/formats/binary.h"

namespace emmex::formats {
namespace {

// Deflate shrinks zeros a thousandfold, so a small file could fill any memory.
constexpr std::uint64_t kMostUnpackedRatio = 256;
constexpr std::uint64_t kSpareUnpackedBytes = std::uint64_t{1} << 30;

// The most that a gzip or ZIP file of that size may unpack to.
constexpr std::uint64_t most_unpacked_bytes(std::uint64_t packed_bytes) {
  return kSpareUnpackedBytes + kMostUnpackedRatio * packed_bytes;
}

using ZipSource = std::unique_ptr<zip_source_t, decltype(&zip_source_free)>;
using Archive = std::unique_ptr<zip_t, decltype(&zip_discard)>;
using Member = std::unique_ptr<zip_file_t, decltype(&zip_fclose)>;

constexpr std::size_t kChunkBytes = 1 << 20;

ZipSource source_of(ByteView bytes) {
  ZipSource source(zip_source_buffer_create(bytes.data(), bytes.size(), 0, nullptr),
                   zip_source_free);
  if (!source) throw std::bad_alloc();
  return source;
}

Archive open_archive(const ZipSource& source, int flags) {
  zip_error_t error;
  zip_error_init(&error);
  Archive archive(zip_open_from_source(source.get(), flags, &error), zip_discard);
  const std::string cause = zip_error_strerror(&error);
  zip_error_fini(&error);
  if (!archive) fail("the ZIP directory at the end of the file is missing or damaged: {}", cause);
  zip_source_keep(source.get());  // The archive takes ownership of one reference.
  return archive;
}

// The content grows as it arrives, since the stated size may be false.
Bytes unpack(zip_t* archive, const zip_stat_t& status) {
  if (status.comp_method != ZIP_CM_STORE && status.comp_method != ZIP_CM_DEFLATE) {
    fail(ErrorKind::kNotImplemented, "ZIP compression method {} is not supported",
         status.comp_method);
  }
  const Member member(zip_fopen_index(archive, status.index, 0), zip_fclose);
  if (!member) fail("{}", zip_strerror(archive));
  Bytes content;
  while (true) {
    // Asking for one byte too many reaches the end, where libzip compares the checksum.
    const std::size_t filled = content.size();
    content.resize(filled + std::min<std::uint64_t>(status.size - filled, kChunkBytes) + 1);
    const zip_int64_t count = zip_fread(member.get(), &content[filled], content.size() - filled);
    if (count < 0) fail("at byte {}: {}", filled, zip_file_strerror(member.get()));
    content.resize(filled + count);
    if (count == 0 || content.size() > status.size) break;
  }
  if (content.size() != status.size) fail("it lacks its stated size of {} bytes", status.size);
  return content;
}

// Windows treats a backslash as a path separator.
bool climbs_out(std::string name) {
  std::ranges::replace(name, '\\', '/');
  return ("/" + name + "/").find("/../") != name.npos;
}

// Rejects path traversal, which would endanger any tool that extracts the archive.
void check_name(const std::string& name) {
  if (name.starts_with('/') || climbs_out(name) ||
      name.find_first_of(std::string_view("\\\0", 2)) != name.npos) {
    fail("'{}' cannot name a member of an archive", name);
  }
}

// All of the directory is checked before anything is unpacked.
std::vector<zip_stat_t> checked_directory(zip_t* archive, std::size_t file_bytes) {
  std::vector<zip_stat_t> members(zip_get_num_entries(archive, 0));
  // Members that share their bytes could unpack to any multiple of the file.
  std::uint64_t unclaimed_bytes = file_bytes;
  std::uint64_t budget_bytes = most_unpacked_bytes(file_bytes);
  for (std::size_t index = 0; index < members.size(); ++index) {
    zip_stat_t& status = members[index];
    if (zip_stat_index(archive, index, 0, &status) != 0) {
      fail("member {}: {}", index + 1, zip_strerror(archive));
    }
    if (climbs_out(status.name))
      fail("member '{}': an archive has all its entries within one folder", status.name);
    if (status.comp_size > unclaimed_bytes)
      fail("member '{}': it claims more bytes than the file has", status.name);
    if (status.size > budget_bytes) {
      fail(
          "member '{}': the archive unpacks to more than {} bytes, the limit for a file of {}; "
          "save it uncompressed",
          status.name, most_unpacked_bytes(file_bytes), file_bytes);
    }
    unclaimed_bytes -= status.comp_size;
    budget_bytes -= status.size;
  }
  return members;
}

void add_member(zip_t* archive, const ZipMember& member) {
  check_name(member.name);
  ZipSource content = source_of(member.content);
  const zip_int64_t index =
      zip_file_add(archive, member.name.c_str(), content.get(), ZIP_FL_ENC_GUESS);
  if (index >= 0) zip_source_keep(content.get());
  constexpr zip_uint16_t kFirstDosDate = 1 << 5 | 1;
  if (index < 0 || zip_set_file_compression(archive, index, ZIP_CM_STORE, 0) != 0 ||
      zip_file_set_dostime(archive, index, 0, kFirstDosDate, 0) != 0) {
    fail("cannot add '{}' to the archive: {}", member.name, zip_strerror(archive));
  }
}

Bytes content_of(const ZipSource& source) {
  zip_stat_t status;
  expect(zip_source_stat(source.get(), &status) == 0 && zip_source_open(source.get()) == 0,
         "a buffer opens");
  Bytes bytes(status.size);
  const zip_int64_t count = zip_source_read(source.get(), bytes.data(), bytes.size());
  zip_source_close(source.get());
  expect(count == std::ssize(bytes), "a buffer reads whole");
  return bytes;
}

// Calls `take` with each piece of a gzip file's content and the count of packed bytes read so far.
void inflate_all(ByteView bytes, FunctionRef<void(ByteView piece, std::size_t used_bytes)> take) {
  constexpr std::size_t kChunkBytes = 1 << 16;
  constexpr int kGzipOnly = 16;
  z_stream stream{};
  if (inflateInit2(&stream, MAX_WBITS + kGzipOnly) != Z_OK) throw std::bad_alloc();
  const std::unique_ptr<z_stream, decltype(&inflateEnd)> cleanup(&stream, inflateEnd);

  Bytes chunk(kChunkBytes);
  std::size_t offset = 0;
  while (true) {
    const std::size_t offered = std::min(bytes.size() - offset, kChunkBytes);
    // zlib only reads its input, but declares that only on request.
    stream.next_in = reinterpret_cast<Bytef*>(const_cast<std::byte*>(bytes.data() + offset));
    stream.avail_in = static_cast<uInt>(offered);
    stream.next_out = reinterpret_cast<Bytef*>(chunk.data());
    stream.avail_out = kChunkBytes;
    const int status = inflate(&stream, Z_NO_FLUSH);
    offset += offered - stream.avail_in;
    take(ByteView(chunk).first(kChunkBytes - stream.avail_out), offset);
    if (status == Z_STREAM_END) {
      if (!is_gzip(bytes.subspan(offset))) return;
      inflateReset(&stream);
    } else if (status != Z_OK) {
      fail("at byte {}: the gzip data is {}", offset,
           stream.msg != nullptr ? text("damaged: {}", stream.msg) : "cut short");
    }
  }
}

// gzip states no size that can be trusted, so this unpacks once only to count the bytes.
std::size_t checked_size(ByteView bytes) {
  const std::uint64_t limit_bytes = most_unpacked_bytes(bytes.size());
  std::size_t size_bytes = 0;
  inflate_all(bytes, [&](ByteView piece, std::size_t /*used_bytes*/) {
    size_bytes += piece.size();
    if (size_bytes > limit_bytes) {
      fail("it unpacks to more than {} bytes, the limit for a file of {}; unpack it first",
           limit_bytes, bytes.size());
    }
  });
  return size_bytes;
}

}  // namespace

bool is_gzip(ByteView bytes) { return chars_of(bytes).starts_with("\x1f\x8b"); }

Bytes gunzip(ByteView bytes) {
  constexpr std::size_t kUncheckedBytes = 1 << 24;
  Bytes content;
  bool is_checked = false;
  inflate_all(bytes, [&](ByteView piece, std::size_t used_bytes) {
    // Ordinary data never gets here, and so is unpacked only once.
    if (!is_checked && content.size() > kUncheckedBytes + kMostUnpackedRatio * used_bytes) {
      content.reserve(checked_size(bytes));
      is_checked = true;
    }
    content.insert(content.end(), piece.begin(), piece.end());
  });
  return content;
}

bool is_zip(ByteView bytes) {
  return chars_of(bytes).starts_with("PK\3\4") || chars_of(bytes).starts_with("PK\5\6");
}

void read_zip(ByteView bytes, FunctionRef<void(std::string_view, ByteView)> visit) {
  read_zip(bytes, visit, [](std::string_view /*name*/) { return true; });
}

void read_zip(ByteView bytes, FunctionRef<void(std::string_view, ByteView)> visit,
              FunctionRef<bool(std::string_view)> is_wanted) {
  const ZipSource source = source_of(bytes);
  const Archive archive = open_archive(source, ZIP_RDONLY);
  for (const zip_stat_t& status : checked_directory(archive.get(), bytes.size())) {
    try {
      if (is_wanted(status.name)) visit(status.name, unpack(archive.get(), status));
    } catch (const Error& error) {
      rethrow_at(text("member '{}'", status.name), error);
    }
  }
}

Bytes write_zip(const std::vector<ZipMember>& members) {
  if (members.empty()) {  // libzip writes nothing then. This is a directory of no entries.
    Bytes bytes;
    append_text(bytes, "PK\5\6");
    bytes.resize(22);
    return bytes;
  }
  const ZipSource target = source_of({});
  Archive archive = open_archive(target, ZIP_TRUNCATE);
  for (const ZipMember& member : members) add_member(archive.get(), member);
  zip_t* const closing = archive.release();
  if (zip_close(closing) != 0) {
    archive.reset(closing);
    fail("cannot write the archive: {}", zip_strerror(closing));
  }
  return content_of(target);
}

}  // namespace emmex::formats
