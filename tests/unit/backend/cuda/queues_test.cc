// The order of work on the queues, memory, and captures.

#include <dlfcn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <thread>

#include "array/sharing.h"
#include "engine/driver.h"
#include "support/draws.h"
#include "unit/backend/cuda/on_gpu.h"

namespace emmex::testing {
namespace {

using Queues = OnGpu;
using Memory = OnGpu;
using Captures = OnGpu;

constexpr Context kPinned = {DeviceType::kCpuPinned, 0};

// Random steps on arrays in all places, and the same steps on the CPU alone.
void run_random_program(int seed, std::int64_t size, int steps) {
  Draws draws(seed);
  const auto any_place = [&] {
    return draws.one_of({cpu(), kPinned, gpu(), gpu(), gpu(gpu_count() - 1)});
  };
  std::array<Arrays, 2> worlds;
  for (int i = 0; i < 6; ++i) {
    worlds[1].push_back(counting({size}, static_cast<float>(i)).as_type(DType::kInt32));
    worlds[0].push_back(worlds[1].back().to(any_place()).copy());
  }
  for (int step = 0; step < steps; ++step) {
    const int kind = draws.integer(0, 6);
    const std::array at = {draws.integer(0, 5), draws.integer(0, 5), draws.integer(0, 5)};
    const Context place = any_place();
    for (Arrays& world : worlds) {
      NDArray& target = world[at[0]];
      const NDArray x = world[at[1]];
      if (kind == 0) x.copy_to(target);
      if (kind == 1) target = x + world[at[2]];
      if (kind == 2) invoke("elemwise_sub", {x, world[at[2]]}, {}, {target});
      if (kind == 3) target = (x + step).to(&world == worlds.data() ? place : cpu());
      if (kind == 4) x.slice(0, size / 2).copy_to(target.slice(size / 4, size / 4 + size / 2));
      if (kind == 5)
        target.write_bytes(std::as_bytes(std::span<const int>(std::vector<int>(size, step))));
    }
    if (kind == 6 && draws.chance(0.3)) {
      ASSERT_EQ(worlds[0][at[0]].to_vector<int>(), worlds[1][at[0]].to_vector<int>())
          << "seed " << seed << ", step " << step;
    }
  }
  for (int i = 0; i < 6; ++i)
    ASSERT_EQ(worlds[0][i].to_vector<int>(), worlds[1][i].to_vector<int>()) << "seed " << seed;
}

TEST_F(Queues, GiveTheResultsOfTheProgramsOrder) {
  for (int seed = 0; seed < 40; ++seed) run_random_program(seed, seed % 2 == 0 ? 8 : 1100, 100);
}

TEST_F(Queues, ServeSeveralThreads) {
  std::vector<std::jthread> threads;
  threads.reserve(3);
  for (int seed = 100; seed < 103; ++seed)
    threads.emplace_back(run_random_program, seed, 1100, 300);
}

TEST_F(Queues, UploadMoreThanTheirPinnedRingHolds) {
  Arrays moved;
  for (int i = 0; i < 12; ++i) moved.push_back(NDArray::full({(1 << 20) + 70001 * i}, i).to(gpu()));
  for (int i = 0; i < 12; ++i)
    EXPECT_EQ(moved[i].to_vector(), std::vector<float>(moved[i].size(), i));
}

TEST_F(Queues, CarryAHostKernelsErrorToItsResult) {
  const NDArray singular = NDArray::zeros({2, 2}, DType::kFloat32, gpu());
  const NDArray result = invoke("_linalg_inverse", {singular})[0] + 1;
  EXPECT_TRUE(fails_with("singular", [&] { result.wait(); }));
  EXPECT_TRUE(holds(singular + 1, {2, 2}, {1, 1, 1, 1}));
}

TEST_F(Queues, RunWorkWhereTheFirstGpuInputIs) {
  const NDArray sum = counting({2}) + counting({2}).to(gpu());
  EXPECT_EQ(sum.context(), gpu());
  EXPECT_TRUE(holds(sum, {2}, {0, 2}));
  EXPECT_TRUE(fails_with("the last GPU is",
                         [] { NDArray::zeros({1}, DType::kFloat32, gpu(gpu_count())); }));
}

TEST_F(Queues, BringAGradientBackAcrossACopy) {
  const NDArray x = counting({3});
  x.attach_grad();
  {
    const autograd::Scope recording(true, true);
    const NDArray y = x.to(gpu());
    (y * y).backward();
  }
  EXPECT_EQ(x.grad().context(), cpu());
  EXPECT_TRUE(holds(x.grad(), {3}, {0, 2, 4}));
}

TEST_F(Queues, AreIdleWhenAnAddressLeaves) {
  NDArray source = counting({2000}).to(gpu()) * 2;
  std::byte* const address = exposed_address(source);
  const NDArray alias =
      array_at(address, source.state().type, std::make_shared<NDArray>(source), gpu());
  source = {};
  EXPECT_TRUE(matches(alias.to(cpu()), counting({2000}) * 2));
}

TEST_F(Queues, KeepAnExposedArrayInOrderWithTheDefaultStream) {
  if (!is_simulated()) GTEST_SKIP() << "the simulator plays the other library";
  const auto copy = reinterpret_cast<void (*)(std::byte*, std::byte*, std::size_t)>(
      dlsym(dlopen(std::getenv("EMMEX_CUDA_LIBRARY"), RTLD_NOW), "emmex_simulator_copy"));
  for (int round = 1; round <= 8; ++round) {
    NDArray ours = NDArray::zeros({100}, DType::kFloat32, gpu());
    const NDArray theirs = NDArray::full({100}, round, DType::kFloat32, gpu());
    std::byte* const our_address = exposed_address(ours);
    std::byte* const their_address = exposed_address(theirs);
    copy(our_address, their_address, ours.size_bytes());
    ours *= 2;
    // Their read follows our write, and the array's end follows their read.
    copy(their_address, our_address, ours.size_bytes());
    ours = {};
    EXPECT_TRUE(matches(theirs.to(cpu()), NDArray::full({100}, 2 * round)));
  }
}

TEST_F(Queues, GiveZerosForAFailedResult) {
  const NDArray stray = NDArray::full({3000}, 9, DType::kFloat32, gpu());
  const NDArray failed = invoke("take", {counting({3}).to(gpu()), stray}, {{"mode", "raise"}})[0];
  const NDArray later = failed + 1;
  EXPECT_TRUE(fails_with("out of range", [&] { later.wait(); }));
  for (const NDArray& result : {failed, later})
    EXPECT_TRUE(matches(result.to(cpu()), NDArray::zeros({3000})));
}

TEST_F(Queues, AreRefusedInAForkedChild) {
  const NDArray x = counting({4}).to(gpu()) + 1;
  const pid_t child = fork();
  if (child == 0) {
    const bool is_refused = fails_with("forked", [&] { (x + 1).wait(); });
    _exit(is_refused && holds(counting({2}).to(kPinned) + 1, {2}, {1, 2}) ? 0 : 1);
  }
  int status = -1;
  waitpid(child, &status, 0);
  EXPECT_EQ(status, 0);
  EXPECT_TRUE(holds(x, {4}, {1, 2, 3, 4}));
}

// Only one element is written, so that the simulator needs no real memory for it.
NDArray taking(std::size_t size_bytes) {
  NDArray array = NDArray::empty({static_cast<std::int64_t>(size_bytes)}, DType::kUint8, gpu());
  NDArray::ones({1}, DType::kUint8).copy_to(array.slice(0, 1));
  return array;
}

TEST_F(Memory, RunsOutWithAnErrorThatTheProgramSurvives) {
  engine::Device& device = *engine::device_of(gpu());
  device.release_spare_memory();
  const std::size_t most_of_it = device.memory().free_bytes / 10 * 6;
  NDArray first = taking(most_of_it);
  first.wait();
  EXPECT_TRUE(fails_with("out of memory on gpu(0)", [&] { taking(most_of_it).wait(); }));
  EXPECT_TRUE(fails_with("out of memory on gpu(0)", [] { taking(std::size_t{1} << 50).wait(); }));
  first = {};
  EXPECT_EQ(taking(most_of_it + 4096).slice(0, 1).item<int>(), 1);
  EXPECT_LT(device.memory().free_bytes, most_of_it);
  device.release_spare_memory();
  EXPECT_GT(device.memory().free_bytes, most_of_it);
}

Symbol deep_network() {
  Symbol x = Symbol::variable("data");
  for (int layer = 0; layer < 3; ++layer) {
    const std::string name = std::to_string(layer);
    x = op::tanh(op::fully_connected(x, Symbol::variable("w" + name), Symbol::variable("b" + name),
                                     {.num_hidden = 8}));
  }
  return x;
}

TEST_F(Captures, SeeNewInputsAndNewWeights) {
  Executor on_cpu =
      Executor::simple_bind(deep_network(), {{"data", noise({4, 8})}}, GradReq::kNull);
  Executor on_gpu =
      Executor::simple_bind(deep_network(), {{"data", noise({4, 8}).to(gpu())}}, GradReq::kNull);
  EXPECT_TRUE(calls("cuGraphLaunch", [&] {
    for (int pass = 0; pass < 12; ++pass) {
      for (const auto& [name, array] : on_cpu.arrays()) {
        if (name != "data" && pass % 4 != 0) continue;
        noise(array.shape()).copy_to(array);
        array.copy_to(on_gpu.arrays().at(name));
      }
      EXPECT_TRUE(matches(on_gpu.forward()[0].to(cpu()), on_cpu.forward()[0], 1e-5)) << pass;
    }
  }));
}

TEST_F(Captures, DrawNewRandomBitsEachTime) {
  std::array<std::vector<float>, 2> draws;
  const Symbol dropped = op::dropout(deep_network(), {.p = 0.5});
  for (const Context context : {cpu(), gpu()}) {
    Executor executor = Executor::simple_bind(
        dropped, {{"data", NDArray::ones({4, 8}, DType::kFloat32, context)}}, GradReq::kNull);
    NDArray::full({8}, 100).copy_to(executor.arrays().at("b2"));
    seed(7, context);
    std::vector<float>& own = draws[context == gpu() ? 1 : 0];
    for (int pass = 0; pass < 8; ++pass)
      std::ranges::copy(executor.forward(true)[0].to_vector(), std::back_inserter(own));
  }
  EXPECT_THAT(draws[1], ::testing::Pointwise(::testing::FloatNear(1e-5), draws[0]));
}

using Stores = OnTwoGpus;

TEST_F(Stores, SumAndBroadcastWithNccl) {
  for (const char* type : {"device", "nccl", "local"}) {
    const bool uses_nccl = type != std::string("local");
    const KVStore store(type);
    store.init({{3, NDArray::ones({1500})}});
    store.set_updater([&](const KVStore::Key&, const NDArray& pushed, const NDArray& stored) {
      EXPECT_EQ(stored.context(), uses_nccl ? gpu(1) : cpu());
      (stored + pushed).copy_to(stored);
    });
    const Arrays copies = {counting({1500}).to(gpu(1)), counting({1500}).to(gpu(0))};
    const KVStore::Entries entries = {{3, copies[0]}, {3, copies[1]}};
    for (const char* collective : {"ncclReduce", "ncclBroadcast"})
      EXPECT_EQ(calls(
                    collective, [&] { store.push_pull(entries, entries); }, uses_nccl),
                uses_nccl)
          << type;
    // 1 + 2x after the first round, and three times that after the second.
    for (const NDArray& copy : copies)
      EXPECT_TRUE(matches(copy.to(cpu()), counting({1500}) * 6 + 3)) << type;
  }
}

}  // namespace
}  // namespace emmex::testing
