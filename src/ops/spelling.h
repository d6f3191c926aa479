#pragma once

// MXNet 2.0 added operators and renamed others. Emmex reads both spellings, and lists and writes
// one.

#include <set>
#include <string>
#include <string_view>

namespace emmex::ops {

struct Operator;
struct Param;
class Registry;

enum class Spelling { kBefore2, kSince2 };

/// Marks the operators that 2.0 adds, and adds its new names.
void add_operators_of_2(Registry& ops);
/// Like add_operators_of_2(), for the quantized and fused operators.
void add_quantized_operators_of_2(Registry& ops);

std::string_view name_of(const Operator& op, Spelling spelling);
/// Its name and aliases; none if that version lacks it.
std::set<std::string> listed_names(const Operator& op, Spelling spelling);
/// Empty if that version doesn't list it.
std::string_view listed_name(const Param& param, Spelling spelling);
/// Throws if there is none. One name, `_sample_multinomial`, depends on the spelling.
const Operator& operator_named(std::string_view name, Spelling spelling);

}  // namespace emmex::ops
