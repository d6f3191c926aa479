#include "cli/progress.h"

#include <algorithm>
#include <cmath>

#include "base/terminal.h"
#include "cli/command.h"
#include "cli/table.h"

namespace emmex::cli {
namespace {

constexpr double kRedrawSeconds = 0.1;
constexpr double kPlainLineSeconds = 10;

double seconds_of(std::chrono::steady_clock::duration duration) {
  return std::chrono::duration<double>(duration).count();
}

std::string figures_of(const train::Metrics& metrics) {
  return text("loss {:.4f}  acc {:.2f}%", metrics.loss(), 100 * metrics.accuracy());
}

// The bar takes the columns that the text leaves, since a line that wraps can't be redrawn.
std::string line_with_bar(const std::string& head, double share, const std::string& tail,
                          std::size_t columns) {
  const auto free_columns =
      static_cast<int>(columns) - 3 - static_cast<int>(head.size() + tail.size());
  if (free_columns < 8)
    return text("{} {:3.0f}% {}", head, 100 * share, tail).substr(0, columns - 1);
  const int width = std::min(free_columns, 32) - 2;
  return text("{} [{:<{}}] {}", head, std::string(std::lround(share * width), '#'), width, tail);
}

}  // namespace

void Progress::show_batch(const train::RunState& state, std::int64_t batch_count) {
  const Clock::time_point now = Clock::now();
  if (last_batch_at_) {
    timed_seconds_ += seconds_of(now - *last_batch_at_);
    timed_samples_ += state.metrics.samples - last_samples_;
    ++timed_batches_;
  }
  last_batch_at_ = now;
  last_samples_ = state.metrics.samples;

  const std::optional<int> columns = terminal_columns();
  const bool is_due = seconds_of(now - shown_at_) >= (columns ? kRedrawSeconds : kPlainLineSeconds);
  if (timed_batches_ == 0 || !(is_due || (columns && state.batches_done == batch_count))) return;
  shown_at_ = now;

  const double share = static_cast<double>(state.batches_done) / static_cast<double>(batch_count);
  const auto epochs_left = static_cast<double>(state.settings.epochs - std::ssize(state.history));
  const double epoch_seconds =
      timed_seconds_ * static_cast<double>(batch_count) / static_cast<double>(timed_batches_);
  const std::string head = text("epoch {}/{}", state.history.size() + 1, state.settings.epochs);
  const std::string tail =
      text("loss {:.3f}  acc {:.1f}%  {:.0f} samples/s  {} left", state.metrics.loss(),
           100 * state.metrics.accuracy(), samples_per_second(),
           clock_time((epochs_left - share) * epoch_seconds + epochs_left * closing_seconds_));
  if (columns) {
    write_stderr("\r" + line_with_bar(head, share, tail, *columns) + "\x1b[K");
    has_bar_ = true;
  } else {
    note(text("{}  batch {}/{}  {}", head, state.batches_done, batch_count, tail));
  }
}

void Progress::show_epoch(const train::RunState& state) {
  const Clock::time_point now = Clock::now();
  closing_seconds_ = seconds_of(now - last_batch_at_.value_or(now));
  last_batch_at_.reset();
  const train::EpochResult& result = state.history.back();
  show_note(text("epoch {}/{}  train {}  test {}  {}", state.history.size(), state.settings.epochs,
                 figures_of(result.train), figures_of(result.test),
                 clock_time(seconds_of(now - epoch_started_at_))));
  epoch_started_at_ = now;
}

void Progress::show_count(const std::string& job, std::int64_t done, std::int64_t total) {
  const Clock::time_point now = Clock::now();
  const std::optional<int> columns = terminal_columns();
  const double waited = seconds_of(now - std::max(shown_at_, epoch_started_at_));
  if (waited < (columns ? kRedrawSeconds : kPlainLineSeconds)) return;
  shown_at_ = now;
  const double share = static_cast<double>(done) / static_cast<double>(total);
  const std::string tail = text("{}/{}  {} left", with_commas(done), with_commas(total),
                                clock_time(seconds_of(now - epoch_started_at_) * (1 / share - 1)));
  if (!columns) return note(text("{}  {}", job, tail));
  write_stderr("\r" + line_with_bar(job, share, tail, *columns) + "\x1b[K");
  has_bar_ = true;
}

void Progress::show_note(std::string_view message) {
  erase_bar();
  note(message);
}

double Progress::samples_per_second() const {
  return timed_seconds_ > 0 ? static_cast<double>(timed_samples_) / timed_seconds_ : 0;
}

void Progress::erase_bar() {
  if (has_bar_) write_stderr("\r\x1b[K");
  has_bar_ = false;
}

}  // namespace emmex::cli
