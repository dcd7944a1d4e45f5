#pragma once

#include <deque>
#include <unordered_map>
#include <unordered_set>

#include "nettrace/event.hpp"

namespace ep::analysis {

// Which System.Diagnostics.Activity each thread is working for, from the events of the preset `activities`.
//
// An activity's start event carries an id in its row header. The runtime hands that id on wherever the work
// flows, and announces each thread's new id in a SetActivityId event.
class ActivityTracker {
 public:
  static constexpr size_t max_name_bytes = 128;
  static constexpr size_t max_names = 1000;  // later ones are all called `other_name`
  static constexpr std::string_view other_name = "(other)";
  static constexpr size_t max_activities = 20'000;  // past this the oldest are forgotten

  struct Names {
    std::string innermost;
    std::string root;
  };

  // In time order. Ignores the events that it has no use for.
  void observe(const nettrace::Event& event);
  // Empty names for a thread that is in no activity.
  Names current(uint64_t thread) const;

 private:
  struct Activity {
    Guid id;
    uint64_t span = 0;
    uint64_t serial = 0;
    std::string_view name;           // in names_
    std::shared_ptr<Activity> root;  // null for a root
  };
  using ActivityPtr = std::shared_ptr<Activity>;
  struct GuidHash {
    size_t operator()(const Guid& id) const;
  };

  void start(const nettrace::Event& event);
  void stop(const nettrace::Event& event);
  void name_request(const nettrace::Event& event);
  void set_current(uint64_t thread, const Guid& id);
  void forget(const ActivityPtr& activity);
  std::string_view intern(const std::string& name);

  std::unordered_set<std::string> names_;
  std::unordered_map<Guid, ActivityPtr, GuidHash> by_id_;
  std::unordered_map<uint64_t, ActivityPtr> by_span_;
  std::deque<ActivityPtr> stopped_;  // kept a while, for work that they began and did not wait for
  std::unordered_map<uint64_t, Guid> threads_;
  uint64_t started_ = 0;
};

// "/orders/17" with the route values "[id, 17]" gives "/orders/{id}".
std::string route_of(std::string_view path, std::string_view route_values);

}  // namespace ep::analysis
