// emmex train: starts or resumes the training of an image classifier.

#include <chrono>

#include "base/interrupt.h"
#include "cli/command.h"
#include "cli/data_notes.h"
#include "cli/model_files.h"
#include "cli/outputs.h"
#include "cli/progress.h"
#include "cli/table.h"
#include "distributed/membership.h"
#include "emmex/runtime.h"
#include "io/data/splits.h"
#include "io/formats/checkpoint_files.h"
#include "io/formats/listing.h"
#include "io/formats/variables.h"
#include "train/fit.h"
#include "train/input_note.h"
#include "train/models.h"
#include "train/objective.h"
#include "train/optimizer.h"

namespace emmex::cli {
namespace {

using train::RunState;
using train::Settings;

constexpr const char* kDefaultModel = "convnet";

// `settings`, overridden by the options that were given.
Settings settings_from(const Arguments& arguments, const Settings& settings) {
  return {
      .epochs = arguments.integer("--epochs", 0, 1'000'000).value_or(settings.epochs),
      .batch_size = arguments.integer("--batch-size", 1).value_or(settings.batch_size),
      .optimizer = arguments.choice("--optimizer", {"sgd", "adam"}).value_or(settings.optimizer),
      .learning_rate = arguments.amount("--lr").value_or(settings.learning_rate),
      .schedule =
          arguments.choice("--schedule", {"cosine", "constant"}).value_or(settings.schedule),
      .weight_decay = arguments.amount("--weight-decay").value_or(settings.weight_decay),
      .seed = arguments.integer("--seed", 0).value_or(settings.seed),
      .workers = settings.workers};
}

Path prefix_from(const Arguments& arguments) {
  if (const auto out = arguments.word("--out")) return *out;
  std::string name = arguments.choice("--model", train::model_names()).value_or(kDefaultModel);
  if (const auto symbol = arguments.word("--symbol")) {
    name = formats::prefix_of_symbol(*symbol).filename().string();
  }
  if (const auto init = arguments.word("--init")) {
    name = formats::prefix_of_symbol(formats::find_symbol(*init)).filename().string() + "-tuned";
  }
  return Path("checkpoints") / name;
}

data::SplitOptions data_options_from(const Arguments& arguments, data::SplitOptions options) {
  if (const auto size = size_option(arguments)) options.size = size;
  if (const auto column = arguments.word("--label-column")) options.label_column = column;
  return options;
}

// Takes the graph, the weights and the form of image files from a checkpoint.
void start_from(const Path& path, RunState& state) {
  const formats::CheckpointFiles files = formats::find_checkpoint(path);
  const std::unique_ptr<Model> model = model_of(load_checkpoint(files.symbol, files.params));
  const Checkpoint start = model->to_checkpoint({}, {});
  state.checkpoint.symbol = start.symbol;
  state.initial_arrays = start.arrays;
  const std::optional<ImageForm> stated = model->stated_image_form();
  state.data_options.channels = stated ? stated->channels : model->likely_channels();
  if (stated) state.data_options.default_size = {stated->height, stated->width};
}

RunState new_state(const Arguments& arguments) {
  RunState state{.settings = settings_from(arguments, {}),
                 .data_options = data_options_from(arguments, {})};
  if (!arguments.has("--lr")) {
    state.settings.learning_rate = train::default_learning_rate(state.settings.optimizer);
  }
  if (const auto symbol = arguments.word("--symbol")) {
    state.checkpoint.symbol = load_symbol(*symbol);
  } else if (const auto init = arguments.word("--init")) {
    start_from(*init, state);
  } else {
    state.model_name = arguments.choice("--model", train::model_names()).value_or(kDefaultModel);
  }
  if (!arguments.has("--data")) {
    throw UsageError(
        "--data must name a folder of class folders or of MNIST files, a .rec or a CSV file");
  }
  return state;
}

std::vector<Path> inputs_of_new_run(const Arguments& arguments) {
  std::vector<Path> inputs = {arguments.word("--data").value_or(""),
                              arguments.word("--symbol").value_or("")};
  if (const auto init = arguments.word("--init")) {
    const formats::CheckpointFiles files = formats::find_checkpoint(*init);
    inputs.insert(inputs.end(), {files.symbol, files.params});
  }
  return inputs;
}

// Whether a graph is the saved one, apart from the InputNote that training added.
bool is_same_graph(const Symbol& given, const Symbol& saved) {
  ByName<train::InputNote> notes;
  for (const formats::Variable& variable : formats::variables_of(saved)) {
    if (const auto note = train::read_note(*variable.node)) notes.emplace(variable.name(), *note);
  }
  for (const formats::Variable& variable : formats::variables_of(given)) {
    if (notes.contains(variable.name())) train::write_note(*variable.node, notes[variable.name()]);
  }
  return to_json(given) == to_json(saved);
}

template <class T>
void require_same(std::string_view option, const T& given, const T& saved) {
  if (given == saved) return;
  throw UsageError(text("the saved run has {} {}, not {}; leave that option out to resume it",
                        option, saved, given));
}

RunState saved_state(const train::RunFiles& files, const train::ProcessGroup& group) {
  if (!group.is_main()) return train::run_state_from_bytes(group.broadcast_bytes("run", {}));
  if (!is_file(files.state())) {
    fail("there is no run to resume: {} does not exist; pass that run's --out",
         files.state().string());
  }
  RunState state = train::load_run_state(files.state());
  if (state.settings.workers != group.size()) {
    fail("the saved run has {} workers, and needs as many to resume, not {}",
         state.settings.workers, group.size());
  }
  if (group.size() > 1) group.broadcast_bytes("run", read_file(files.state()));
  return state;
}

RunState resumed_state(const Arguments& arguments, RunState state) {
  const Settings given = settings_from(arguments, state.settings);
  require_same("--batch-size", given.batch_size, state.settings.batch_size);
  require_same("--optimizer", given.optimizer, state.settings.optimizer);
  require_same("--lr", given.learning_rate, state.settings.learning_rate);
  require_same("--schedule", given.schedule, state.settings.schedule);
  require_same("--weight-decay", given.weight_decay, state.settings.weight_decay);
  require_same("--seed", given.seed, state.settings.seed);
  const data::SplitOptions data_options = data_options_from(arguments, state.data_options);
  if (data_options.size != state.data_options.size ||
      data_options.label_column != state.data_options.label_column) {
    throw UsageError("the saved run has another --size or --label-column; leave it out to resume");
  }
  const auto symbol = arguments.word("--symbol");
  if (arguments.word("--model").value_or(state.model_name) != state.model_name ||
      (symbol && !is_same_graph(load_symbol(*symbol), state.checkpoint.symbol))) {
    throw UsageError(
        "the saved run has another network; leave --model and --symbol out to resume it");
  }
  const std::int64_t begun = std::ssize(state.history) + (state.batches_done > 0 ? 1 : 0);
  if (given.epochs < begun) {
    throw UsageError(
        text("the saved run has reached epoch {}, past --epochs {}", begun, given.epochs));
  }
  state.settings.epochs = given.epochs;
  if (state.thread_count != thread_count()) {
    note(text("the run had {0} threads and now has {1}; only --threads {0} gives the same bits",
              state.thread_count, thread_count()));
  }
  return state;
}

void announce(const RunState& state, const data::Splits& dataset, bool resumes) {
  const Settings& settings = state.settings;
  note(text("{} on {} images of {} in {} classes, with {} to test",
            state.model_name.empty() ? "the graph" : state.model_name,
            with_commas(dataset.train.size()), compact(dataset.train.image_shape),
            dataset.class_count(), with_commas(dataset.test.size())));
  note(text("epochs {}, batch size {}, {} at {}, seed {}, threads {}", settings.epochs,
            settings.batch_size, settings.optimizer, settings.learning_rate, settings.seed,
            thread_count()));
  if (settings.workers > 1) note(text("{} workers, each with such a batch", settings.workers));
  if (!resumes) return;
  note(
      std::ssize(state.history) == settings.epochs
          ? "the run is complete; a larger --epochs extends it"
          : text("resuming epoch {} after batch {}", state.history.size() + 1, state.batches_done));
}

Json history_of(const RunState& state) {
  Json::Array epochs;
  for (const auto& [train, test] : state.history) {
    epochs.emplace_back(Json::Object{{"epoch", epochs.size() + 1},
                                     {"train_loss", train.loss()},
                                     {"train_accuracy", train.accuracy()},
                                     {"test_loss", test.loss()},
                                     {"test_accuracy", test.accuracy()}});
  }
  return epochs;
}

Report report_of(const RunState& state, const train::RunFiles& files,
                 const std::optional<train::Metrics>& result) {
  Report report{.json = {{"interrupted", !result},
                         {"epochs", state.history.size()},
                         {"history", history_of(state)},
                         {"prefix", files.prefix().string()},
                         {"resume", files.state().string()}}};
  if (!result) {
    report.text =
        table({{text("Stopped in epoch {} after batch {}, and saved {}", state.history.size() + 1,
                     state.batches_done, files.state().string())},
               {"Run the same command with --resume to go on."}},
              "l");
    report.exit_status = 128 + pending_interrupt();
    return report;
  }
  report.json.emplace_back("test_accuracy", result->accuracy());
  report.json.emplace_back("test_loss", result->loss());
  const int epoch = static_cast<int>(state.history.size());
  std::vector<TableRow> saved;
  for (const auto& [key, path] : {std::pair("symbol", formats::symbol_path(files.prefix())),
                                  std::pair("params", formats::params_path(files.prefix(), epoch)),
                                  std::pair("csv", files.csv()), std::pair("plot", files.plot())}) {
    report.json.emplace_back(key, path.string());
    saved.push_back({saved.empty() ? "Saved" : "", path.string()});
  }
  report.text =
      text("Test accuracy: {:.2f}% ({} of {})\n{}", 100 * result->accuracy(),
           with_commas(result->correct), with_commas(result->samples), table(saved, "ll"));
  return report;
}

Report train_in(const train::ProcessGroup& group, const Arguments& arguments) {
  if (arguments.has("--model") && arguments.has("--symbol")) {
    throw UsageError("--model and --symbol both name the network; give one of them");
  }
  if (arguments.has("--init") && (arguments.has("--model") || arguments.has("--symbol"))) {
    throw UsageError("--init brings its own network; leave --model and --symbol out");
  }
  apply_threads_option(arguments);
  const Context device = device_from(arguments);
  const train::RunFiles files(prefix_from(arguments));
  const bool resumes = arguments.has("--resume");
  RunState state =
      resumes ? resumed_state(arguments, saved_state(files, group)) : new_state(arguments);
  if (!resumes && group.is_main())
    keep_inputs(arguments, files.existing(), inputs_of_new_run(arguments));
  state.settings.workers = group.size();
  state.device = device;

  defer_interrupts();
  const Path data_folder = arguments.word("--data").value_or(state.data_folder);
  const data::Splits dataset = data::load_splits(data_folder, state.data_options);
  if (group.is_main()) note_choices(dataset);
  if (!state.initial_arrays.empty()) {
    const Checkpoint start =
        train::with_classes({state.checkpoint.symbol, state.initial_arrays}, dataset.class_count(),
                            [](const auto& message) { note(message); });
    state.checkpoint.symbol = start.symbol;
    state.initial_arrays = start.arrays;
  }
  state.data_folder = absolute_path(data_folder).string();
  if (!resumes && !state.model_name.empty()) {
    state.checkpoint.symbol = train::build_model(state.model_name, dataset.class_count());
  }
  const auto should_stop = [] { return pending_interrupt() != 0; };
  if (!group.is_main()) {
    train::fit(state, dataset, files, {.should_stop = should_stop}, group);
    return {};
  }
  announce(state, dataset, resumes);

  Progress progress;
  const auto start = std::chrono::steady_clock::now();
  const std::optional<train::Metrics> result =
      train::fit(state, dataset, files,
                 {.on_batch = [&](const RunState& now,
                                  std::int64_t count) { progress.show_batch(now, count); },
                  .on_epoch = [&](const RunState& now) { progress.show_epoch(now); },
                  .on_note = [&](const std::string& message) { progress.show_note(message); },
                  .should_stop = should_stop},
                 group);
  const std::chrono::duration<double> elapsed = std::chrono::steady_clock::now() - start;

  Report report = report_of(state, files, result);
  if (dataset.label_column > 0) report.json.emplace_back("label_column", dataset.label_column);
  report.json.emplace_back("seconds", elapsed.count());
  report.json.emplace_back("samples_per_second", progress.samples_per_second());
  return report;
}

Report run_train(const Arguments& arguments) {
  const auto type = arguments.choice("--kvstore", {"local", "dist_sync", "dist_device_sync"});
  if (type.value_or("local") == "local") {
    // Each process would train alone, and overwrite the others' files.
    if (!type && distributed::job_variables().contains("DMLC_ROLE"))
      throw UsageError("in a distributed job, pass --kvstore dist_sync, or local to train apart");
    return train_in({}, arguments);
  }
  const KVStore store(*type);
  if (KVStore::role() != KVStore::Role::kWorker) {
    store.serve();
    return {};
  }
  Report report = train_in(train::ProcessGroup(store), arguments);
  distributed::Membership::end();  // The status of an interrupted run is no failure of the job.
  return report;
}

}  // namespace

Command train_command() {
  const Settings defaults;
  return {
      .name = "train",
      .summary = "Train an image classifier, and save it as an MXNet checkpoint",
      .examples =
          "  emmex train --data fashion-mnist\n"
          "  emmex train --data fashion-mnist --model resnet18 --epochs 10 --out runs/resnet\n"
          "  emmex train --data photos --init runs/resnet --lr 0.0001\n"
          "  emmex train --out runs/resnet --resume",
      .options =
          {{"--model", "NAME",
            text("{} (default: {})", formats::listing(train::model_names()), kDefaultModel)},
           {"--symbol", "FILE", "Train this graph instead, with or without a loss layer"},
           {"--init", "MODEL",
            "Fine-tune this checkpoint instead; its last layer is fitted to the classes"},
           {"--data", "PATH",
            "A folder of class folders or of MNIST files, a .rec file or a CSV file"},
           {"--size", "H[,W]",
            "Resize image files to this (default: the first one's, or 224 if larger)"},
           {"--label-column", "NAME", "A CSV file's column of labels, by name or counted from 1"},
           {"--epochs", "N",
            text("Passes over the data; 0 saves the initial weights (default: {})",
                 defaults.epochs)},
           {"--batch-size", "N", text("Images for each update (default: {})", defaults.batch_size)},
           {"--optimizer", "NAME",
            text("sgd, with momentum, or adam (default: {})", defaults.optimizer)},
           {"--lr", "RATE",
            text("The highest learning rate (default: {} for adam, {} for sgd)",
                 train::default_learning_rate("adam"), train::default_learning_rate("sgd"))},
           {"--schedule", "NAME",
            "cosine, which lowers the rate within each epoch, or constant (default: cosine)"},
           {"--weight-decay", "RATE", "The L2 penalty on weights (default: 0)"},
           {"--seed", "N", "Decides the initial weights and the order of the images (default: 0)"},
           {"--out", "PREFIX", "The start of the saved files' names (default: checkpoints/MODEL)"},
           {"--resume", "", "Go on with the run under --out, after Ctrl-C or to more --epochs"},
           {"--overwrite", "", "Let a new run take the prefix of its own --init or --symbol"},
           {"--kvstore", "TYPE",
            "dist_sync, to be one worker of a job that `emmex launch` starts (default: local)"},
           device_option(),
           threads_option()},
      .run = run_train};
}

}  // namespace emmex::cli
