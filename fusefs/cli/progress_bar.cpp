#include "fusefs/cli/progress_bar.h"

#include <fmt/core.h>
#include <unistd.h>

#include <utility>

#include "fusefs/cli/tables.h"

namespace ixfs {
namespace {

constexpr Duration kRedrawAfter = std::chrono::milliseconds(100);
constexpr std::uint64_t kWidth = 20;
constexpr const char* kEraseLine = "\r\x1b[K";

}  // namespace

ProgressBar::ProgressBar(std::string title)
    : title_(std::move(title)), visible_(::isatty(STDERR_FILENO) == 1) {}

void ProgressBar::show(std::uint64_t done_bytes, std::uint64_t total_bytes, const std::string& remark) {
  if (!visible_ || total_bytes == 0 || std::chrono::steady_clock::now() < next_at_) return;
  next_at_ = std::chrono::steady_clock::now() + kRedrawAfter;
  const std::uint64_t percent = std::min(done_bytes, total_bytes) * 100 / total_bytes;
  fmt::print(stderr, "{}{} [{:<{}}] {:3}% of {}{}", kEraseLine, title_,
             std::string(percent * kWidth / 100, '#'), kWidth, percent, size_text(total_bytes), remark);
}

void ProgressBar::clear() {
  if (std::exchange(next_at_, {}) != Instant()) fmt::print(stderr, "{}", kEraseLine);
}

}  // namespace ixfs
