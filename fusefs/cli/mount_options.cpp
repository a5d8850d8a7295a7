// The arguments of `ixfs mount`.
#include "fusefs/cli/daemon.h"
#include "fusefs/cli/options.h"

namespace ixfs {

void add_mount(CLI::App& app, Action& action) {
  const auto options = std::make_shared<DaemonOptions>();
  CLI::App& mount =
      *app.add_subcommand("mount", "Mount a store, making it if need be. fusermount3 -u ends it");
  mount.add_option("STORE", options->mount.store, "A folder on a local disk, for this node's copy")
      ->required();
  mount.add_option("MOUNTPOINT", options->mount.mountpoint, "Where the volume appears")->required();
  add_address(mount, "--listen", options->transport.listen, "Serve replicas here");
  add_address(mount, "--follow", options->transport.follow, "Be a replica of that node");
  mount.add_flag("--insecure", options->transport.insecure,
                 "Allow --listen off loopback, with no encryption");
  mount.add_option("--name", options->name, "This node's name in status (default: the host name)")
      ->type_name("NODE");
  mount.add_flag("--foreground", options->foreground, "Stay attached, and log to standard error");
  mount.add_flag("--no-passthrough{false}", options->mount.passthrough, "Use the cached path for every file");
  add_duration(
      mount, "--grace", [options](Duration grace) { options->grace = grace; },
      "How long retired names stay openable (default: 30s)");
  mount
      .add_option("--scrub-rate", options->mount.scrub_bytes_per_second,
                  "Bytes a second for the background scrub; 0 turns it off (default: 16M)")
      ->transform(CLI::AsSizeValue(false).description(""))
      ->type_name("SIZE");
  mount.add_option("--profiles", options->profiles, "A TOML file that describes more engines")
      ->type_name("FILE");
  mount.add_option("-o", options->mount.fuse_options, "FUSE options, such as allow_other")
      ->allow_extra_args(false)
      ->type_name("OPTS");
  mount.callback([&action, options] { action = [options] { return run_daemon(*options); }; });
}

}  // namespace ixfs
