// What the Python frontend never does: older forms of functions, and bad arguments.

#include <dlpack/dlpack.h>

#include <array>
#include <thread>

#include "emmex/runtime.h"
#include "unit/c_api/calls.h"

namespace emmex::c_calls {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::StartsWith;

TEST(CApi, ReturnsInferredShapesInOneBuffer) {
  SymbolHandle layer = nullptr;
  check(MXSymbolCreateFromJSON(
      R"({"nodes": [{"op": "null", "name": "x", "inputs": []},
                    {"op": "null", "name": "w", "inputs": []},
                    {"op": "null", "name": "b", "inputs": []},
                    {"op": "FullyConnected", "name": "y", "attrs": {"num_hidden": "5"},
                     "inputs": [[0, 0], [1, 0], [2, 0]]}],
          "arg_nodes": [0, 1, 2], "heads": [[3, 0]]})",
      &layer));
  const Owned owner(layer, MXSymbolFree);
  const char* key = "x";
  const std::array<uint32_t, 2> starts = {0, 2};
  const std::array<int, 2> given = {2, 3};
  std::array<uint32_t, 3> counts{};
  std::array<const int*, 3> ranks{};
  std::array<const int**, 3> shapes{};
  int is_complete = 0;
  check(MXSymbolInferShapeEx(layer, 1, &key, starts.data(), given.data(), &counts[0], &ranks[0],
                             &shapes[0], &counts[1], &ranks[1], &shapes[1], &counts[2], &ranks[2],
                             &shapes[2], &is_complete));
  EXPECT_THAT(std::vector(shapes[0][0], shapes[0][0] + 5), ElementsAre(2, 3, 5, 3, 5));
  EXPECT_EQ(shapes[0][2], shapes[0][0] + 4);
}

TEST(CApi, RefusesBadArguments) {
  const Owned array = array_with({2}, {1, 2});
  NDArrayHandle out = nullptr;
  const std::int64_t dimension = -3;
  float value = 0;
  EXPECT_THAT(error_of(MXNDArrayAt(nullptr, 0, &out)), HasSubstr("'handle' is a null pointer"));
  EXPECT_THAT(error_of(MXNDArrayAt(array.get(), 0, nullptr)), HasSubstr("'out' is a null pointer"));
  EXPECT_THAT(error_of(MXNDArrayAt(array.get(), 2, &out)), StartsWith("IndexError: "));
  EXPECT_THAT(error_of(MXNDArrayCreateEx64(&dimension, -1, kCpu, 0, 0, 0, &out)), HasSubstr("-1"));
  EXPECT_THAT(error_of(MXNDArrayCreateEx64(&dimension, 1, kCpu, 0, 0, 0, &out)),
              HasSubstr("(-3,)"));
  EXPECT_THAT(error_of(MXNDArrayCreateEx64(nullptr, 0, 4, 0, 0, 0, &out)),
              HasSubstr("device type 4"));
  EXPECT_THAT(error_of(MXNDArrayCreateEx64(nullptr, 0, kCpu, 0, 0, 99, &out)), HasSubstr("99"));
  EXPECT_THAT(error_of(MXNDArraySyncCopyToCPU(array.get(), &value, 1)),
              HasSubstr("2 elements, not 1"));
  EXPECT_THAT(error_of(MXSymbolCreateFromJSON("\xff{", &out)), StartsWith("MXNetError: "));
  EXPECT_THAT(error_of(NNGetOpHandle("\xff", &out)), HasSubstr("'\\xff'"));
  EXPECT_THAT(error_of(MXLoadTVMOp("x")), StartsWith("NotImplementedError: MXLoadTVMOp"));
  EXPECT_EQ(out, nullptr);
}

TEST(CApi, KeepsAnErrorForEachThread) {
  ASSERT_EQ(MXGetVersion(nullptr), -1);
  std::thread([] {
    EXPECT_STREQ(MXGetLastError(), "");
    EXPECT_EQ(MXLoadTVMOp("x"), -1);
  }).join();
  EXPECT_THAT(MXGetLastError(), HasSubstr("null pointer"));
}

TEST(CApi, GivesALongDimensionOnlyIn64Bits) {
  const std::int64_t dimension = std::int64_t{1} << 33;
  NDArrayHandle handle = nullptr;
  check(MXNDArrayCreateEx64(&dimension, 1, kCpu, 0, 1, 0, &handle));
  const Owned array(handle, MXNDArrayFree);
  int rank = 0;
  const std::int64_t* as_int64 = nullptr;
  check(MXNDArrayGetShapeEx64(handle, &rank, &as_int64));
  EXPECT_EQ(as_int64[0], dimension);
  const int* as_int = nullptr;
  EXPECT_THAT(error_of(MXNDArrayGetShapeEx(handle, &rank, &as_int)), HasSubstr("64-bit"));
}

TEST(CApi, FillsAHandleToNoArrayWithAResult) {
  const Owned input = array_with({2}, {-1, 2});
  NDArrayHandle out = nullptr;
  check(MXNDArrayCreateNone(&out));
  const Owned output(out, MXNDArrayFree);
  OpHandle relu = nullptr;
  check(NNGetOpHandle("relu", &relu));
  NDArrayHandle in = input.get();
  NDArrayHandle* outputs = &out;
  int count = 1;
  check(MXImperativeInvoke(relu, 1, &in, &count, &outputs, 0, nullptr, nullptr));
  EXPECT_THAT(values_of(output.get(), 2), ElementsAre(0, 2));
}

TEST(CApi, InfersUnsignedShapesWithZeroForUnknown) {
  OpHandle dense = nullptr;
  check(NNGetOpHandle("FullyConnected", &dense));
  const char* key = "num_hidden";
  const char* value = "4";
  SymbolHandle handle = nullptr;
  check(MXSymbolCreateAtomicSymbol(dense, 1, &key, &value, &handle));
  const Owned symbol(handle, MXSymbolFree);
  uint32_t count = 0;
  EXPECT_THAT(error_of(MXSymbolGetNumOutputs(handle, &count)), HasSubstr("compose it first"));
  check(MXSymbolCompose(handle, nullptr, 0, nullptr, nullptr));

  const std::array<uint32_t, 2> offsets = {0, 2};
  const std::array<uint32_t, 2> given = {0, 3};
  std::array<uint32_t, 3> counts{};
  std::array<const uint32_t*, 3> ranks{};
  std::array<const uint32_t**, 3> dimensions{};
  int complete = 1;
  check(MXSymbolInferShape(handle, 1, nullptr, offsets.data(), given.data(), counts.data(),
                           ranks.data(), dimensions.data(), &counts[1], &ranks[1], &dimensions[1],
                           &counts[2], &ranks[2], &dimensions[2], &complete));
  EXPECT_EQ(complete, 0);
  EXPECT_THAT(counts, ElementsAre(3, 1, 0));
  EXPECT_THAT(std::vector(dimensions[0][1], dimensions[0][1] + ranks[0][1]), ElementsAre(4, 3));
  EXPECT_THAT(std::vector(dimensions[1][0], dimensions[1][0] + ranks[1][0]), ElementsAre(0, 4));
}

TEST(CApi, TakesOverOnlyADlpackTensorThatItCanUse) {
  std::array<float, 5> values = {9, 1, 2, 3, 4};
  std::array<std::int64_t, 2> dimensions = {2, 2};
  std::array<std::int64_t, 2> strides = {1, 2};
  int deletions = 0;
  DLManagedTensor tensor = {{values.data(),
                             {kDLCPU, 0},
                             2,
                             {kDLFloat, 32, 1},
                             dimensions.data(),
                             strides.data(),
                             sizeof(float)},
                            &deletions,
                            [](DLManagedTensor* self) { ++*static_cast<int*>(self->manager_ctx); }};
  NDArrayHandle array = nullptr;
  EXPECT_THAT(error_of(MXNDArrayFromDLPack(&tensor, &array)), HasSubstr("contiguous"));
  strides = {2, 1};
  check(MXNDArrayFromDLPack(&tensor, &array));
  EXPECT_THAT(values_of(array, 4), ElementsAre(1, 2, 3, 4));
  EXPECT_EQ(deletions, 0);
  check(MXNDArrayFree(array));
  EXPECT_EQ(deletions, 1);
}

TEST(CApi, ResizesThePool) {
  const int before = thread_count();
  check(MXSetNumOMPThreads(3));
  EXPECT_EQ(thread_count(), 3);
  EXPECT_EQ(MXSetNumOMPThreads(0), -1);
  check(MXSetNumOMPThreads(before));
}

}  // namespace
}  // namespace emmex::c_calls
