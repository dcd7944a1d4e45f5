#include <algorithm>

#include "analysis/aggregates/collector.hpp"

namespace ep::report {
namespace {

// Follows what /proc and the cgroup said of the process, and how it ended.
class SystemCollector : public Collector {
 public:
  explicit SystemCollector(Workspace& work) : result_(work.result), system_(work.result.history.system) {
    system_.threads = system_.descriptors = system_.memory = work.new_track();
    system_.throttled = system_.cores = work.new_track();
  }

  bool reads(const nettrace::EventType& type) const override {
    return analysis::is_resources(type) || analysis::is_exit(type);
  }
  void observe(const nettrace::Event& event) override;
  void finish() override;

 private:
  void on_resources(analysis::Resources now, Timestamp time);
  void on_exit(analysis::Exit exit);

  Aggregates& result_;
  SystemHistory& system_;
  analysis::Resources latest_;
};

void SystemCollector::observe(const nettrace::Event& event) {
  if (analysis::is_exit(*event.type)) return on_exit(analysis::decode_exit(event));
  // Two recordings can hold the same reading, and a short interval gives no useful mean.
  if (system_.threads.empty() || event.time - system_.read_at >= second / 2)
    on_resources(analysis::decode_resources(event), event.time);
}

void SystemCollector::on_resources(analysis::Resources now, Timestamp time) {
  system_.threads.lower(time, now.threads);
  if (now.descriptors > 0) system_.descriptors.lower(time, now.descriptors);
  if (now.memory_limit > 0) system_.memory.lower(time, static_cast<double>(now.memory_used));
  if (now.cpu_quota > 0 && latest_.cpu_quota > 0 && now.throttled_periods >= latest_.throttled_periods) {
    const Nanos elapsed = time - system_.read_at;
    const auto periods = static_cast<double>(now.throttled_periods - latest_.throttled_periods);
    system_.throttled.average(system_.read_at, std::min(periods * ratio(now.cpu_period, elapsed), 1.0));
    system_.cores.average(system_.read_at,
                          ratio(std::max<Nanos>(now.cpu_time - latest_.cpu_time, 0), elapsed));
  }
  system_.read_at = time;
  latest_ = std::move(now);
}

void SystemCollector::on_exit(analysis::Exit exit) {
  exit.exception_type = Names::bounded(exit.exception_type);
  exit.report_note = Names::bounded(exit.report_note);
  result_.exit = std::move(exit);
}

void SystemCollector::finish() {
  system_.descriptor_limit = latest_.descriptor_limit;
  system_.newest_descriptors = Names::bounded(latest_.newest_descriptors);
  system_.sees_cgroup = latest_.sees_cgroup;
  system_.memory_limit = std::min(latest_.memory_limit, max_believable_bytes);
  system_.core_limit = ratio(latest_.cpu_quota, latest_.cpu_period);
  if (result_.history.heap_limit == 0)
    result_.history.heap_limit = std::min(latest_.heap_limit, max_believable_bytes);
}

}  // namespace

CollectorPtr make_system_collector(Workspace& work) {
  return std::make_unique<SystemCollector>(work);
}

}  // namespace ep::report
