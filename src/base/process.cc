#include "base/process.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <cerrno>
#include <chrono>
#include <csignal>
#include <cstdlib>
#include <thread>

#include "base/error.h"
#include "emmex/runtime.h"

namespace emmex {
namespace {

struct Ends {
  Descriptor ours;
  Descriptor theirs;
};

// A socket for what we write, which then raises no SIGPIPE. A pipe for what the program writes,
// since /dev/stdout can't be opened on a socket.
Ends open_ends(bool is_input) {
  std::array<int, 2> ends{};
  if ((is_input ? socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data())
                : pipe2(ends.data(), O_CLOEXEC)) != 0) {
    fail("no pipe could be opened: {}", last_system_error());
  }
  return {Descriptor(ends[0]), Descriptor(ends[1])};
}

std::vector<char*> pointers_to(std::vector<std::string>& strings) {
  std::vector<char*> pointers(strings.size() + 1);
  for (std::size_t i = 0; i < strings.size(); ++i) pointers[i] = strings[i].data();
  return pointers;
}

constinit std::atomic<int> delays = 0;
constinit thread_local int own_exit_delays = 0;
constinit std::atomic<pid_t> exiting_thread = 0;

void begin_exit() {
  exiting_thread = ::gettid();
  while (delays > own_exit_delays) std::this_thread::sleep_for(std::chrono::microseconds(50));
}

// A library makes static objects whenever it likes, and those go before any earlier atexit handler
// runs. Only the exiting thread's own variables go sooner.
[[gnu::constructor]] void watch_main_thread() {
  struct Watch {
    ~Watch() {
      if (::gettid() == ::getpid()) begin_exit();
    }
  };
  thread_local const Watch watch;
}

}  // namespace

void* open_library(const Path& file) {
  void* const library = dlopen(file.c_str(), RTLD_NOW | RTLD_LOCAL);
  if (library == nullptr) fail("{}", dlerror());
  return library;
}

void* find_in_library(void* library, const char* symbol) { return dlsym(library, symbol); }

void at_exit(void (*hook)(int status)) {
  const auto call = [](int status, void* function) {
    reinterpret_cast<void (*)(int)>(function)(status);
  };
  if (on_exit(call, reinterpret_cast<void*>(hook)) != 0) fail("out of memory");
}

const Path& library_folder() {
  static const Path folder = [] {
    static const char kMarker = 0;
    Dl_info own{};
    expect(dladdr(&kMarker, &own) != 0, "the library knows its own file");
    return absolute_path(folder_of(own.dli_fname));
  }();
  return folder;
}

void* function_in_library(const Path& file, const char* function) {
  void* const address = find_in_library(open_library(file), function);
  if (address == nullptr) fail("{}", dlerror());
  return address;
}

Variables environment_variables() {
  Variables variables;
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const std::string line = *entry;
    if (const std::size_t sign = line.find('='); sign != std::string::npos)
      variables.emplace(line.substr(0, sign), line.substr(sign + 1));
  }
  return variables;
}

Child::Child(const std::vector<std::string>& words, const Variables& variables) {
  Variables all = variables;
  all.merge(environment_variables());
  std::vector<std::string> arguments = words;
  std::vector<std::string> settings;
  for (const auto& [name, value] : all) settings.push_back(name + "=" + value);
  const std::vector<char*> argument_list = pointers_to(arguments);
  const std::vector<char*> setting_list = pointers_to(settings);
  std::array streams = {open_ends(true), open_ends(false), open_ends(false)};
  Ends verdict = open_ends(false);

  id_ = fork();
  if (id_ < 0) fail("'{}' can't be started: {}", words[0], last_system_error());
  if (id_ == 0) {
    setpgid(0, 0);
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    for (const int ignored : {SIGPIPE, SIGXFSZ}) std::signal(ignored, SIG_DFL);
    for (int i = 0; i < 3; ++i) dup2(streams[i].theirs.number(), i);
    execvpe(argument_list[0], argument_list.data(), setting_list.data());
    const int cause = errno;
    _exit(write(verdict.theirs.number(), &cause, sizeof(cause)) < 0 ? 126 : 127);
  }
  verdict.theirs = Descriptor();
  if (int cause = 0; read(verdict.ours.number(), &cause, sizeof(cause)) > 0) {
    waitpid(id_, nullptr, 0);
    errno = cause;
    fail("'{}' can't be started: {}", words[0], last_system_error());
  }
  for (const Ends& ends : streams) fcntl(ends.ours.number(), F_SETFL, O_NONBLOCK);
  input = std::move(streams[0].ours);
  output = std::move(streams[1].ours);
  errors = std::move(streams[2].ours);
}

Child::~Child() {
  signal_group(SIGKILL);
  waitpid(id_, nullptr, 0);
}

// It stays a zombie until the end, so that no other process gets the group's id.
std::optional<int> Child::status() {
  siginfo_t end{};
  if (waitid(P_PID, id_, &end, WEXITED | WNOHANG | WNOWAIT) != 0 || end.si_pid == 0) return {};
  return end.si_code == CLD_EXITED ? end.si_status : -end.si_status;
}

void Child::signal_group(int signal) const { kill(-id_, signal); }

ExitDelay::ExitDelay() {
  ++delays;
  if (exiting_thread != 0 && exiting_thread != ::gettid()) {
    --delays;
    fail("the process is exiting");
  }
  ++own_exit_delays;
}

ExitDelay::~ExitDelay() {
  --own_exit_delays;
  --delays;
  // For an exit from another thread: this comes before what the first use has made.
  [[maybe_unused]] static const int status = std::atexit(begin_exit);
}

std::string_view version() { return EMMEX_VERSION; }

}  // namespace emmex
