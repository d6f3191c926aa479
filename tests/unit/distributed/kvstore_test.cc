// A local KVStore, and the async tasks that its transfers use.

#include "emmex/kvstore.h"

#include <gmock/gmock.h>

#include <future>

#include "array/state.h"
#include "distributed/transfer.h"
#include "emmex/error.h"
#include "emmex/executor.h"
#include "emmex/ops/matrix.h"
#include "emmex/runtime.h"
#include "engine/engine.h"

namespace emmex {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::ThrowsMessage;

TEST(KVStore, GivesTheUpdaterTheSumOfAKeysArrays) {
  const KVStore store;
  const NDArray weight = NDArray::ones({2});
  store.init({{"w", weight}});
  store.set_updater([](const KVStore::Key& key, const NDArray& pushed, const NDArray& stored) {
    EXPECT_EQ(std::get<std::string>(key), "w");
    invoke("elemwise_sub", {stored, pushed}, {}, {stored});
  });
  store.push_pull({{"w", NDArray::from({2}, {1, 2})}, {"w", NDArray::ones({2})}}, {{"w", weight}});
  EXPECT_THAT(weight.to_vector(), ElementsAre(-1, -2));
  EXPECT_THAT([&] { store.serve(); }, ThrowsMessage<Error>(HasSubstr("'local' store can't serve")));
}

TEST(KVStore, CompressesEachContextsGradientByItself) {
  const KVStore store("device");
  const NDArray gradient = NDArray::from({5}, {0.3F, -0.3F, 9, 0, -0.5F});
  const NDArray total = NDArray::zeros({5});
  store.init({{0, total}, {1, total.as_type(DType::kFloat64)}});
  store.set_compression({});
  store.push_pull({{0, gradient}, {0, gradient}}, {{0, total}});
  EXPECT_THAT(total.to_vector(), ElementsAre(0, 0, 1, 0, -1));
  store.push_pull({{0, gradient}, {0, gradient}}, {{0, total}});
  EXPECT_THAT(total.to_vector(), ElementsAre(1, -1, 1, 0, -1));
  EXPECT_THAT([&] { store.push({{1, gradient}}); }, ThrowsMessage<Error>(HasSubstr("float32")));
  EXPECT_THAT([&] { store.set_compression({.threshold = 0}); },
              ThrowsMessage<Error>(HasSubstr("positive")));
}

TEST(Mailbox, GivesHigherPrioritiesFirst) {
  distributed::Mailbox<char> mailbox;
  for (const auto& [item, priority] : {std::pair('a', -1), {'b', 0}, {'c', -1}, {'d', 3}})
    mailbox.put(item, priority);
  std::string order;
  while (const auto item = mailbox.take(Seconds(0))) order += *item;
  EXPECT_EQ(order, "dbac");
}

std::shared_ptr<engine::AsyncTask> async_task_for(engine::Access access) {
  auto given = std::make_shared<std::promise<std::shared_ptr<engine::AsyncTask>>>();
  auto task = given->get_future();
  engine::submit_async(std::move(access), [given](const auto& own) { given->set_value(own); });
  return task.get();
}

TEST(AsyncTasks, HoldsItsBuffersButNotTheEngine) {
  const NDArray held = NDArray::zeros({1});
  auto task = async_task_for({{}, {region_of(held)}});
  const NDArray later = held.copy();
  EXPECT_EQ(NDArray::ones({1 << 20}).to_vector().back(), 1);
  task->fail("the peer is lost");
  task.reset();
  EXPECT_THAT([&] { later.wait(); }, ThrowsMessage<Error>(HasSubstr("the peer is lost")));
}

// The order in which the engine frees the gradients shows that it doesn't free them all at the end.
TEST(AsyncTasks, GetsTheLastLayersGradientBeforeTheFirsts) {
  Symbol x = Symbol::variable("data");
  for (const char* name : {"a", "b", "c"})
    x = op::fully_connected.named(name)(x, {.num_hidden = 256, .no_bias = true});
  const NDArray data = NDArray::ones({8, 256});
  Executor executor = Executor::simple_bind(x, {{"data", data}});
  auto gate = async_task_for({{}, {region_of(data)}});
  executor.forward(true);
  executor.backward();
  distributed::Mailbox<char> freed;
  for (const char* name : {"a_weight", "b_weight", "c_weight"}) {
    engine::submit_async({{region_of(executor.gradients().at(name).array)}, {}},
                         [&freed, name](const auto& /*task*/) { freed.put(name[0]); });
  }
  gate.reset();
  wait_all();
  EXPECT_EQ((std::string{*freed.take(), *freed.take(), *freed.take()}), "cba");
}

}  // namespace
}  // namespace emmex
