#pragma once

// From an image file to the pixels of one sample, by MXNet's steps and in its order.

#include <vector>

#include "emmex/data/image_records.h"
#include "io/data/draws.h"
#include "io/data/image.h"

namespace emmex::data {

/// These throw for options that contradict each other.
void check(const Augmentations& augment);
void check(const DetectionAugmentations& augment);

/// Returns an image of `data_shape`. Mirroring is left to the Normalizer.
Image augmented(ByteView file, const RecordOptions& options, const Augmentations& augment,
                Draws& draws);
/// Returns an image that fits into `data_shape`, and moves the boxes in `label` with it.
Image augmented(ByteView file, const RecordOptions& options, const DetectionAugmentations& augment,
                std::vector<float>& label, Draws& draws);

// The steps that both share.

/// Decodes, and gives the shorter side the length `resize`.
Image decoded(ByteView file, const RecordOptions& options, Draws& draws);
/// By the options' `inter_method`.
Image rescaled(Image image, std::int64_t height, std::int64_t width, const RecordOptions& options,
               Draws& draws);

}  // namespace emmex::data
