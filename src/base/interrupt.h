#pragma once

// Signals that would end the command line before it has saved its work.

namespace emmex {

/// From now on Ctrl-C and SIGTERM only ask the program to stop, so that it can save its work.
/// Asking again, a second or more later, ends the process at once.
void defer_interrupts();

/// The number of the signal that asked to stop, or 0.
int pending_interrupt();

/// Makes a write past the limit on file sizes an error, where it would end the process.
void survive_file_size_limit();

}  // namespace emmex
