#pragma once

// Notes on the choices that were made in reading a data set.

#include "cli/command.h"
#include "io/data/decode.h"
#include "io/data/labeled_images.h"
#include "io/formats/listing.h"

namespace emmex::cli {

inline void note_left_out(const std::vector<std::string>& paths) {
  if (paths.empty()) return;
  note(text("left out, as no {} in a class folder that is used: {}", data::kImageFormats,
            formats::listing(paths, 3)));
}

inline void note_choices(const data::Splits& dataset) {
  note_left_out(dataset.left_out);
  if (dataset.label_column == 0) return;
  note(text("the labels are column {}{}; --label-column names another", dataset.label_column,
            dataset.label_name.empty() ? "" : text(" ({})", dataset.label_name)));
}

}  // namespace emmex::cli
