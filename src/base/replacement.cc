#include "base/replacement.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <system_error>

#include "base/function_ref.h"

namespace emmex {
namespace {

[[noreturn]] void fail_to_write(const Path& path, const std::string& cause = last_system_error()) {
  fail("cannot write {}: {}", path.string(), cause);
}

// Tries new names until `create` returns no -1. A killed process may have left some.
int create_temporary(const Path& folder, Path& path, FunctionRef<int()> create) {
  static std::atomic<unsigned> counter = 0;
  while (true) {
    path = folder / text(".emmex-{}-{}.tmp", ::getpid(), counter++);
    const int result = create();
    if (result >= 0 || errno != EEXIST) return result;
  }
}

// A file that has no name until it is whole leaves nothing behind when the process is killed.
// Naming it takes /proc, and not every file system has such files.
Descriptor create_unnamed(const Path& folder) {
  if (::access("/proc/self/fd", X_OK) != 0) return Descriptor();
  return Descriptor(::open(folder.c_str(), O_WRONLY | O_TMPFILE | O_CLOEXEC, 0666));
}

bool link_into_folder(const Descriptor& file, const Path& folder, Path& path) {
  const std::string source = text("/proc/self/fd/{}", file.number());
  return create_temporary(folder, path, [&] {
           return ::linkat(AT_FDCWD, source.c_str(), AT_FDCWD, path.c_str(), AT_SYMLINK_FOLLOW);
         }) == 0;
}

// Makes a rename last through a power cut. Some file systems can't, and the file is whole anyway.
void sync_folder(const Path& folder) {
  const Descriptor descriptor(::open(folder.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  if (descriptor.is_open()) ::fsync(descriptor.number());
}

}  // namespace

void require_writable(const Path& path) {
  struct stat status{};
  if (::stat(path.c_str(), &status) != 0) return;
  if ((status.st_mode & 0222) == 0) fail_to_write(path, "it is read-only");
  if (::faccessat(AT_FDCWD, path.c_str(), W_OK, AT_EACCESS) != 0) fail_to_write(path);
}

bool write_all(const Descriptor& file, ByteView bytes) {
  while (!bytes.empty()) {
    const ssize_t written = ::write(file.number(), bytes.data(), bytes.size());
    if (written < 0 && errno != EINTR) return false;
    if (written > 0) bytes = bytes.subspan(written);
  }
  return true;
}

Replacement::Replacement(Path path) : path_(std::move(path)), process_(::getpid()) {
  struct stat old{};
  const bool replaces = ::stat(path_.c_str(), &old) == 0;
  if (replaces && !S_ISREG(old.st_mode))
    fail_to_write(path_, S_ISDIR(old.st_mode) ? "it is a folder" : "it is not a regular file");
  require_writable(path_);  // A rename asks only for the right to write the folder.
  std::error_code code;
  target_ =
      replaces ? std::filesystem::canonical(path_, code) : std::filesystem::absolute(path_, code);
  if (code) fail_to_write(path_, code.message());

  const Path folder = folder_of(target_);
  file_ = create_unnamed(folder);
  if (!file_.is_open()) {
    file_ = Descriptor(create_temporary(folder, temporary_, [&] {
      return ::open(temporary_.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    }));
  }
  if (!file_.is_open()) fail_to_write(path_);
  if (replaces) ::fchmod(file_.number(), old.st_mode & 0777);
}

Replacement::~Replacement() {
  if (!temporary_.empty() && process_ == ::getpid()) ::unlink(temporary_.c_str());
}

void Replacement::commit() {
  if (process_ != ::getpid() || is_settled_.exchange(true)) return;
  const Path folder = folder_of(target_);
  if (::fsync(file_.number()) != 0 ||
      (temporary_.empty() && !link_into_folder(file_, folder, temporary_)) ||
      ::rename(temporary_.c_str(), target_.c_str()) != 0) {
    fail_to_write(path_);
  }
  temporary_.clear();
  sync_folder(folder);
}

}  // namespace emmex
