#pragma once

// From one trial to the next.

#include "support/draws.h"
#include "unit/ops/odd/trial.h"

namespace emmex::odd {

/// A call that may be valid: as far as the operator's rules tell, its inputs suit each other.
Trial guessed(const ops::Operator& op, testing::Draws& draws);
/// Changes one thing to another plausible value.
void vary(Trial& trial, testing::Draws& draws);
/// Makes one thing odd.
void disturb(Trial& trial, testing::Draws& draws);
/// The same for a shape or a parameter alone.
void disturb_outline(Trial& trial, testing::Draws& draws);
/// Forgets some dimensions, ranks and dtypes.
void blur(Trial& trial, testing::Draws& draws);
Shape blurred(Shape shape, testing::Draws& draws);

}  // namespace emmex::odd
