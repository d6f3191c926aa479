// emmex pack: packs image files into RecordIO.

#include <algorithm>

#include "base/interrupt.h"
#include "base/unicode.h"
#include "cli/command.h"
#include "cli/data_notes.h"
#include "cli/outputs.h"
#include "cli/progress.h"
#include "cli/table.h"
#include "io/data/batcher.h"
#include "io/data/decode.h"
#include "io/data/draws.h"
#include "io/data/image_folder.h"
#include "io/formats/recordio.h"

namespace emmex::cli {
namespace {

data::ImageFiles files_from(const Arguments& arguments) {
  const Path source = *arguments.word("SOURCE");
  if (is_folder(source) && arguments.has("--root")) throw UsageError("--root goes with a list");
  data::ImageFiles files =
      is_folder(source)
          ? data::images_in_class_folders(source)
          : data::images_in_list(source, arguments.word("--root").value_or(folder_of(source)));
  note_left_out(files.left_out);
  // A reader that doesn't shuffle would otherwise meet one class after the other.
  if (is_folder(source) || arguments.has("--seed")) {
    std::vector<formats::ListedImage> shuffled;
    data::Draws draws{arguments.integer("--seed", 0).value_or(0)};
    for (const std::int64_t i : draws.order(std::ssize(files.images)))
      shuffled.push_back(files.images[i]);
    files.images = std::move(shuffled);
  }
  return files;
}

// Each image is decoded once, so that a damaged one is found now and not in training.
std::vector<data::Sample> records_of(std::span<const formats::ListedImage> images,
                                     const Path& root) {
  std::vector<data::Sample> records(images.size());
  data::for_each_sample(records, 1, [&](std::size_t i) {
    if (images[i].path.find_first_of("\t\r\n") != std::string::npos) {
      fail("{}: a list cannot hold a name with a tab or a line end", printable(images[i].path));
    }
    records[i].data.bytes = parse_file(root / images[i].path, [&](ByteView bytes) {
      data::decode_image(bytes, 1);
      return formats::payload_of({images[i].id, images[i].labels, chars_of(bytes)});
    });
  });
  return records;
}

struct Packed {
  std::string index;
  std::string list;
  std::int64_t count = 0;
  std::int64_t skipped = 0;
};

// Returns none if it was interrupted.
std::optional<Packed> write_records(const data::ImageFiles& files, formats::RecordWriter& writer,
                                    bool skips) {
  constexpr std::size_t kImagesAtOnce = 64;
  Progress progress;
  Packed packed;
  for (std::span rest(files.images); !rest.empty();) {
    if (pending_interrupt() != 0) return std::nullopt;
    const std::span some = rest.first(std::min(rest.size(), kImagesAtOnce));
    rest = rest.subspan(some.size());
    auto image = some.begin();
    for (const data::Sample& record : records_of(some, files.root)) {
      if (record.fault.empty()) {
        packed.index += text("{}\t{}\n", image->id, writer.tell());
        packed.list += formats::line_of(*image);
        writer.write(record.data.bytes);
        ++packed.count;
      } else {
        if (!skips) fail("{}; --skip-corrupt leaves such files out", record.fault);
        progress.show_note("skipped " + record.fault);
        ++packed.skipped;
      }
      ++image;
    }
    progress.show_count("packing", packed.count + packed.skipped, std::ssize(files.images));
  }
  if (packed.count == 0) fail("none of the images can be read");
  return packed;
}

Report run_pack(const Arguments& arguments) {
  apply_threads_option(arguments);
  const data::ImageFiles files = files_from(arguments);
  Path prefix = *arguments.word("OUT");
  if (prefix.extension() == ".rec") prefix.replace_extension();
  if (!prefix.has_filename())
    throw UsageError("OUT is the start of the files' names, not a folder");
  make_folders(folder_of(prefix));

  // The files to write, by their JSON keys. A source list is never rewritten.
  std::vector<std::pair<std::string, Path>> outputs = {{"rec", Path(prefix) += ".rec"},
                                                       {"idx", Path(prefix) += ".idx"}};
  const Path source = *arguments.word("SOURCE");
  std::error_code ignored;
  if (const Path list = Path(prefix) += ".lst"; !std::filesystem::equivalent(source, list, ignored))
    outputs.emplace_back("lst", list);
  if (!files.class_names.empty()) outputs.emplace_back("classes", Path(prefix) += "-classes.txt");
  for (const auto& [key, path] : outputs) check_outputs(arguments, {path}, {source});

  defer_interrupts();
  formats::RecordWriter writer(outputs[0].second, Visibility::kAtClose);
  const std::optional<Packed> packed =
      write_records(files, writer, arguments.has("--skip-corrupt"));
  if (!packed) {
    return {{{"interrupted", true}}, "Stopped; nothing was saved.\n", 128 + pending_interrupt()};
  }
  std::string names;
  for (const std::string& name : files.class_names) names += name + "\n";
  // All are written before any replaces an older one, in case the disk fills up.
  std::vector<OutputFile> others;
  for (const auto& [key, path] : std::span(outputs).subspan(1)) {
    others.emplace_back(path, Visibility::kAtClose)
        .append(key == "idx"   ? packed->index
                : key == "lst" ? packed->list
                               : names);
  }
  writer.close();
  for (OutputFile& file : others) file.close();

  Report report{.json = {{"images", packed->count}, {"skipped", packed->skipped}}};
  std::vector<TableRow> saved;
  for (const auto& [key, path] : outputs) {
    report.json.emplace_back(key, path.string());
    saved.push_back({saved.empty() ? "Saved" : "", path.string()});
  }
  report.text = text("Packed {} images{}{}\n{}", with_commas(packed->count),
                     names.empty() ? "" : text(" in {} classes", files.class_names.size()),
                     packed->skipped == 0 ? "" : text(", and skipped {}", packed->skipped),
                     table(saved, "ll"));
  return report;
}

}  // namespace

Command pack_command() {
  return {
      .name = "pack",
      .summary = "Pack image files into RecordIO, with its index and list",
      .examples =
          "  emmex pack photos data/photos\n"
          "  emmex pack train.lst data/train --root images",
      .options = {{"SOURCE", "SOURCE", "A folder with a folder for each class, or a .lst file"},
                  {"OUT", "OUT", "The start of the names of the .rec, .idx and .lst files"},
                  {"--root", "DIR", "Where a list's paths start (default: the list's folder)"},
                  {"--seed", "N",
                   "Shuffle by this (default: 0 for a folder; a list keeps its order)"},
                  {"--skip-corrupt", "", "Leave out and count the files that cannot be decoded"},
                  overwrite_option(),
                  threads_option()},
      .run = run_pack};
}

}  // namespace emmex::cli
