// The real NVRTC, which needs no GPU.

#include <gmock/gmock.h>
#include <unistd.h>

#include <cstdlib>
#include <filesystem>
#include <future>
#include <set>

#include "backend/cuda/codegen/prelude.h"
#include "backend/cuda/compiler.h"
#include "base/file.h"
#include "base/system.h"

namespace emmex::cuda {
namespace {

using ::testing::HasSubstr;
using ::testing::StartsWith;
using ::testing::ThrowsMessage;

constexpr const char* kMachineCode = "\177ELF";
constexpr const char* kFill =
    R"(extern "C" __global__ void fill(float* x) { x[threadIdx.x] = 1; })";

TEST(Nvrtc, GivesMachineCodeOrPtxForANewerGpu) {
  EXPECT_THAT(compile({kFill}, 80).image, StartsWith(kMachineCode));
  EXPECT_THAT(compile({kFill}, 990).image, HasSubstr(".entry fill"));
  EXPECT_THAT(compile({kFill, {"--gpu-architecture=compute_80"}}, 90).image,
              HasSubstr(".target sm_80"));
  EXPECT_THAT([] { compile({kFill}, 30); }, ThrowsMessage<Error>(HasSubstr("too old")));
}

TEST(Nvrtc, NamesExportsAndErrors) {
  const std::string code = "template <class T> __global__ void fill(T* x) { *x = VALUE; }";
  EXPECT_EQ(compile({code, {"-DVALUE=2"}, {"fill<float>"}}, 90).symbols.at("fill<float>"),
            "_Z4fillIfEvPT_");
  EXPECT_THAT([&] { compile({code, {}, {"fill<float>"}}, 90); },
              ThrowsMessage<Error>(HasSubstr("\"VALUE\" is undefined")));
}

TEST(Nvrtc, KeepsImagesOnDiskAndSurvivesADamagedOne) {
  const Path folder = Path(::testing::TempDir()) / text("emmex-kernels-{}", getpid());
  set_environment_variable("EMMEX_KERNEL_CACHE", folder.c_str());
  const std::string image = cached_image(kFill, 80);
  ASSERT_EQ(file_names_in(folder).size(), 1);
  const Path entry = folder / file_names_in(folder)[0];
  const auto written = std::filesystem::last_write_time(entry) - std::chrono::hours(1);
  std::filesystem::last_write_time(entry, written);
  EXPECT_EQ(cached_image(kFill, 80), image);
  EXPECT_EQ(std::filesystem::last_write_time(entry), written);

  std::filesystem::resize_file(entry, std::filesystem::file_size(entry) - 9);
  EXPECT_EQ(cached_image(kFill, 80), image);
  EXPECT_NE(cached_image(kFill, 90), image);
  set_environment_variable("EMMEX_KERNEL_CACHE", (entry / "not a folder").c_str());
  EXPECT_EQ(cached_image(kFill, 80), image);
  std::filesystem::remove_all(folder);
}

// Many share one program, as NVRTC takes longer to start than to compile one.
std::vector<std::string> programs_in(const Path& folder) {
  constexpr int kKernelsInProgram = 100;
  std::vector<std::string> programs;
  std::set<std::string> kernels;
  for (const std::string& name : file_names_in(folder)) {
    const Bytes source = name.ends_with(".cu") ? read_file(folder / name) : Bytes();
    if (chars_of(source).starts_with(prelude()))
      kernels.emplace(chars_of(source).substr(prelude().size()));
  }
  for (int count = 0; const std::string& kernel : kernels) {
    if (count % kKernelsInProgram == 0) programs.emplace_back(prelude());
    programs.back() += text(
        "#define own own{0}\n#define generated generated{0}\n{1}#undef own\n#undef generated\n",
        count++, kernel);
  }
  return programs;
}

TEST(Nvrtc, CompilesEveryKernelThatTheSimulatorRan) {
  const char* const folder = std::getenv("EMMEX_SIMULATED_KERNELS");
  if (folder == nullptr) GTEST_SKIP() << "EMMEX_SIMULATED_KERNELS names no folder";
  const std::vector<std::string> programs = programs_in(folder);
  ASSERT_FALSE(programs.empty());
  const auto compile_all = [&](int architecture) {
    for (const std::string& program : programs)
      EXPECT_THAT(compile(own_source(program), architecture).image, StartsWith(kMachineCode));
  };
  std::future<void> other = std::async(std::launch::async, compile_all, 80);
  compile_all(90);
  other.get();
}

}  // namespace
}  // namespace emmex::cuda
