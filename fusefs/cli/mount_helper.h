// The program as mount(8) runs it for the type fuse.ixfs: mount.fuse.ixfs STORE MOUNTPOINT [-snfv] [-o OPTS].
#pragma once

#include <CLI/CLI.hpp>

namespace ixfs {

struct HelperCall {
  std::vector<std::string> arguments;  // For `ixfs`, last first, as CLI11 takes them.
  bool fake = false;                   // Check them, and mount nothing.
};

bool is_mount_helper(std::string_view program);
// `mount` is the subcommand, which says what options are its own. Throws as CLI11 does.
HelperCall translate_helper_call(int argc, char** argv, const CLI::App& mount);

}  // namespace ixfs
