// The figures of `top`, from the events that the policies record anyway.
#pragma once

#include <array>

#include "analysis/events/windows.hpp"
#include "nettrace/batch.hpp"

namespace ep::daemon {

// Each is absent unless it was seen lately.
struct Vitals {
  std::optional<double> cpu_percent;  // of the cores that the process may use
  std::optional<double> heap_bytes;
  std::optional<double> working_set_bytes;
  std::optional<double> allocated_bytes_per_second;
  std::optional<double> gc_pause_percent;
  std::optional<double> pool_threads;
  std::optional<double> pool_queue;
  std::optional<double> lock_waits_per_second;
  std::optional<double> exceptions_per_second;
  std::optional<double> requests_per_second;
};

class VitalsWatch {
 public:
  // Batches of all the process's recordings come here.
  void observe(const std::string& policy, const nettrace::Batch& batch);
  Vitals read(Timestamp now) const;

 private:
  static constexpr size_t counter_count = 9;

  struct Seen {
    double value = 0;
    Timestamp good_until = 0;
  };

  void on_counter(const nettrace::Event& event);
  void on_request_window(const analysis::Window& window, Timestamp time);
  void count_requests_until(Timestamp time);

  std::array<Seen, counter_count> counters_;
  Seen requests_;
  std::string request_policy_;  // requests are counted in one policy only
  Timestamp request_seen_at_ = 0;
  Timestamp counting_since_ = 0;
  double request_count_ = 0;
  double window_rate_ = 0;  // what one request in the open window adds to the rate
  Timestamp sampled_until_ = 0;
};

}  // namespace ep::daemon
