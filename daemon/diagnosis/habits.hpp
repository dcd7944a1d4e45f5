// Some apps have a symptom all day, as their load comes in bursts. Following up each showing would keep the
// costly evidence on for ever.
#pragma once

#include "daemon/diagnosis/symptoms.hpp"

namespace ep::daemon {

class SymptomHabits {
 public:
  struct Heeded {
    Symptoms all;    // these may fire triggers
    Symptoms fresh;  // these are not habits, and may also bring reports forward
  };

  Heeded heed(Symptoms shown, Timestamp now);

 private:
  // An episode is a run of showings without a pause.
  struct History {
    Timestamp first = 0;
    Timestamp last = 0;
    Timestamp episode_since = 0;
    int earlier_episodes = 0;
    Nanos longest_earlier_episode = 0;
    Timestamp heeded_at = 0;

    void add(Timestamp now);
    bool is_habit() const;
  };

  std::array<History, config::symptom_words.size()> histories_{};
};

}  // namespace ep::daemon
