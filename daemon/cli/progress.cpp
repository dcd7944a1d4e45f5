#include "daemon/cli/progress.hpp"

#include <fmt/core.h>
#include <unistd.h>

namespace ep::cli {

ProgressLine::ProgressLine() {
  if (isatty(STDERR_FILENO) == 0) return;
  progress_ =
      analysis::Progress([this](const std::string& stage, double fraction) { show(stage, fraction); });
}

void ProgressLine::show(const std::string& stage, double fraction) {
  const Timestamp now = monotonic_now();
  if (now < next_update_) return;
  next_update_ = now + 100 * millisecond;
  shown_ = true;
  std::fputs(fmt::format("\r{} {:.0f}%\x1b[K", stage, 100 * fraction).c_str(), stderr);
}

void ProgressLine::clear() {
  if (shown_) std::fputs("\r\x1b[K", stderr);
  shown_ = false;
}

}  // namespace ep::cli
