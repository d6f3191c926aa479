#pragma once

// What a command may write over. Each check comes before the work, so a refusal costs nothing.

#include <vector>

#include "base/file.h"
#include "cli/command.h"

namespace emmex::cli {

Option overwrite_option();

/// Throws if an output is one of the inputs, under whatever name, unless --overwrite is given.
void keep_inputs(const Arguments& arguments, const std::vector<Path>& outputs,
                 const std::vector<Path>& inputs);

/// Throws if an output is an input or a file of a training run, unless --overwrite is given. Always
/// throws for one that is read-only or has no folder.
void check_outputs(const Arguments& arguments, const std::vector<Path>& outputs,
                   const std::vector<Path>& inputs);

/// Applies check_outputs() to the two files of a checkpoint of epoch 0. Always throws if other
/// weights under the prefix would lose their graph.
void check_checkpoint_output(const Arguments& arguments, const Path& prefix,
                             const std::vector<Path>& inputs);

}  // namespace emmex::cli
