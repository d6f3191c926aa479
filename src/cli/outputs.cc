#include "cli/outputs.h"

#include <algorithm>

#include "base/replacement.h"
#include "io/formats/checkpoint_files.h"
#include "train/run_files.h"

namespace emmex::cli {
namespace {

constexpr std::string_view kOtherOutput = "choose another name, or pass --overwrite";

bool is_among_files(const Path& path, const std::vector<Path>& others) {
  std::error_code ignored;
  return std::ranges::any_of(
      others, [&](const Path& other) { return std::filesystem::equivalent(path, other, ignored); });
}

// A run of `emmex train` has a resume file; one of MXNet's has a graph and epochs after 0.
bool is_of_training_run(const Path& path) {
  std::error_code code;
  const Path file = std::filesystem::canonical(path, code);
  const std::string name = file.filename().string();
  const std::size_t dash = name.rfind('-');
  if (code || dash == std::string::npos || name.find_first_not_of('.') >= dash) return false;
  const train::RunFiles run(file.parent_path() / name.substr(0, dash));
  const std::map<int, Path> epochs = formats::saved_epochs(run.prefix());
  const bool has_trained =
      !epochs.empty() && epochs.rbegin()->first > 0 && is_file(formats::symbol_path(run.prefix()));
  return (has_trained || is_file(run.state())) && is_among_files(file, run.existing());
}

}  // namespace

Option overwrite_option() {
  return {"--overwrite", "", "Let the output replace an input, or a file of a training run"};
}

void keep_inputs(const Arguments& arguments, const std::vector<Path>& outputs,
                 const std::vector<Path>& inputs) {
  for (const Path& path : outputs) {
    if (!arguments.has("--overwrite") && is_among_files(path, inputs))
      fail("the output would replace {}, which is an input; {}", path.string(), kOtherOutput);
  }
}

void check_outputs(const Arguments& arguments, const std::vector<Path>& outputs,
                   const std::vector<Path>& inputs) {
  keep_inputs(arguments, outputs, inputs);
  for (const Path& path : outputs) {
    if (!is_folder(folder_of(path)))
      fail("cannot write {}: there is no such folder", path.string());
    require_writable(path);
    if (!arguments.has("--overwrite") && is_of_training_run(path))
      fail("the output would replace {}, of a training run; {}", path.string(), kOtherOutput);
  }
}

void check_checkpoint_output(const Arguments& arguments, const Path& prefix,
                             const std::vector<Path>& inputs) {
  const Path symbol = formats::symbol_path(prefix);
  const Path params = formats::params_path(prefix, 0);
  // A prefix means its latest epoch, which would be paired with the new graph.
  const std::optional<Path> latest = formats::params_named_for(symbol);
  if (latest && latest->filename() != params.filename() &&
      (is_file(symbol) || !formats::saved_epochs(prefix).empty()))
    fail("{} would lose its graph; choose another prefix", latest->string());
  check_outputs(arguments, {symbol, params}, inputs);
}

}  // namespace emmex::cli
