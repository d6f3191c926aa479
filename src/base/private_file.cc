#include "base/private_file.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>

#include "base/replacement.h"

namespace emmex {
namespace {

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
