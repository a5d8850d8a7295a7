#include "fusefs/cli/command_line.h"

#include <CLI/CLI.hpp>

#include "cache/text.h"
#include "fusefs/cli/commands.h"
#include "fusefs/cli/daemon.h"

namespace ixfs {
namespace {

constexpr int kFailed = 1;
constexpr int kWrongUsage = 2;
constexpr double kLongestSeconds = 1e9;

// Each subcommand sets this to what it wants done, once its arguments are parsed.
using Action = std::function<Status()>;

CLI::Option* add_duration(CLI::App& command, const std::string& name, std::function<void(Duration)> set,
                          const std::string& help) {
  const std::map<std::string, double> seconds{{"ms", 0.001}, {"s", 1},    {"m", 60},
                                              {"min", 60},   {"h", 3600}, {"d", 86400}};
  const auto convert = [set = std::move(set)](double value) {
    set(std::chrono::duration_cast<Duration>(std::chrono::duration<double>(value)));
  };
  const auto in_range = [](const std::string& text) {
    const double value = std::strtod(text.c_str(), nullptr);
    return value >= 0 && value <= kLongestSeconds ? "" : "give a duration such as 500ms, 30s or 2m";
  };
  return command.add_option_function<double>(name, convert, help)
      ->transform(CLI::AsNumberWithUnit(seconds).description(""))
      ->check(in_range)
      ->type_name("DURATION");
}

void add_address(CLI::App& command, const std::string& name, std::optional<Address>& address,
                 const std::string& help) {
  const auto parse = [&address, name](const std::string& text) {
    const Result<Address> parsed = Address::parse(text);
    if (!parsed) throw CLI::ValidationError(name, parsed.error().text());
    address = *parsed;
  };
  command.add_option_function<std::string>(name, parse, help)->type_name("HOST:PORT");
}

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

struct Arguments {
  std::string path;
  std::string second;
  bool json = false;
  std::optional<Duration> timeout;
};

void add_other_commands(CLI::App& app, Action& action) {
  const auto given = std::make_shared<Arguments>();
  const auto add = [&](const char* name, const char* help, const std::function<Status(const Arguments&)>& run,
                       const char* first = "PATH",
                       const char* first_help = "Any path inside a mount") -> CLI::App& {
    CLI::App& command = *app.add_subcommand(name, help);
    command.add_option(first, given->path, first_help)->required();
    command.callback([&action, given, run] { action = [given, run] { return run(*given); }; });
    return command;
  };
  const auto is_position = [](const std::string& text) {
    return Position::parse(text) ? "" : "give EPOCH:SEQUENCE, as user.ixfs.position has it";
  };

  add("status", "Show role, health, replicas and indexes; fail unless health is ok", [](const Arguments& a) {
    return command::status(a.path, a.json);
  }).add_flag("--json", given->json, "Print JSON");
  CLI::App& wait = add("wait", "Return once this node shows a position",
                       [](const Arguments& a) { return command::wait(a.path, a.second, a.timeout); });
  wait.add_option("POSITION", given->second, "EPOCH:SEQUENCE")->required()->check(is_position);
  add_duration(
      wait, "--timeout", [given](Duration timeout) { given->timeout = timeout; }, "Fail after this long");
  add(
      "export", "Write a store's files as a plain tree, with no daemon",
      [](const Arguments& a) { return command::export_store(a.path, a.second); }, "STORE",
      "A store that is not mounted")
      .add_option("DIR", given->second, "A new or empty folder")
      ->required();
  add(
      "pin", "Keep an index's current commit, readable at MOUNTPOINT/.ixfs/pins/NAME",
      [](const Arguments& a) { return command::pin(a.path, a.second); }, "PATH", "An index")
      .add_option("NAME", given->second, "The pin's name")
      ->required();
  add("unpin", "Remove a pin", [](const Arguments& a) { return command::unpin(a.path, a.second); })
      .add_option("NAME", given->second, "The pin's name")
      ->required();
  add("locks", "Show who holds and awaits locks, at a path and below", [](const Arguments& a) {
    return command::locks(a.path, a.json);
  }).add_flag("--json", given->json, "Print JSON");
  add(
      "break-lock", "Fence an index's writer, and free its lock",
      [](const Arguments& a) { return command::break_lock(a.path); }, "PATH", "An index");
  add("scrub", "Verify every object and repair from peers; fail if damage remains",
      [](const Arguments& a) { return command::scrub(a.path); });
}

}  // namespace

int run_command_line(int argc, char** argv) {
  CLI::App app("A filesystem that shows each commit of a search index, whole, on every replica.", "ixfs");
  app.set_version_flag("--version", "ixfs " IXFS_VERSION);
  app.require_subcommand(0, 1);
  Action action;
  add_mount(app, action);
  add_other_commands(app, action);
  try {
    app.parse(argc, argv);
    if (!action) throw CLI::RequiredError("A command");
  } catch (const CLI::ParseError& error) {
    if (error.get_exit_code() == 0) return app.exit(error);
    fmt::print(stderr, "ixfs: {}; see ixfs --help\n", one_line(error.what()));
    return kWrongUsage;
  }
  const Status done = action();
  if (done) return 0;
  std::ignore = std::fflush(stdout);
  fmt::print(stderr, "ixfs: {}\n", done.error().text());
  return kFailed;
}

}  // namespace ixfs
