// The ixfs command: parses its arguments and runs what they ask for.
#pragma once

namespace ixfs {

// Returns the exit status: 0 done, 1 failed, 2 wrong usage.
int run_command_line(int argc, char** argv);

}  // namespace ixfs
