#include "daemon/sources/source.hpp"

namespace ep::daemon {

void Source::start(Handlers handlers) {
  handlers_ = std::move(handlers);
  holds_app_ = true;
  process_->source_opening();
  io::spawn(shared_from_this(), run_to_end());
}

io::Task<> Source::run_to_end() {
  Status status;
  if (!stopping_) {
    io::Task<Status> running = io::caught(run());
    status = co_await std::move(running);
  }
  if (!status && !ended()) failure_ = status.error();
  set_state(State::ended);
}

void Source::stop() {
  if (ended() || std::exchange(stopping_, true)) return;
  wake_.notify();
  process_->changed.notify();
  on_stop();
}

void Source::abort() {
  if (ended()) return;
  stopping_ = true;
  failure_ = Error{"it did not stop in time, so its last events are missing", ETIMEDOUT};
  wake_.notify();
  process_->changed.notify();
  on_abort();
  set_state(State::ended);
}

void Source::set_streaming() {
  set_state(State::streaming);
}

void Source::tell_of_change() const {
  if (!ended() && handlers_.changed) handlers_.changed();
}

void Source::set_state(State state) {
  if (ended() || state == state_) return;
  state_ = state;
  let_app_resume();
  if (handlers_.changed) handlers_.changed();
}

void Source::emit(const nettrace::BlockPtr& block) const {
  if (!ended() && handlers_.block) handlers_.block(block);
}

void Source::emit(const nettrace::Gap& gap) const {
  if (!ended() && handlers_.gap) handlers_.gap(gap);
}

io::Task<> Source::pause_until(Timestamp time) {
  while (!stopping_ && monotonic_now() < time) co_await wake_.wait(time);
}

void Source::let_app_resume() {
  if (std::exchange(holds_app_, false)) process_->source_settled();
}

io::Task<> Source::wait_out_start_up(Nanos longer) {
  const auto due = [&] { return process_->start_up.over_at() + longer; };
  while (!stopping_ && monotonic_now() < due()) {
    let_app_resume();
    co_await process_->changed.wait(due());
  }
}

}  // namespace ep::daemon
