// Notices within seconds that a process has changed. It is meant to err on the side of noticing, as a symptom
// only asks for evidence and for a report.
#pragma once

#include <array>
#include <bitset>

#include "analysis/events/heap_events.hpp"
#include "config/names.hpp"
#include "nettrace/batch.hpp"

namespace ep::daemon {

using Symptoms = std::bitset<config::symptom_words.size()>;

// One quantity that is read each second, against its own recent past.
class Trend {
 public:
  struct Threshold {
    double floor = 0;   // the least change
    double factor = 1;  // the least ratio; under 1 it asks for a fall
  };

  // Whether the readings are past the threshold now.
  bool add(Timestamp time, double value, const Threshold& threshold);

 private:
  Timestamp read_at_ = 0;
  int readings_ = 0;
  float recent_ = 0;
  float usual_ = 0;
};

class SymptomWatch {
 public:
  // The symptoms that show in this batch. Batches of all the process's recordings come here.
  Symptoms observe(const nettrace::Batch& batch, uint32_t processors);

 private:
  static constexpr size_t max_signals = 16;

  void on_counter(const nettrace::Event& event, uint32_t processors, Symptoms& shown);
  void on_window(const nettrace::Event& event);
  void on_second(Timestamp time, Symptoms& shown);
  void on_resources(const nettrace::Event& event, Symptoms& shown);

  analysis::OwnPause own_pause_;
  std::array<Trend, max_signals> trends_;
  Trend stuck_waits_;
  Trend new_threads_;
  int64_t open_waits_ = 0;
  int64_t fewest_open_waits_ = 0;  // in the current second
  double threads_started_ = 0;

  // Of the latest Resources event, and of how many in a row showed the change.
  Timestamp resources_read_at_ = 0;
  uint32_t descriptors_ = 0;
  uint32_t threads_ = 0;
  uint64_t throttled_periods_ = 0;
  uint64_t descriptor_rises_ = 0;
  uint64_t thread_rises_ = 0;
  uint64_t throttled_readings_ = 0;
};

}  // namespace ep::daemon
