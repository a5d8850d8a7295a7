#include "cache/log.h"

#include <spdlog/spdlog.h>

#include <array>

#include "cache/text.h"

namespace ixfs::log {

void write(Level level, fmt::string_view format, fmt::format_args args) {
  static constexpr std::array kLevels{spdlog::level::debug, spdlog::level::info, spdlog::level::warn,
                                      spdlog::level::err};
  const auto theirs = kLevels.at(static_cast<std::size_t>(level));
  if (spdlog::should_log(theirs)) spdlog::log(theirs, "{}", fmt::vformat(format, args));
}

Status set_level(std::string_view name) {
  const auto level = spdlog::level::from_str(std::string(name));
  if (level == spdlog::level::off && name != "off") {
    return fail(EINVAL, "{} is not a log level: use debug, info, warning, error or off", printable(name));
  }
  spdlog::set_level(level);
  return {};
}

std::string level() {
  const auto name = spdlog::level::to_string_view(spdlog::get_level());
  return {name.data(), name.size()};
}

}  // namespace ixfs::log
