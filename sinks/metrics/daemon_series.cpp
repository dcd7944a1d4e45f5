#include "sinks/metrics/daemon_series.hpp"

#include "analysis/metrics/app_text.hpp"

namespace ep::sinks {
namespace {

using metrics::Instrument;
using metrics::Labels;

class SeriesList {
 public:
  void begin(std::string_view name, Instrument instrument, const char* unit, const char* description) {
    metric_ = std::make_shared<metrics::Metric>(
        metrics::Metric{fmt::format("eventpiped.{}", name), instrument, unit, description});
  }

  void add(Labels labels, uint64_t value) {
    all_.push_back({.metric = metric_, .labels = std::move(labels), .value = static_cast<double>(value)});
  }

  // Reasons with a count of 0 are included, so that a query for an increase sees the first loss.
  void add_by_reason(const Labels& labels, const std::array<uint64_t, nettrace::gap_reason_count>& counts) {
    for (size_t index = 0; index < counts.size(); ++index) {
      Labels with_reason = labels;
      with_reason.emplace_back("reason", nettrace::gap_reason_name(static_cast<nettrace::GapReason>(index)));
      add(std::move(with_reason), counts[index]);
    }
  }

  std::vector<metrics::Series> take() { return std::move(all_); }

 private:
  metrics::MetricPtr metric_;
  std::vector<metrics::Series> all_;
};

Labels labels_of(const DaemonStats::Recording& recording) {
  return {{"process", metrics::publishable(recording.process)},
          {"pid", std::to_string(recording.pid)},
          {"instance", recording.instance},
          {"policy", recording.policy}};
}

void add_recordings(SeriesList& list, const std::vector<DaemonStats::Recording>& recordings) {
  list.begin("recording.events", Instrument::counter, "{event}", "Events collected");
  for (const auto& recording : recordings) list.add(labels_of(recording), recording.events);
  list.begin("recording.size", Instrument::counter, "By", "Bytes of the events collected");
  for (const auto& recording : recordings) list.add(labels_of(recording), recording.bytes);
  list.begin("recording.lost_events", Instrument::counter, "{event}", "Events lost before any sink");
  for (const auto& recording : recordings) list.add_by_reason(labels_of(recording), recording.lost);
  list.begin("recording.windows", Instrument::counter, "{window}",
             "Windows in which a storm was sampled; while this rises, metrics from its events are estimates");
  for (const auto& recording : recordings) {
    if (recording.windows) list.add(labels_of(recording), *recording.windows);
  }
}

void add_sinks(SeriesList& list, const std::vector<DaemonStats::Sink>& sinks) {
  list.begin("sink.delivered_events", Instrument::counter, "{event}", "Events delivered");
  for (const auto& sink : sinks) list.add({{"sink", sink.name}}, sink.tally.delivered);
  list.begin("sink.dropped_events", Instrument::counter, "{event}", "Events that the sink dropped");
  for (const auto& sink : sinks) list.add_by_reason({{"sink", sink.name}}, sink.tally.dropped_by_reason);
  list.begin("sink.spooled_events", Instrument::up_down, "{event}", "Events on disk, waiting to be uploaded");
  for (const auto& sink : sinks) list.add({{"sink", sink.name}}, sink.tally.spooled);
  list.begin("sink.written", Instrument::counter, "By", "Bytes written or sent");
  for (const auto& sink : sinks) list.add({{"sink", sink.name}}, sink.tally.bytes);
  list.begin("sink.queue.size", Instrument::up_down, "By", "Bytes waiting in the queue");
  for (const auto& sink : sinks) list.add({{"sink", sink.name}}, sink.queue_bytes);
  list.begin("sink.failing", Instrument::gauge, "", "1 while the sink has a problem");
  for (const auto& sink : sinks) list.add({{"sink", sink.name}}, sink.tally.problem.empty() ? 0 : 1);
}

}  // namespace

std::vector<metrics::Series> daemon_series(const DaemonStats& stats) {
  SeriesList list;
  list.begin("processes", Instrument::up_down, "{process}", ".NET processes known");
  list.add({}, stats.processes);
  list.begin("sessions", Instrument::up_down, "{session}", "EventPipe sessions open");
  list.add({}, stats.sessions);
  list.begin("reloads", Instrument::counter, "{reload}", "Reloads of the policy file");
  list.add({{"result", "success"}}, stats.reload_successes);
  list.add({{"result", "failure"}}, stats.reload_failures);
  list.begin("reload.last_succeeded", Instrument::gauge, "", "0 while the policy file is invalid");
  list.add({}, stats.last_reload_succeeded ? 1 : 0);
  add_recordings(list, stats.recordings);
  add_sinks(list, stats.sinks);
  list.begin("trigger.firings", Instrument::counter, "{firing}", "Times that a trigger fired");
  for (const auto& trigger : stats.triggers) list.add({{"trigger", trigger.name}}, trigger.fired);
  list.begin("trigger.suppressed", Instrument::counter, "{firing}", "Times that a limit kept it from firing");
  for (const auto& trigger : stats.triggers) list.add({{"trigger", trigger.name}}, trigger.suppressed);
  list.begin("finding", Instrument::gauge, "", "1 while a process has a finding of this kind");
  for (const auto& finding : stats.findings) {
    metrics::Labels labels{{"process", metrics::publishable(finding.process)},
                           {"pid", std::to_string(finding.pid)},
                           {"instance", finding.instance},
                           {"kind", finding.kind}};
    labels.insert(labels.end(), finding.pod.begin(), finding.pod.end());
    list.add(std::move(labels), finding.is_ongoing ? 1 : 0);
  }
  return list.take();
}

}  // namespace ep::sinks
