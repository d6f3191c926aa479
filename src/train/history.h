#pragma once

// A run's loss and accuracy by epoch, for people and for spreadsheets.

#include <span>
#include <string>
#include <string_view>

#include "train/metrics.h"

namespace emmex::train {

std::string history_csv(std::span<const EpochResult> history);
std::string history_svg(std::span<const EpochResult> history, std::string_view title);

}  // namespace emmex::train
