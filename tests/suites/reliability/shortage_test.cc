// The test's own process never uses the library, so each of its children starts cold.

#include <fcntl.h>
#include <sched.h>
#include <sys/mount.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <fstream>

#include "emmex/function.h"
#include "emmex/module.h"
#include "emmex/onnx.h"
#include "emmex/runtime.h"
#include "io/formats/recordio.h"
#include "suites/reliability/support/child.h"
#include "suites/reliability/support/serving.h"
#include "support/arrays.h"
#include "unit/io/formats/scratch.h"

namespace emmex::testing {
namespace {

constexpr Context kShared = {DeviceType::kCpuShared, 0};

class Limit {
 public:
  Limit(int resource, rlim_t amount) : resource_(resource) {
    ::getrlimit(resource, &before_);
    const rlimit lowered = {amount, before_.rlim_max};
    EXPECT_EQ(::setrlimit(resource, &lowered), 0);
  }
  Limit(const Limit&) = delete;
  Limit& operator=(const Limit&) = delete;
  ~Limit() { ::setrlimit(resource_, &before_); }

 private:
  int resource_;
  rlimit before_{};
};

rlim_t mapped_bytes() {
  rlim_t pages = 0;
  std::ifstream("/proc/self/statm") >> pages;
  return pages * ::getpagesize();
}

float sum_of_ones(std::int64_t count, Context context = cpu()) {
  return invoke("sum", {NDArray::ones({count}, DType::kFloat32, context)})[0].item();
}

TEST(Shortage, OfAddressSpaceIsAnError) {
  EXPECT_TRUE(passes_in_child([] {
    const SharedModel model(classifier());
    const Floats wanted = model(Images(1, 64, 64));
    const Images many(8, 1000, 250);
    const Limit limit(RLIMIT_AS, mapped_bytes() + 150'000'000);
    EXPECT_TRUE(fails_with("out of memory", [] { sum_of_ones(100'000'000); }));
    EXPECT_TRUE(fails_with("shared memory", [] { sum_of_ones(100'000'000, kShared); }));
    EXPECT_THAT([&] { model(many); }, ::testing::ThrowsMessage<std::runtime_error>(
                                          ::testing::HasSubstr("out of memory")));
    EXPECT_EQ(model(Images(1, 64, 64)), wanted);
    EXPECT_EQ(sum_of_ones(1'000'000), 1e6);
  }));
}

TEST(Shortage, OfMemoryIsAnErrorBeforeTheSystemKills) {
  EXPECT_TRUE(passes_in_child([] {
    ::setenv("EMMEX_MEMORY_LIMIT_MB", "100", 1);
    NDArray held = NDArray::ones({15'000'000});
    held.wait();
    EXPECT_TRUE(fails_with("out of memory", [] { sum_of_ones(12'000'000); }));
    EXPECT_TRUE(fails_with("shared memory", [] { sum_of_ones(30'000'000, kShared); }));
    held = NDArray();
    EXPECT_EQ(sum_of_ones(12'000'000), 12e6);
  }));
}

TEST(Shortage, OfRoomForLapacksBufferIsAnError) {
  EXPECT_TRUE(passes_in_child([] {
    const NDArray identity = invoke("_linalg_makediag", {NDArray::ones({100})})[0];
    identity.wait();
    const auto determinant = [&] { return invoke("_linalg_det", {identity})[0].item(); };
    {
      const Limit limit(RLIMIT_AS, mapped_bytes() + 100'000'000);
      EXPECT_TRUE(fails_with("out of memory", determinant));
    }
    EXPECT_EQ(determinant(), 1);
  }));
}

TEST(Shortage, OfRoomForAThreadIsAnError) {
  EXPECT_TRUE(passes_in_child([] {
    EXPECT_EQ(sum_of_ones(10), 10);
    {
      const Limit limit(RLIMIT_AS, mapped_bytes() + 1'000'000);
      EXPECT_TRUE(fails_with("cannot start a thread", [] { sum_of_ones(1'000'000); }));
    }
    EXPECT_EQ(sum_of_ones(1'000'000), 1e6);
  }));
}

struct Saver {
  const char* name;
  /// Saves a file that takes at least so many floats, and reads their number back.
  std::function<void(const Path&, std::int64_t count)> save;
  std::function<std::int64_t(const Path&)> count_in;
};

std::vector<Saver> savers() {
  const auto model = [](std::int64_t count) {
    const Symbol data = Symbol::variable("data", {{"__shape__", "(1, 1)"}});
    return Checkpoint{compose("broadcast_add", {data, Symbol::variable("bias")}),
                      {{"bias", NDArray::ones({1, count})}}};
  };
  const auto size_of_result = [](const Module& module) {
    return module.forward({NDArray::ones({1, 1})}).tensors().at(0).size();
  };
  std::vector<Saver> all = {
      {"a.json",
       [](const Path& path, std::int64_t count) {
         save_symbol(path, Symbol::variable(std::string(4 * count, 'x')));
       },
       [](const Path& path) { return std::ssize(load_symbol(path).name()) / 4; }},
      {"a.pt", [=](auto& path, auto count) { Module::from_checkpoint(model(count)).save(path); },
       [=](const Path& path) { return size_of_result(Module::load(path)); }},
      {"a.onnx", [=](auto& path, auto count) { save_onnx(path, model(count)); },
       [=](const Path& path) { return size_of_result(load_onnx(path)); }}};
  for (const char* name : {"a.params", "a.npy", "a.npz", "a.safetensors"}) {
    const std::vector<std::string> names(std::string_view(name) == "a.npy" ? 0 : 1, "a");
    all.push_back(
        {name,
         [=](auto& path, auto count) { save_arrays(path, {{NDArray::ones({count})}, names}); },
         [](const Path& path) { return load_arrays(path).arrays.at(0).size(); }});
  }
  return all;
}

TEST(Shortage, OfFileDescriptorsIsAnError) {
  const scratch::Folder folder;
  EXPECT_TRUE(passes_in_child([&] {
    for (const Saver& saver : savers()) {
      const Path path = folder / saver.name;
      saver.save(path, 3);
      {
        const Limit limit(RLIMIT_NOFILE, 0);
        EXPECT_TRUE(fails_with("Too many open files", [&] { saver.save(path, 4); }));
        EXPECT_TRUE(fails_with("Too many open files", [&] { saver.count_in(path); }));
        EXPECT_TRUE(fails_with("Too many open files", [] { sum_of_ones(5, kShared); }));
        EXPECT_EQ(sum_of_ones(1'000'000), 1e6);
      }
      EXPECT_EQ(saver.count_in(path), 3) << saver.name;
      EXPECT_EQ(sum_of_ones(5, kShared), 5);
    }
  }));
}

// For this process alone, and only while it has one thread.
bool mount_small_disk(const Path& folder) {
  const uid_t user = ::getuid();
  const gid_t group = ::getgid();
  if (::unshare(CLONE_NEWUSER | CLONE_NEWNS) != 0) return false;
  std::ofstream("/proc/self/setgroups") << "deny";
  std::ofstream("/proc/self/uid_map") << "0 " << user << " 1";
  std::ofstream("/proc/self/gid_map") << "0 " << group << " 1";
  return ::mount("none", folder.c_str(), "tmpfs", 0, "size=256k") == 0;
}

class SmallDisk : public ::testing::Test {
 protected:
  void SetUp() override {
    if (!passes_in_child([&] { ::_exit(mount_small_disk(folder_.path()) ? 0 : 1); }))
      GTEST_SKIP() << "this system lets no user mount a file system of their own";
  }

  scratch::Folder folder_;
};

TEST_F(SmallDisk, ThatIsFullLeavesTheEarlierFileWhole) {
  EXPECT_TRUE(passes_in_child([&] {
    ASSERT_TRUE(mount_small_disk(folder_.path()));
    for (const Saver& saver : savers()) {
      const Path path = folder_ / saver.name;
      saver.save(path, 3);
      EXPECT_TRUE(fails_with("No space left", [&] { saver.save(path, 100'000); })) << saver.name;
      EXPECT_EQ(saver.count_in(path), 3) << saver.name;
      saver.save(path, 4);
      EXPECT_EQ(saver.count_in(path), 4) << saver.name;
    }
    EXPECT_EQ(file_names_in(folder_.path()).size(), savers().size());
  }));
}

TEST_F(SmallDisk, ThatIsFullLeavesNoPartOfARecord) {
  EXPECT_TRUE(passes_in_child([&] {
    ASSERT_TRUE(mount_small_disk(folder_.path()));
    formats::RecordWriter writer(folder_ / "a.rec");
    writer.write("abcd");
    EXPECT_TRUE(fails_with("No space left", [&] { writer.write(std::string(400'000, 'x')); }));
    writer.write("efgh");
    const std::string head = scratch::packed<std::uint32_t>({0xced7230a, 4});
    EXPECT_EQ(folder_.read("a.rec"), head + "abcd" + head + "efgh");
  }));
}

TEST_F(SmallDisk, AtDevShmDoesNotLimitSharedArrays) {
  EXPECT_TRUE(passes_in_child([] {
    ASSERT_TRUE(mount_small_disk("/dev/shm"));
    ASSERT_FALSE(std::ofstream("/dev/shm/filler") << std::string(400'000, 'x'));
    EXPECT_EQ(sum_of_ones(1'000'000, kShared), 1e6);
  }));
}

TEST(Killing, ASaveLeavesAWholeFile) {
  static constexpr std::int64_t kCount = 500'000;
  EXPECT_TRUE(passes_in_child([] {
    const scratch::Folder folder;
    for (const Saver& saver : savers()) {
      const Path path = folder / saver.name;
      saver.save(path, kCount);
      for (int round = 0; round < 15; ++round) {
        const pid_t child = start_child([&] {
          for (int extra = 0;; extra ^= 1) saver.save(path, kCount + extra);
        });
        ::usleep(2000 * round);
        ::kill(child, SIGKILL);
        ::waitpid(child, nullptr, 0);
        ASSERT_THAT(saver.count_in(path), ::testing::AnyOf(kCount, kCount + 1)) << saver.name;
      }
    }
  }));
}

}  // namespace
}  // namespace emmex::testing
