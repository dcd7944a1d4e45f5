#pragma once

#include <deque>
#include <map>

#include "config/config.hpp"

namespace ep::triggers {

// One trigger's `cooldown` and `max_per_hour`. It keeps the times of firings, not deadlines, so that a reload
// which changes a limit takes effect at once.
class Limiter {
 public:
  // Whether the trigger may fire now. A true result counts towards the limits. Each `topic` of a process,
  // such as a kind of finding, has a cooldown of its own.
  bool allow(const config::Trigger& trigger, const std::string& instance, Timestamp now,
             std::string_view topic = {}) {
    const std::pair key(instance, std::string(topic));
    const Nanos memory = std::max(trigger.cooldown, hour);
    std::erase_if(last_by_instance_, [&](const auto& entry) { return now - entry.second >= memory; });
    while (!last_hour_.empty() && now - last_hour_.front() >= hour) last_hour_.pop_front();

    const auto last = last_by_instance_.find(key);
    if (last != last_by_instance_.end() && now - last->second < trigger.cooldown) return false;
    if (last_hour_.size() >= trigger.max_per_hour) return false;
    last_by_instance_[key] = now;
    last_hour_.push_back(now);
    return true;
  }

 private:
  std::map<std::pair<std::string, std::string>, Timestamp> last_by_instance_;
  std::deque<Timestamp> last_hour_;
};

}  // namespace ep::triggers
