#include "train/run_files.h"

#include "base/replacement.h"
#include "io/formats/checkpoint_files.h"
#include "train/metrics.h"

namespace emmex::train {

RunFiles::RunFiles(Path prefix) : prefix_(std::move(prefix)) {
  if (!prefix_.has_filename() || prefix_.filename() == "." || prefix_.filename() == "..") {
    fail("'{}' is no prefix for file names; try {}", prefix_.string(),
         (prefix_ / "model").string());
  }
}

std::vector<Path> RunFiles::existing() const {
  std::vector<Path> paths;
  for (const auto& [epoch, path] : formats::saved_epochs(prefix_)) paths.push_back(path);
  // The state marks the files as ours, so it is the last to go.
  for (const Path& path : {formats::symbol_path(prefix_), csv(), plot(), class_names(), state()}) {
    if (is_file(path)) paths.push_back(path);
  }
  return paths;
}

std::optional<Path> RunFiles::clear() const {
  make_folders(folder_of(prefix_));
  if (existing().empty()) return std::nullopt;
  const std::map<int, Path> epochs = formats::saved_epochs(prefix_);
  if (!is_file(state()) && !epochs.empty()) {
    fail("{} exists, and a new run would replace it; pass another --out, or remove it",
         epochs.rbegin()->second.string());
  }
  if (const Path weights = with(".params"); is_file(weights) && !is_file(state()))
    fail("{} would lose its graph; pass another --out", weights.string());
  for (const Path& path : existing()) require_writable(path);
  Path folder = with(".previous");
  for (int number = 2; is_folder(folder) || is_file(folder); ++number)
    folder = with(text(".previous-{}", number));
  make_folders(folder);
  for (const Path& path : existing()) move_file(path, folder / path.filename());
  return folder;
}

void RunFiles::save_epoch(const RunState& state) const {
  save_checkpoint(prefix_, static_cast<int>(state.history.size()), state.checkpoint);
  write_file(csv(), bytes_of(history_csv(state.history)));
  write_file(plot(), bytes_of(history_svg(state.history, prefix_.filename().string())));
  // Last, so that a run killed before this does the epoch again and leaves no file out.
  save_run_state(this->state(), state);
}

}  // namespace emmex::train
