#include "daemon/service/exit_watch.hpp"

namespace ep::daemon {

void ExitWatch::set_wanted(bool wanted) {
  if (wanted) return keep_open();
  check_.set(never);
  if (source_) std::exchange(source_, nullptr)->stop();
}

void ExitWatch::abort() {
  if (source_) source_->abort();
  set_wanted(false);
}

void ExitWatch::keep_open() {
  check_.set_no_later_than(monotonic_now() + 5 * second);
  if ((source_ && !source_->ended()) || attachment_->process->is_suspected()) return;
  source_ = std::make_shared<SessionSource>(attachment_, SessionSettings(), PoolKey());
  source_->start({});
}

}  // namespace ep::daemon
