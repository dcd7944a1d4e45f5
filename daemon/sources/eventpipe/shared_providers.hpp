#pragma once

#include "daemon/sources/eventpipe/session.hpp"

namespace ep::daemon {

// What is particular to a provider that keeps one state for the whole process: how requests are merged, and
// what its events say about that state.
class SharedProviderState {
 public:
  SharedProviderState(config::SharedProvider which, int runtime_major)
      : which_(which), runtime_major_(runtime_major) {}

  std::vector<config::Provider> merge(const std::vector<config::Provider>& requests) const;
  // True if merge() may now give something else.
  bool observe(const nettrace::Block& block);
  // The time at which the result of merge() may change even if no event arrives.
  Timestamp next_change() const;
  void session_replaced() { conflicts_.clear(); }
  std::vector<std::string> warnings() const;

  // Stopping any session of the logging provider switches logging off for all sessions. An extra session that
  // receives no records can change the rules without a stop. This returns its settings, or nothing if the
  // change needs a restart.
  std::optional<SessionSettings> adjustment(const SessionSettings& open, const SessionSettings& wanted) const;

 private:
  config::SharedProvider which_;
  int runtime_major_;
  Timestamp created_at_ = monotonic_now();
  bool has_logged_ = false;
  std::map<uint32_t, std::string> conflicts_;  // by event id
};

}  // namespace ep::daemon
