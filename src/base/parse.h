#pragma once

// Values as MXNet's frontends and files spell them. Each function throws on any other text.

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "emmex/context.h"
#include "emmex/shape.h"

namespace emmex {

std::string_view trimmed(std::string_view text);

/// "3", "3L", "3.0" or "np.int64(3)".
std::int64_t parse_integer(std::string_view text);
/// A decimal number, "inf" or "nan", whatever the locale.
double parse_real(std::string_view text);
/// "true" or "false" in any case, "1" or "0".
bool parse_bool(std::string_view text);
/// The items of "(1, 2)", "[1,2]", "(3,)", "()" or a bare "3".
std::vector<std::string_view> split_tuple(std::string_view text);
/// A tuple of integers; "None" means a shape without a rank.
Shape parse_shape(std::string_view text);
/// "cpu(0)" and its kin.
Context parse_context(std::string_view text);

}  // namespace emmex
