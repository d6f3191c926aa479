#include "base/stream.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <system_error>

#include "base/fork.h"
#include "base/process.h"
#include "base/replacement.h"
#include "base/terminal.h"

namespace emmex {
namespace {

[[noreturn]] void fail_with_errno(std::string_view action, const Path& path) {
  fail("cannot {} {}: {}", action, path.string(), last_system_error());
}

// Programs for MXNet may never close a writer, and still read what it wrote.
class OpenRewrites {
 public:
  static OpenRewrites& of_process() {
    static auto* const instance = new OpenRewrites;
    return *instance;
  }

  void add(const std::shared_ptr<Replacement>& rewrite) {
    std::unique_lock lock(mutex_);
    std::erase_if(rewrites_, [](const auto& each) { return each.expired(); });
    rewrites_.push_back(rewrite);
    const bool is_first = !std::exchange(has_exit_hook_, true);
    lock.unlock();
    if (is_first) at_exit(commit_at_exit);
  }

  void commit_for(const Path& path) {
    std::error_code ignored;
    for (const auto& rewrite : all()) {
      if (std::filesystem::equivalent(rewrite->target(), path, ignored)) rewrite->commit();
    }
  }

 private:
  static void commit_at_exit(int status) {
    if (status != 0) return;
    for (const auto& rewrite : of_process().all()) {
      try {
        rewrite->commit();
      } catch (const Error& error) {
        warn(error.what());
      }
    }
  }

  std::vector<std::shared_ptr<Replacement>> all() {
    std::vector<std::shared_ptr<Replacement>> open;
    const std::scoped_lock lock(mutex_);
    for (const auto& each : rewrites_) {
      if (auto rewrite = each.lock()) open.push_back(std::move(rewrite));
    }
    return open;
  }

  LeafMutex mutex_;
  std::vector<std::weak_ptr<Replacement>> rewrites_;
  bool has_exit_hook_ = false;
};

bool has_content(const Path& path) {
  struct stat status{};
  return ::stat(path.c_str(), &status) == 0 && S_ISREG(status.st_mode) && status.st_size > 0;
}

}  // namespace

InputFile::InputFile(Path path) : path_(std::move(path)), file_(nullptr, std::fclose) {
  OpenRewrites::of_process().commit_for(path_);
  read_file(path_, 0);  // Refuses folders, and pipes, whose opening would wait for a writer.
  file_.reset(std::fopen(path_.c_str(), "rbe"));
  if (!file_) fail_with_errno("read", path_);
}

std::uint64_t InputFile::size_bytes() const {
  struct stat status{};
  if (::fstat(::fileno(file_.get()), &status) != 0) fail_with_errno("read", path_);
  return status.st_size;
}

std::size_t InputFile::read_at(std::uint64_t offset_bytes, std::span<char> bytes) const {
  std::size_t filled = 0;
  while (filled < bytes.size()) {
    const ssize_t count = ::pread(::fileno(file_.get()), &bytes[filled], bytes.size() - filled,
                                  static_cast<off_t>(offset_bytes + filled));
    if (count == 0) break;
    if (count < 0 && errno != EINTR) fail_with_errno("read", path_);
    filled += std::max<ssize_t>(count, 0);
  }
  return filled;
}

OutputFile::OutputFile(Path path, Visibility visibility) : path_(std::move(path)) {
  if (visibility == Visibility::kAtClose || has_content(path_)) {
    replacement_ = std::make_shared<Replacement>(path_);
    if (visibility == Visibility::kEarly) OpenRewrites::of_process().add(replacement_);
    return;
  }
  require_writable(path_);
  in_place_ = Descriptor(::open(path_.c_str(), O_WRONLY | O_CREAT | O_CLOEXEC, 0666));
  if (!in_place_.is_open()) fail_with_errno("write", path_);
}

void OutputFile::append(std::string_view bytes) {
  const Descriptor& file = replacement_ ? replacement_->file() : in_place_;
  if (!write_all(file, bytes_of(bytes))) {
    const std::string cause = last_system_error();
    // The file stays a series of whole pieces, which can be read and added to.
    const auto end = static_cast<off_t>(size_bytes_);
    if (::ftruncate(file.number(), end) == 0) ::lseek(file.number(), end, SEEK_SET);
    fail("cannot write {}: {}", path_.string(), cause);
  }
  size_bytes_ += bytes.size();
}

void OutputFile::close() {
  in_place_ = Descriptor();
  if (replacement_) std::exchange(replacement_, nullptr)->commit();
}

std::vector<std::string> folder_names_in(const Path& folder) {
  std::vector<std::string> names;
  std::error_code code;
  for (std::filesystem::directory_iterator entry(folder, code), end; !code && entry != end;
       entry.increment(code)) {
    std::string name = entry->path().filename().string();
    if (!name.starts_with('.') && is_folder(entry->path())) names.push_back(std::move(name));
  }
  if (code) fail("cannot list {}: {}", folder.string(), code.message());
  std::ranges::sort(names);
  return names;
}

}  // namespace emmex
