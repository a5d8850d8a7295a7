// `--config FILE`: a command's options in TOML. The keys come from the options that the command declares.
#pragma once

#include <CLI/CLI.hpp>

namespace ixfs {

// The file fills in what the command line leaves out.
void add_config_option(CLI::App& command);

}  // namespace ixfs
