#include "daemon/diagnosis/habits.hpp"

namespace ep::daemon {
namespace {

// A symptom is a habit when it has kept returning for this long, and until it has been away for the next.
constexpr Nanos time_to_form = 90 * second;
constexpr Nanos time_to_forget = 3 * minute;
constexpr Nanos habit_interval = minute;

}  // namespace

SymptomHabits::Heeded SymptomHabits::heed(Symptoms shown, Timestamp now) {
  Heeded heeded;
  for (size_t index = 0; index < shown.size(); ++index) {
    if (!shown[index]) continue;
    History& history = histories_.at(index);
    if (history.last == 0 || now - history.last >= time_to_forget) history.first = now;
    history.last = now;
    heeded.fresh[index] = now - history.first < time_to_form;
    heeded.all[index] = heeded.fresh[index] || now - history.heeded_at >= habit_interval;
    if (heeded.all[index]) history.heeded_at = now;
  }
  return heeded;
}

}  // namespace ep::daemon
