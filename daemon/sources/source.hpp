#pragma once

#include "daemon/process/process.hpp"
#include "nettrace/block.hpp"
#include "nettrace/own_events.hpp"

namespace ep::daemon {

// A runtime flushes each session about every 100 ms, so an event has arrived this long after it happened.
constexpr Nanos arrival_delay = 200 * millisecond;

// Something that gives blocks of one process's events: an EventPipe session, or a sampler.
class Source : public std::enable_shared_from_this<Source> {
 public:
  enum class State : uint8_t { opening, streaming, ended };

  // Any may be empty. None is called after the change to `ended`.
  struct Handlers {
    std::function<void(const nettrace::BlockPtr&)> block;
    std::function<void(const nettrace::Gap&)> gap;
    std::function<void()> changed;
    // Whether the sinks are behind. Only a heap snapshot and a core wait for them.
    std::function<bool()> is_backed_up;
  };

  explicit Source(ProcessPtr process) : process_(std::move(process)) {}
  virtual ~Source() = default;
  Source(const Source&) = delete;
  Source& operator=(const Source&) = delete;

  void start(Handlers handlers);
  // Asks the source to stop. It ends after its last events, or at a deadline.
  void stop();
  // Ends the source at once, without its last events.
  void abort();

  State state() const { return state_; }
  bool ended() const { return state_ == State::ended; }
  bool was_told_to_stop() const { return stopping_; }
  // Why it could not start, or broke off. Its code is ENOSPC if the app lacked room, ETIME if the daemon
  // stalled, and ENOTSUP if trying again cannot help.
  const std::optional<Error>& failure() const { return failure_; }
  virtual std::vector<std::string> warnings() const { return warnings_; }
  // It is open, but nothing can arrive. Its warnings say why.
  virtual bool is_mute() const { return false; }
  // No event still to come is older than this, as far as it can tell.
  virtual Timestamp complete_until(Timestamp now) const { return now - arrival_delay; }

 protected:
  virtual io::Task<Status> run() = 0;
  virtual void on_stop() {}
  virtual void on_abort() {}

  void set_streaming();
  void let_app_resume();
  void tell_of_change() const;
  bool is_backed_up() const { return !ended() && handlers_.is_backed_up && handlers_.is_backed_up(); }
  void emit(const nettrace::BlockPtr& block) const;
  void emit(const nettrace::Gap& gap) const;
  // Ends early when the source is told to stop.
  io::Task<> pause_until(Timestamp time);
  // As pause_until(), until `longer` after the app's start-up is over. A suspended app may be resumed during
  // this wait.
  io::Task<> wait_out_start_up(Nanos longer = 0);

  const ProcessPtr process_;
  std::vector<std::string> warnings_;
  bool stopping_ = false;
  io::Signal wake_;

 private:
  io::Task<> run_to_end();
  void set_state(State state);

  Handlers handlers_;
  State state_ = State::opening;
  bool holds_app_ = false;
  std::optional<Error> failure_;
};

using SourcePtr = std::shared_ptr<Source>;

}  // namespace ep::daemon
