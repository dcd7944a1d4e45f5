#include "daemon/diagnosis/habits.hpp"

#include <algorithm>

namespace ep::daemon {
namespace {

constexpr Nanos time_to_form = 90 * second;
constexpr int returns_to_form = 3;
constexpr Nanos time_to_forget = 3 * minute;
constexpr Nanos pause_between_episodes = 6 * second;
constexpr Nanos habit_interval = minute;

}  // namespace

void SymptomHabits::History::add(Timestamp now) {
  if (last == 0 || now - last >= time_to_forget) {
    *this = {.first = now, .episode_since = now};
  } else if (now - last >= pause_between_episodes) {
    ++earlier_episodes;
    longest_earlier_episode = std::max(longest_earlier_episode, last - episode_since);
    episode_since = now;
  }
  last = now;
}

bool SymptomHabits::History::is_habit() const {
  const Nanos lasted = last - episode_since;
  // An episode that is much longer than the earlier ones may be real trouble.
  const bool is_as_before = lasted <= 2 * longest_earlier_episode + 3 * second;
  return lasted >= time_to_form ||
         (earlier_episodes >= returns_to_form && last - first >= time_to_form && is_as_before);
}

SymptomHabits::Heeded SymptomHabits::heed(Symptoms shown, Timestamp now) {
  Heeded heeded;
  for (size_t index = 0; index < shown.size(); ++index) {
    if (!shown[index]) continue;
    History& history = histories_.at(index);
    history.add(now);
    heeded.fresh[index] = !history.is_habit();
    heeded.all[index] = heeded.fresh[index] || now - history.heeded_at >= habit_interval;
    if (heeded.all[index]) history.heeded_at = now;
  }
  return heeded;
}

}  // namespace ep::daemon
