#include "train/fit.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <random>
#include <utility>

#include "emmex/runtime.h"
#include "emmex/tensor.h"
#include "io/formats/checkpoint_files.h"
#include "train/classifier.h"

namespace emmex::train {
namespace {

enum class Stream : std::uint8_t { kInitialValues, kOrder, kStep, kTest };

// Every draw follows from the seed and a position, so a resumed run needs no generator's state.
std::uint64_t seed_for(std::int64_t seed, Stream stream, std::int64_t position) {
  std::seed_seq sequence{seed, seed >> 32, static_cast<std::int64_t>(stream), position,
                         position >> 32};
  std::array<std::uint32_t, 2> words{};
  sequence.generate(words.begin(), words.end());
  return std::uint64_t{words[0]} << 32 | words[1];
}

void restore(const ByName<NDArray>& saved, const ByName<NDArray>& live) {
  for (const auto& [name, array] : live) {
    const auto found = saved.find(name);
    if (found == saved.end() || found->second.is_none() || found->second.shape() != array.shape()) {
      fail("the saved run has no '{}' of shape {}", name, array.shape());
    }
    found->second.copy_to(array);
  }
}

std::vector<Parameter> averaged_over(int workers, std::vector<Parameter> parameters) {
  for (Parameter& parameter : parameters) parameter.gradient_scale /= workers;
  return parameters;
}

class Run {
 public:
  Run(RunState& state, const data::Splits& dataset, const FitCallbacks& callbacks,
      ProcessGroup& group)
      : state_(state),
        settings_(state.settings),
        dataset_(dataset),
        callbacks_(callbacks),
        group_(group),
        data_checksum_(dataset.checksum()),
        statistics_(state.checkpoint.symbol.auxiliary_states()),
        batch_size_(std::min(settings_.batch_size, dataset.train.size())),
        classifier_(state.checkpoint.symbol, dataset.train.image_shape, dataset.class_count(),
                    batch_size_, dataset.train.divisor, state.device),
        optimizer_(settings_.optimizer, averaged_over(group.size(), classifier_.parameters()),
                   settings_.weight_decay) {
    if (classifier_.parameters().empty()) fail("the graph has no weights to learn");
    if (batch_size_ < settings_.batch_size) {
      callbacks.on_note(text("a batch holds all {} training images", batch_size_));
    }
    const std::string plan =
        text("{} {} {} {} {} {} {} {}", data_checksum_, settings_.epochs, settings_.batch_size,
             settings_.optimizer, settings_.learning_rate, settings_.schedule,
             settings_.weight_decay, settings_.seed);
    const ByteView own = bytes_of(plan);
    if (chars_of(group.broadcast_bytes("plan", {own.begin(), own.end()})) != plan)
      fail("worker {} has other data or other options than worker 0", group.rank());
  }

  void begin(const RunFiles& files) {
    seed(seed_for(settings_.seed, Stream::kInitialValues, 0));
    classifier_.initialize(callbacks_.on_note);
    const Checkpoint live = classifier_.checkpoint();
    for (const auto& [name, array] : std::exchange(state_.initial_arrays, {})) {
      const auto found = live.arrays.find(name);
      if (found == live.arrays.end()) continue;
      if (array.shape() != found->second.shape()) {
        fail("the checkpoint's '{}' is {}, but images of {} need {}", name, array.shape(),
             dataset_.train.image_shape, found->second.shape());
      }
      array.copy_to(found->second);
    }
    group_.broadcast(live.arrays);
    share_arrays();
    state_.data_checksum = data_checksum_;
    if (!group_.is_main()) return;
    if (const std::optional<Path> folder = files.clear()) {
      callbacks_.on_note(text("moved the earlier run to {}", folder->string()));
    }
    save_run_state(files.state(), state_);
    save_symbol(formats::symbol_path(files.prefix()), state_.checkpoint.symbol);
    std::string names;
    for (const std::string& name : dataset_.class_names) names += name + "\n";
    if (!names.empty()) write_file(files.class_names(), bytes_of(names));
  }

  void resume() {
    if (state_.data_checksum != data_checksum_) {
      fail("the data in {} is not what the run was trained on", state_.data_folder);
    }
    restore(state_.checkpoint.arrays, classifier_.checkpoint().arrays);
    restore(state_.optimizer_state, optimizer_.state());
    share_arrays();
  }

  /// Returns false if it was stopped.
  bool finish_epoch() {
    const std::int64_t epoch = std::ssize(state_.history);
    data::ImageBatches batches(dataset_.train, batch_size_);
    batches.take_share(group_.rank(), group_.size());
    batches.shuffle(seed_for(settings_.seed, Stream::kOrder, epoch));
    while (state_.batches_done < batches.size()) {
      if (should_stop()) return false;
      const std::int64_t step = epoch * batches.size() + state_.batches_done;
      const double factor =
          schedule_factor(settings_.schedule, epoch, state_.batches_done, batches.size());
      const data::ImageBatch batch = batches[state_.batches_done];
      seed(seed_for(settings_.seed, Stream::kStep, step * group_.size() + group_.rank()));
      classifier_.forward_backward(batch);
      all_reduce_gradients();
      optimizer_.update(settings_.learning_rate * factor, step);
      score(batch, state_.metrics);
      ++state_.batches_done;
      callbacks_.on_batch(state_, batches.size());
    }
    const std::optional<Metrics> result = test();
    if (!result) return false;
    state_.history.push_back({std::exchange(state_.metrics, {}), *result});
    state_.batches_done = 0;
    return true;
  }

  std::optional<Metrics> test() {
    seed(seed_for(settings_.seed, Stream::kTest, 0));
    data::ImageBatches batches(dataset_.test, batch_size_);
    batches.take_share(group_.rank(), group_.size());
    Metrics metrics;
    for (std::int64_t index = 0; index < batches.size(); ++index) {
      if (should_stop()) return std::nullopt;
      const data::ImageBatch batch = batches[index];
      classifier_.predict(batch);
      score(batch, metrics);
    }
    return metrics;
  }

 private:
  // From here on the state aliases the live arrays, so it can be saved at any batch.
  void share_arrays() {
    state_.checkpoint = classifier_.checkpoint();
    state_.optimizer_state = optimizer_.state();
    state_.thread_count = thread_count();
  }

  // All-reduces the gradients. Moving statistics are averaged too, so worker 0's state is
  // everyone's.
  void all_reduce_gradients() {
    if (group_.size() == 1) return;
    for (int priority = 0; const Parameter& parameter : classifier_.parameters())
      group_.all_reduce("gradient of " + parameter.name, parameter.gradient, priority--);
    for (const std::string& name : statistics_) {
      NDArray statistic = state_.checkpoint.arrays.at(name);
      if (!is_floating(statistic.dtype())) continue;
      group_.all_reduce("state " + name, statistic);
      statistic /= group_.size();
    }
  }

  bool should_stop() const {
    return group_.size() == 1 ? callbacks_.should_stop() : is_group_stopping_;
  }

  void score(const data::ImageBatch& batch, Metrics& metrics) {
    if (group_.size() == 1) {
      classifier_.score(batch, metrics);
    } else {
      Metrics own;
      classifier_.score(batch, own);
      const std::vector<double> totals = group_.all_reduce_numbers(
          "tally", {static_cast<double>(own.samples), static_cast<double>(own.correct),
                    own.loss_sum, callbacks_.should_stop() ? 1.0 : 0.0});
      metrics = {metrics.samples + std::llround(totals[0]),
                 metrics.correct + std::llround(totals[1]), metrics.loss_sum + totals[2]};
      is_group_stopping_ = totals[3] > 0;
    }
    if (!std::isfinite(metrics.loss_sum)) {
      fail("training diverged in epoch {}: the loss is not finite; try a learning rate below {}",
           state_.history.size() + 1, settings_.learning_rate);
    }
  }

  RunState& state_;
  const Settings& settings_;
  const data::Splits& dataset_;
  const FitCallbacks& callbacks_;
  ProcessGroup& group_;
  const std::int64_t data_checksum_;
  const std::vector<std::string> statistics_;
  bool is_group_stopping_ = false;
  std::int64_t batch_size_;
  Classifier classifier_;
  Optimizer optimizer_;
};

}  // namespace

std::optional<Metrics> fit(RunState& state, const data::Splits& dataset, const RunFiles& files,
                           const FitCallbacks& callbacks, ProcessGroup group) {
  expect(state.settings.workers == group.size(), "the run is set up for its workers");
  Run run(state, dataset, callbacks, group);
  if (state.checkpoint.arrays.empty()) {
    run.begin(files);
  } else {
    run.resume();
  }
  if (state.settings.epochs == 0) {
    if (group.is_main()) files.save_epoch(state);
    return run.test();
  }
  while (std::ssize(state.history) < state.settings.epochs) {
    if (!run.finish_epoch()) {
      if (group.is_main()) save_run_state(files.state(), state);
      return std::nullopt;
    }
    if (group.is_main()) files.save_epoch(state);
    callbacks.on_epoch(state);
  }
  return state.history.back().test;
}

}  // namespace emmex::train
