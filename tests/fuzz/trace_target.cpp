#include <sys/mman.h>

#include <nlohmann/json.hpp>

#include "analysis/findings/analyze.hpp"
#include "analysis/findings/baseline.hpp"
#include "analysis/metrics/process_metrics.hpp"
#include "analysis/profile/profile_builder.hpp"
#include "analysis/report/views.hpp"
#include "analysis/traces/json_lines.hpp"
#include "base/file.hpp"
#include "nettrace/decoder.hpp"
#include "nettrace/redactor.hpp"
#include "nettrace/repair.hpp"
#include "nettrace/segment_writer.hpp"
#include "tests/fuzz/targets.hpp"

namespace ep::fuzz {
namespace {

// Small, so that short inputs span several batches.
constexpr uint64_t events_per_batch = 16;

// Of a stream that we wrote, which must be whole.
uint64_t count_events(Bytes stream) {
  nettrace::Decoder decoder;
  decoder.stream().feed(stream);
  decoder.finish();
  uint64_t count = 0;
  while (decoder.next() != nullptr) ++count;
  if (const auto& error = decoder.stream().error())
    throw std::logic_error("we wrote damage: " + error->message);
  expect(decoder.stream().ended(), "what we write has an end tag");
  return count;
}

void repair_stream(Bytes input) {
  nettrace::Repair repair;
  repair.feed(input);
  const auto plan = repair.plan();
  if (!plan) return;
  expect(plan->keep_bytes <= input.size(), "a repair keeps only what is there");
  const Bytes kept = input.first(plan->keep_bytes);
  Buffer repaired(kept.begin(), kept.end());
  put_bytes(repaired, plan->tail);
  expect(count_events(repaired) >= plan->events, "a repaired file has the events that were kept");
}

// What a recording and its sinks do with a runtime's events.
class LiveConsumers {
 public:
  void add(const nettrace::Event& event, Nanos utc_offset) {
    utc_offset_ = utc_offset;
    names_->observe(event);
    expect(nlohmann::json::accept(lines_.line(event, utc_offset)), "an event's line is JSON");
    if (const auto redacted = redactor_.redact(event)) {
      nettrace::Event blanked = event;
      blanked.payload = *redacted;
      expect(second_redactor_.redact(blanked).has_value(), "a redacted payload can be decoded");
    }
    if (builder_.add(event) && (++events_ % events_per_batch == 0 || builder_.full())) flush();
  }

  void finish() {
    if (events_ == 0) return;
    if (!builder_.empty()) flush();
    writer_.add_late_names(segment_);
    writer_.finish(nettrace::Ending::stopped, segment_);
    expect(count_events(segment_) > events_, "a segment has all its events, and its End");
    metrics_.end(this);

    const analysis::Profiles profiles = profiler_.take();
    if (!profiles.kinds.empty())
      analysis::to_pprof(profiles, profiles.kinds, analysis::ProcessLabels::include);
    for (const analysis::Profile& profile : profiles.kinds) {
      analysis::to_folded(profiles, profile);
      expect(nlohmann::json::accept(analysis::to_speedscope(profiles, profile)), "a speedscope file is JSON");
    }
  }

 private:
  void flush() {
    const nettrace::Batch batch{builder_.finish(), {}, {}, utc_offset_};
    writer_.add(batch, {}, segment_);
    profiler_.add(batch, {});
    metrics_.observe(this, batch);
  }

  std::shared_ptr<nettrace::MethodMap> names_ = std::make_shared<nettrace::MethodMap>();
  nettrace::OriginPtr origin_ = std::make_shared<nettrace::Origin>(nettrace::Origin{.names = names_});
  analysis::JsonLineWriter lines_{origin_->process, names_};
  nettrace::Redactor redactor_{{"*e*"}};
  nettrace::Redactor second_redactor_{{"*a*"}};
  nettrace::BlockBuilder builder_;
  nettrace::SegmentWriter writer_{origin_};
  analysis::RecordingProfiler profiler_{*origin_};
  metrics::ProcessMetrics metrics_;
  Buffer segment_;
  uint64_t events_ = 0;
  Nanos utc_offset_ = 0;
};

void record_stream(Bytes input) {
  nettrace::Decoder decoder;
  LiveConsumers consumers;
  const auto drain = [&] {
    while (const nettrace::Event* event = decoder.next())
      consumers.add(*event, decoder.stream().header().utc_offset());
  };
  for (const Bytes piece : {input.first(input.size() / 2), input.subspan(input.size() / 2)}) {
    decoder.stream().feed(piece);
    drain();
  }
  decoder.finish();
  drain();
  consumers.finish();
}

void report_on_stream(Bytes input) {
  const FileDescriptor file(memfd_create("trace", MFD_CLOEXEC));
  expect(file && write_all(file.get(), input), "the input can be stored");
  const auto traces = analysis::find_traces({fmt::format("/proc/self/fd/{}", file.get())});
  if (!traces) return;
  report::Fleet fleet(*traces, {}, report::Fleet::Use::comparison);
  if (!fleet.read()) return;
  const report::Report report{fleet, report::compare(fleet.runs(), fleet.runs())};
  const auto written_by = [&](const auto& view) {
    std::string all;
    const Status written = view(report, [&](std::string_view text) {
      all += text;
      return true;
    });
    expect(static_cast<bool>(written), "what could be read can be written");
    return all;
  };
  expect(report.baseline->regressions() == 0, "a trace is no worse than itself");
  expect(written_by(report::write_text).find('\x1b') == std::string::npos,
         "an app cannot steer the terminal");
  expect(nlohmann::json::accept(written_by(report::write_json)), "the JSON report is JSON");
  expect(written_by(report::write_page).size() <= report::max_page_bytes, "the page is within its limit");
}

}  // namespace

void trace_target(Bytes input) {
  repair_stream(input);
  record_stream(input);
  report_on_stream(input);
}

}  // namespace ep::fuzz
