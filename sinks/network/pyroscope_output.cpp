#include <algorithm>
#include <deque>

#include "analysis/profile/profile_builder.hpp"
#include "base/text.hpp"
#include "base/wall_clock.hpp"
#include "sinks/network/uploader.hpp"
#include "sinks/outputs.hpp"

namespace ep::sinks {
namespace {

// By default the server refuses a profile of over 16,000 samples. It always answers 429 to one of over 2 MB
// before compression, which is its burst limit. We use half of that, to leave room for other senders.
constexpr analysis::PprofLimits pyroscope_limits{.samples = 16'000, .bytes = 1'000'000};
// A server with a smaller burst never takes the larger profiles. One is dropped when it has been answered 429
// this many times although others were accepted in between.
constexpr int max_times_passed_over = 5;

// Pyroscope's `app{key=value,...}` has no escapes, so whatever would be syntax there becomes "_".
std::string series_word(std::string_view text, std::string_view marks) {
  std::string word(text.substr(0, 200));
  const auto is_odd = [&](unsigned char c) {
    return c >= 0x80 || (std::isalnum(c) == 0 && marks.find(static_cast<char>(c)) == std::string_view::npos);
  };
  std::ranges::replace_if(word, is_odd, '_');
  return word.empty() ? "_" : word;
}

std::string series_value(std::string_view text) {
  std::string value = valid_utf8(text, 1024);
  const auto is_syntax = [](char c) {
    return static_cast<uint8_t>(c) < ' ' || std::string_view("{},=\"\\").find(c) != std::string_view::npos;
  };
  std::ranges::replace_if(value, is_syntax, '_');
  return value;
}

std::string series_name(const nettrace::ProcessIdentity& process) {
  std::map<std::string, std::string> labels;
  for (const auto& [name, value] : process.labels) {
    const std::string key = series_word(name, "_");
    const bool reserved = key.starts_with("__") || std::isdigit(static_cast<uint8_t>(key[0])) != 0;
    labels[reserved ? "label_" + key : key] = value;
  }
  labels["pid"] = std::to_string(process.pid);
  labels["instance"] = process.instance;
  labels["policy"] = process.policy;
  std::vector<std::string> pairs;
  for (const auto& [key, value] : labels) {
    if (!trim(value).empty()) pairs.push_back(key + "=" + series_value(value));
  }
  return series_word(process.name, "._-") + "{" + join(pairs, ",") + "}";
}

class PyroscopeOutput : public Output {
 public:
  PyroscopeOutput(const config::PyroscopeSink& settings, uint64_t max_waiting_bytes, Ledger& ledger)
      : settings_(settings),
        max_waiting_bytes_(max_waiting_bytes),
        ledger_(ledger),
        uploader_(settings.endpoint, ledger, Uploader::is_transient, Uploader::reason_in_text) {}

  Delivery deliver(const Parcel& parcel) override {
    Interval& interval = intervals_.try_emplace(parcel.origin, *parcel.origin).first->second;
    // A profile has one start and one length, which a step of the wall clock would falsify.
    if (is_clock_step(std::exchange(interval.utc_offset, parcel.batch->utc_offset),
                      parcel.batch->utc_offset) &&
        interval.end != never)
      close(*parcel.origin, interval);
    interval.profiler.add(*parcel.batch, parcel.earlier_gaps);
    interval.events += parcel.batch->block.events;
    if (interval.end == never) interval.end = monotonic_now() + settings_.interval;
    return {};
  }

  std::vector<std::string> end(const nettrace::OriginPtr& origin, nettrace::Ending /*ending*/) override {
    if (const auto entry = intervals_.find(origin); entry != intervals_.end()) close(*origin, entry->second);
    intervals_.erase(origin);
    return {};
  }

  Timestamp tick(Timestamp now) override {
    Timestamp next = never;
    for (auto& [origin, interval] : intervals_) {
      if (now >= interval.end) close(*origin, interval);
      next = std::min(next, interval.end);
    }
    if (waiting_.empty() || ledger_.deadline() != never) return next;
    if (now >= uploader_.due()) send_oldest();
    return waiting_.empty() ? next : std::min(next, uploader_.due());
  }

  void finish() override {
    for (auto& [origin, interval] : intervals_) close(*origin, interval);
    while (!waiting_.empty() && uploader_.may_try_early() && monotonic_now() < ledger_.network_deadline()) {
      if (!send_oldest()) break;
    }
    for (const Upload& upload : waiting_) ledger_.dropped(upload.events);
  }

  void discard_unfinished(const Error& /*cause*/) override {
    for (const auto& [origin, interval] : intervals_) ledger_.dropped(interval.events);
    intervals_.clear();
  }

  bool names_at_once() const override { return true; }

 private:
  struct Interval {
    explicit Interval(const nettrace::Origin& origin) : profiler(origin) {}

    analysis::RecordingProfiler profiler;
    uint64_t events = 0;
    Timestamp end = never;
    Nanos utc_offset = 0;
  };

  struct Upload {
    std::string target;
    Buffer body;
    uint64_t events = 0;
    uint64_t accepted_before = 0;  // the sink's count when this was queued, or last answered 429
    int times_passed_over = 0;

    uint64_t bytes() const { return sizeof(Upload) + target.size() + body.capacity(); }
  };

  void close(const nettrace::Origin& origin, Interval& interval) {
    interval.end = never;
    const analysis::Profiles profiles = interval.profiler.take();
    // A profile without samples is not sent, and its events are no loss.
    if (profiles.kinds.empty()) return ledger_.delivered(std::exchange(interval.events, 0), 0);

    const std::string query = fmt::format("name={}&from={}&until={}&format=pprof&spyName=eventpiped",
                                          percent_encode(series_name(origin.process)),
                                          profiles.span.since / second, profiles.span.until / second + 1);
    size_t added = 0;
    for (const analysis::Profile& profile : profiles.kinds) {
      for (analysis::PprofPart& part : analysis::to_pprof_parts(profiles, profile, pyroscope_limits)) {
        const uint64_t share = std::min(part.count, interval.events);
        part.gzipped.shrink_to_fit();
        waiting_.push_back(
            {target_under(settings_.endpoint, "/ingest", query), std::move(part.gzipped), share, accepted_});
        waiting_bytes_ += waiting_.back().bytes();
        interval.events -= share;
        ++added;
      }
    }
    waiting_.back().events += std::exchange(interval.events, 0);
    while (waiting_bytes_ > max_waiting_bytes_ && waiting_.size() > added) {
      ledger_.dropped(waiting_.front().events, nettrace::GapReason::queue_full);
      remove_oldest();
    }
  }

  void remove_oldest() {
    waiting_bytes_ -= waiting_.front().bytes();
    waiting_.pop_front();
  }

  // False if it has to be sent again.
  bool send_oldest() {
    Upload& upload = waiting_.front();
    const HttpRequest request{
        .target = upload.target, .content_type = "application/octet-stream", .body = upload.body};
    const Uploader::Attempt attempt = uploader_.send(request);
    const bool is_limited = attempt.response.status == 429;
    if (is_limited && std::exchange(upload.accepted_before, accepted_) != accepted_)
      ++upload.times_passed_over;
    if (attempt.outcome == Uploader::Outcome::later && upload.times_passed_over < max_times_passed_over) {
      // It goes to the back, so that it does not block smaller profiles.
      if (is_limited) std::ranges::rotate(waiting_, std::next(waiting_.begin()));
      return false;
    }
    if (attempt.outcome == Uploader::Outcome::accepted) {
      ++accepted_;
      ledger_.delivered(upload.events, upload.body.size());
    } else {
      ledger_.dropped(upload.events);
    }
    remove_oldest();
    return true;
  }

  config::PyroscopeSink settings_;
  uint64_t max_waiting_bytes_;
  Ledger& ledger_;
  Uploader uploader_;
  std::map<nettrace::OriginPtr, Interval> intervals_;
  std::deque<Upload> waiting_;
  uint64_t waiting_bytes_ = 0;
  uint64_t accepted_ = 0;  // uploads
};

}  // namespace

template <>
std::unique_ptr<Output> make_output(const config::PyroscopeSink& settings, const OutputContext& context) {
  return std::make_unique<PyroscopeOutput>(settings, context.queue, context.ledger);
}

}  // namespace ep::sinks
