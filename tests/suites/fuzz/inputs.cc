// From a fuzzer's one string of bytes to the files that a parser takes.

#include <sys/mman.h>
#include <unistd.h>

#include "io/formats/archive.h"
#include "suites/fuzz/target.h"

namespace emmex::fuzz {
namespace {

constexpr std::string_view kPartMark = "\n@part@";

Texts split(std::string_view whole, std::string_view mark) {
  Texts pieces;
  for (std::size_t end = 0; (end = whole.find(mark)) != whole.npos;
       whole.remove_prefix(end + mark.size()))
    pieces.emplace_back(whole.substr(0, end));
  pieces.emplace_back(whole);
  return pieces;
}

}  // namespace

Texts parts_of(std::string_view input, std::size_t least_count) {
  Texts parts = split(input, kPartMark);
  parts.resize(std::max(parts.size(), least_count));
  return parts;
}

std::string joined_parts(const Texts& parts) {
  std::string input;
  for (const std::string& part : parts)
    input.append(&part == parts.data() ? "" : kPartMark).append(part);
  return input;
}

Bytes zip_of(std::string_view input) {
  const ByteView whole = bytes_of(input);
  if (formats::is_zip(whole)) return {whole.begin(), whole.end()};
  std::vector<formats::ZipMember> members;
  for (const std::string& part : parts_of(input)) {
    const std::size_t end = part.find('\n');
    const ByteView content = bytes_of(part).subspan(end == part.npos ? part.size() : end + 1);
    members.push_back({part.substr(0, end), {content.begin(), content.end()}});
  }
  return formats::write_zip(members);
}

std::string parts_of_zip(ByteView zip) {
  Texts parts;
  formats::read_zip(zip, [&](std::string_view name, ByteView content) {
    parts.push_back(text("{}\n{}", name, chars_of(content)));
  });
  return joined_parts(parts);
}

Texts words_in(std::string_view list) { return split(list, " "); }

MemoryFile::MemoryFile(std::string_view content)
    : descriptor_(::memfd_create("fuzz", MFD_CLOEXEC)) {
  require(descriptor_ >= 0 &&
              ::write(descriptor_, content.data(), content.size()) == std::ssize(content),
          "a file in memory can be written");
}

MemoryFile::~MemoryFile() { ::close(descriptor_); }

std::string MemoryFile::path() const { return text("/proc/self/fd/{}", descriptor_); }

}  // namespace emmex::fuzz
