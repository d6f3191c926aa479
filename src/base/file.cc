#include "base/file.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdlib>
#include <system_error>

#include "base/descriptor.h"
#include "base/replacement.h"

namespace emmex {
namespace {

namespace fs = std::filesystem;

[[noreturn]] void fail_to(std::string_view action, const Path& path,
                          std::error_code code = {errno, std::generic_category()}) {
  fail("cannot {} {}: {}", action, path.string(), code.message());
}

// Unlike a rename, a link never replaces a file that another process has just made.
void make_private_file(const Path& path, std::string_view content) {
  std::string temporary = path.string() + ".XXXXXX";
  const Descriptor file(::mkostemp(temporary.data(), O_CLOEXEC));
  const bool is_there = file.is_open() && write_all(file, bytes_of(content)) &&
                        ::fsync(file.number()) == 0 &&
                        (::link(temporary.c_str(), path.c_str()) == 0 || errno == EEXIST);
  const std::string cause = last_system_error();
  if (file.is_open()) ::unlink(temporary.c_str());
  if (!is_there) fail("cannot write {}: {}", path.string(), cause);
}

}  // namespace

Bytes read_file(const Path& path, std::size_t limit_bytes) {
  // Without O_NONBLOCK, opening a pipe would wait for a writer.
  const Descriptor file(::open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
  struct stat status{};
  if (!file.is_open() || ::fstat(file.number(), &status) != 0) fail_to("read", path);
  if (!S_ISREG(status.st_mode)) {
    fail("cannot read {}: it is {}", path.string(),
         S_ISDIR(status.st_mode) ? "a folder" : "not a regular file");
  }

  Bytes bytes(std::min(static_cast<std::size_t>(status.st_size), limit_bytes));
  std::size_t filled = 0;
  while (filled < bytes.size()) {
    const ssize_t count = ::read(file.number(), bytes.data() + filled, bytes.size() - filled);
    if (count == 0) break;
    if (count < 0 && errno != EINTR) fail_to("read", path);
    if (count > 0) filled += count;
  }
  bytes.resize(filled);
  return bytes;
}

void write_file(const Path& path, ByteView bytes) {
  Replacement replacement(path);
  if (!write_all(replacement.file(), bytes)) fail_to("write", path);
  replacement.commit();
}

bool is_file(const Path& path) {
  std::error_code ignored;
  return fs::is_regular_file(path, ignored);
}

bool is_folder(const Path& path) {
  std::error_code ignored;
  return fs::is_directory(path, ignored);
}

Path folder_of(const Path& path) { return path.has_parent_path() ? path.parent_path() : "."; }

Path absolute_path(const Path& path) {
  std::error_code code;
  Path result = fs::absolute(path, code);
  if (code) fail_to("find", path, code);
  return result;
}

std::vector<std::string> file_names_in(const Path& folder) {
  std::vector<std::string> names;
  if (!is_folder(folder)) return names;
  std::error_code code;
  for (fs::directory_iterator entry(folder, code); !code && entry != fs::directory_iterator();
       entry.increment(code)) {
    if (is_file(entry->path())) names.push_back(entry->path().filename().string());
  }
  if (code) fail_to("list", folder, code);
  std::ranges::sort(names);
  return names;
}

void make_folders(const Path& folder) {
  std::error_code code;
  fs::create_directories(folder, code);
  if (code) fail_to("make the folder", folder, code);
}

void move_file(const Path& from, const Path& to) {
  if (::rename(from.c_str(), to.c_str()) != 0) fail_to("move", from);
}

std::string read_or_make_private_file(const Path& path, std::string_view first_content) {
  if (!is_file(path)) make_private_file(path, first_content);
  struct stat status{};
  if (::stat(path.c_str(), &status) != 0)
    fail("cannot read {}: {}", path.string(), last_system_error());
  if (status.st_uid != ::geteuid()) fail("{} belongs to another user", path.string());
  if ((status.st_mode & 077) != 0)
    fail("others can open {0}, which `chmod 600 {0}` would stop", path.string());
  return std::string(chars_of(read_file(path)));
}

}  // namespace emmex
