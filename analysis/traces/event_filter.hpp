// --provider, --event and --where.
#pragma once

#include <unordered_map>

#include "nettrace/payload.hpp"

namespace ep::analysis {

// As typed. An event must match one of the providers, one of the events, and all of the conditions.
struct EventChoice {
  std::vector<std::string> providers;
  std::vector<std::string> events;      // names or ids
  std::vector<std::string> conditions;  // FIELD=GLOB

  bool is_everything() const { return providers.empty() && events.empty() && conditions.empty(); }
};

class EventFilter {
 public:
  // It passes every event.
  EventFilter() = default;
  // The error has the code EINVAL.
  static Result<EventFilter> make(const EventChoice& choice);

  // A gap always passes, because it may stand for events that would have passed.
  bool passes(const nettrace::Event& event) { return is_everything_ || matches(event); }
  bool is_everything() const { return is_everything_; }

 private:
  struct Condition {
    std::string field;  // in lower case
    std::string glob;
  };

  bool matches(const nettrace::Event& event);
  bool matches(const nettrace::EventType& type) const;

  bool is_everything_ = true;
  std::vector<std::string> providers_;  // in lower case
  std::vector<std::string> events_;     // in lower case
  std::vector<Condition> conditions_;
  std::unordered_map<uint64_t, bool> verdicts_;  // by type
  nettrace::PayloadReader payload_;
};

}  // namespace ep::analysis
