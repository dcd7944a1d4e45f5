#pragma once

#include <list>
#include <set>

#include "daemon/recording/outputs.hpp"
#include "sinks/factory.hpp"

namespace ep::daemon {

// The running sinks, by name.
class SinkSet {
 public:
  struct Entry {
    config::Sink settings;
    SinkPtr sink;
    sinks::Tally earlier;  // the counts of closed sinks that had this name before a reload

    bool is_ring() const { return std::holds_alternative<config::RingSink>(settings.settings); }
  };

  explicit SinkSet(sinks::Environment environment) : environment_(std::move(environment)) {}

  // Unchanged sinks keep running. The others are retired: they stay open for the recordings that are still
  // finishing. A failure changes nothing.
  Status configure(const std::map<std::string, config::Sink>& settings);
  bool has_retired() const { return !retired_.empty(); }
  void close_retired_except(const std::set<SinkPtr>& in_use);
  io::Task<> close_all(Timestamp deadline);
  bool all_closed() const { return closing_.empty(); }

  const std::map<std::string, Entry>& entries() const { return entries_; }
  // The sink's counts, plus those of the earlier sinks with the same name.
  sinks::Tally tally(const std::string& name) const;
  std::vector<Destination> destinations(const config::Policy& policy) const;

 private:
  void close(const Entry& entry, Timestamp deadline);

  sinks::Environment environment_;
  std::map<std::string, Entry> entries_;
  std::vector<Entry> retired_;
  std::list<Entry> closing_;
  io::Signal closed_;
};

}  // namespace ep::daemon
