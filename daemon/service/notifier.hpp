#pragma once

#include "daemon/triggers/engine.hpp"
#include "io/loop.hpp"
#include "sinks/output.hpp"

namespace ep::sinks {
class Webhook;
}

namespace ep::daemon {

// Sends each firing of a trigger with `notify` to its webhook.
class Notifier {
 public:
  // A webhook whose settings have not changed keeps its waiting messages and its counts.
  void configure(const config::Config& config);
  // `files` are those of the firing's dump.
  void send(const triggers::Order& order, const std::vector<std::string>& files);
  io::Task<> close(Timestamp deadline);

  std::optional<sinks::Tally> tally(const std::string& trigger) const;

 private:
  struct Entry {
    config::HttpDestination destination;
    std::shared_ptr<sinks::Webhook> webhook;
  };

  std::map<std::string, Entry> entries_;  // by trigger
  config::StringMap labels_;
};

}  // namespace ep::daemon
