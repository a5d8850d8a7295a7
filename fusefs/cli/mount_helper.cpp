#include "fusefs/cli/mount_helper.h"

#include <filesystem>
#include <set>

namespace ixfs {
namespace {

// Those that speak to mount(8) or systemd, or that say what is so anyway.
bool is_for_fstab(const std::string& name) {
  const std::set<std::string_view> names{"defaults", "auto", "noauto", "nofail", "_netdev",
                                         "comment",  "user", "users",  "nouser", "owner",
                                         "group",    "rw",   ""};
  return names.contains(name) || name.starts_with("x-") || name.starts_with("X-");
}

}  // namespace

bool is_mount_helper(std::string_view program) {
  return std::filesystem::path(program).filename() == "mount.fuse.ixfs";
}

HelperCall translate_helper_call(int argc, char** argv, const CLI::App& mount) {
  HelperCall call;
  std::string store;
  std::string mountpoint;
  std::vector<std::string> options;
  CLI::App helper;
  helper.add_option("STORE", store)->required();
  helper.add_option("MOUNTPOINT", mountpoint)->required();
  helper.add_option("-o", options)->delimiter(',')->allow_extra_args(false);
  helper.add_option("-t");
  helper.add_flag("-f", call.fake);
  helper.add_flag("-s,-n,-v");
  helper.parse(argc, argv);

  call.arguments = {"mount"};
  for (const std::string& option : options) {
    const std::string name = option.substr(0, option.find('='));
    if (name == "remount") throw CLI::ValidationError(name, "unmount, and mount again");
    if (mount.get_option_no_throw("--" + name) != nullptr) {
      call.arguments.push_back("--" + option);
    } else if (!is_for_fstab(name)) {
      call.arguments.insert(call.arguments.end(), {"-o", option});
    }
  }
  // Absolute, so that neither can be taken for an option.
  for (const std::string& path : {store, mountpoint})
    call.arguments.push_back(std::filesystem::absolute(path));
  std::ranges::reverse(call.arguments);
  return call;
}

}  // namespace ixfs
