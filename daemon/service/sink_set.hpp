#pragma once

#include <list>

#include "daemon/recording/recording.hpp"
#include "sinks/factory.hpp"

namespace ep::daemon {

// The running sinks, by name.
class SinkSet {
 public:
  struct Entry {
    config::Sink settings;
    SinkPtr sink;
    sinks::Tally earlier;  // of the sinks that had its name before a reload changed it, and have closed
  };

  explicit SinkSet(sinks::Environment environment) : environment_(std::move(environment)) {}

  // Unchanged sinks keep running. The others are closed once no recording holds them any more. A failure
  // changes nothing.
  Status configure(const std::map<std::string, config::Sink>& settings);
  void close_unused();
  io::Task<> close_all(Timestamp deadline);
  bool all_closed() const { return closing_.empty(); }

  const std::map<std::string, Entry>& entries() const { return entries_; }
  // Of the sink, and of those that had its name before it.
  sinks::Tally tally(const std::string& name) const;
  std::vector<Recording::Destination> destinations(const config::Policy& policy) const;

 private:
  void close(const Entry& entry, Timestamp deadline);

  sinks::Environment environment_;
  std::map<std::string, Entry> entries_;
  std::vector<Entry> retired_;
  std::list<Entry> closing_;
  io::Signal closed_;
};

}  // namespace ep::daemon
