#pragma once

// Files that hold a secret.

#include <string>
#include <string_view>

#include "base/file.h"

namespace emmex {

/// The content of a file that only this user may open; throws for any other. A missing one is made
/// with mode 600 and `first_content`. Processes that race, also over NFS, all read the winner's.
std::string read_or_make_private_file(const Path& path, std::string_view first_content);

}  // namespace emmex
