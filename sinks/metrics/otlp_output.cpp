#include "analysis/traces/gzip.hpp"
#include "base/log.hpp"
#include "sinks/metrics/otlp_signals.hpp"
#include "sinks/metrics/store.hpp"
#include "sinks/network/uploader.hpp"
#include "sinks/outputs.hpp"

namespace ep::sinks {
namespace {

// The statuses that the OTLP specification says to retry. They include neither 408 nor 500.
bool otlp_retries(int status) {
  return status == 429 || status == 502 || status == 503 || status == 504;
}

bool is_protobuf(const HttpResponse& response) {
  return response.content_type.find("protobuf") != std::string::npos;
}

std::string otlp_reason(const HttpResponse& response) {
  return is_protobuf(response) ? otlp::status_message_in(response.body) : Uploader::reason_in_text(response);
}

// An endpoint may have been written with either signal's path.
config::HttpDestination without_signal_path(config::HttpDestination endpoint) {
  const size_t path_end = std::min(endpoint.target.find('?'), endpoint.target.size());
  for (const std::string_view path : {"/v1/logs", "/v1/metrics"}) {
    if (!std::string_view(endpoint.target).substr(0, path_end).ends_with(path)) continue;
    endpoint.target.replace(path_end - path.size(), path.size(), "/");
    break;
  }
  return endpoint;
}

class OtlpOutput : public Output {
 public:
  OtlpOutput(const config::OtlpSink& settings, std::shared_ptr<MetricStore> store, Ledger& ledger)
      : settings_(settings),
        endpoint_(without_signal_path(settings.endpoint)),
        ledger_(ledger),
        uploader_(settings.endpoint, ledger, otlp_retries, otlp_reason),
        logs_(ledger, settings.resource),
        metrics_(std::move(store), ledger.sink_name(), settings.resource),
        next_collection_(settings.metrics ? monotonic_now() + settings.interval : never) {}

  Delivery deliver(const Parcel& parcel) override {
    while (!logs_.has_room()) {
      if (!may_send() || !send_logs()) return Delivery::retry(uploader_.due() - monotonic_now());
    }
    if (settings_.metrics) metrics_.add(parcel);
    if (settings_.logs) {
      logs_.add(parcel);
    } else {
      ledger_.delivered(parcel.batch->block.events, 0);
    }
    return {};
  }

  std::vector<std::string> end(const nettrace::OriginPtr& origin, nettrace::Ending /*ending*/) override {
    logs_.end(origin);
    metrics_.end(origin);
    return {};
  }

  Timestamp tick(Timestamp now) override {
    logs_.fill();
    if (now >= next_collection_) {
      metrics_.collect();
      next_collection_ = monotonic_now() + settings_.interval;
    }
    if (closing()) return never;  // the rest is for deliver() and finish()
    if (logs_.due() <= now && may_send()) send_logs();
    if (!metrics_.empty() && may_send()) send_metrics();
    return std::min(next_collection_, std::max(uploader_.due(), metrics_.empty() ? logs_.due() : 0));
  }

  void finish() override {
    while (logs_.due() != never && may_send() && send_logs()) {
    }
    logs_.drop_all();
    if (settings_.metrics) metrics_.collect();
    while (!metrics_.empty() && may_send() && send_metrics()) {
    }
  }

  void discard_unfinished(const Error& /*cause*/) override { logs_.drop_all(); }

  bool names_at_once() const override { return settings_.logs; }

 private:
  bool closing() const { return ledger_.deadline() != never; }

  // At shutdown there is no time for a back-off: it sends until the first failure.
  bool may_send() const {
    if (!closing()) return monotonic_now() >= uploader_.due();
    return !given_up_ && uploader_.may_try_early() && monotonic_now() < ledger_.network_deadline();
  }

  struct Sent {
    Uploader::Outcome outcome;
    uint64_t bytes = 0;
    uint64_t rejected = 0;
  };

  Sent send(std::string_view path, const std::string& request, std::string_view items) {
    const bool last_chance = closing();
    const Buffer zipped = settings_.gzip ? analysis::gzip(as_bytes(request)) : Buffer();
    const Bytes body = settings_.gzip ? Bytes(zipped) : as_bytes(request);
    const std::string target =
        settings_.path_is_whole ? settings_.endpoint.target : target_under(endpoint_, path);
    const Uploader::Attempt attempt = uploader_.send({.target = target,
                                                      .content_type = "application/x-protobuf",
                                                      .content_encoding = settings_.gzip ? "gzip" : "",
                                                      .body = body});
    given_up_ = last_chance && attempt.outcome == Uploader::Outcome::later;
    advise_on_gzip(attempt);
    Sent sent{attempt.outcome, body.size()};
    if (sent.outcome == Uploader::Outcome::accepted) sent.rejected = read_acceptance(attempt.response, items);
    return sent;
  }

  // Gives the number of items that a 2xx reply rejects.
  uint64_t read_acceptance(const HttpResponse& response, std::string_view items) {
    if (response.too_large)
      ledger_.problem(fmt::format(
          "the receiver's reply is over 4 MiB, so any {} that it rejected are not counted", items));
    if (!is_protobuf(response)) return 0;
    const otlp::PartialSuccess partial = otlp::partial_success_in(response.body);
    if (partial.rejected > 0) {
      ledger_.problem(fmt::format("the receiver rejected {} {}{}", partial.rejected, items,
                                  uploader_.quote(partial.message)));
    } else if (!partial.message.empty() && warning_lines_.allows()) {
      log::warning("sink {}: the receiver warns{}", ledger_.sink_name(), uploader_.quote(partial.message));
    }
    return partial.rejected;
  }

  // The specification requires gzip of every receiver, but the Aspire dashboard answers it with 500.
  void advise_on_gzip(const Uploader::Attempt& attempt) {
    const int status = attempt.response.status;
    if (settings_.gzip && !gzip_settled_ && (status == 400 || status == 415 || status == 500)) {
      log::warning("sink {}: if its receiver cannot read gzip, set `compression: none`", ledger_.sink_name());
      gzip_settled_ = true;
    }
    if (attempt.outcome == Uploader::Outcome::accepted) gzip_settled_ = true;
  }

  // These two are false if the request has to be sent again.
  bool send_logs() {
    const Sent sent = send("/v1/logs", logs_.request(), "log records");
    if (sent.outcome == Uploader::Outcome::accepted) logs_.accepted(sent.rejected, sent.bytes);
    if (sent.outcome == Uploader::Outcome::refused) logs_.refused();
    return sent.outcome != Uploader::Outcome::later;
  }

  bool send_metrics() {
    const Sent sent = send("/v1/metrics", metrics_.request(), "metric points");
    if (sent.outcome == Uploader::Outcome::later) return false;
    if (sent.outcome == Uploader::Outcome::accepted) ledger_.delivered(0, sent.bytes);
    metrics_.settled();
    return true;
  }

  config::OtlpSink settings_;
  config::HttpDestination endpoint_;
  Ledger& ledger_;
  Uploader uploader_;
  otlp::Logs logs_;
  otlp::Metrics metrics_;
  Timestamp next_collection_;
  bool given_up_ = false;
  bool gzip_settled_ = false;
  log::Limiter warning_lines_{1, minute};
};

}  // namespace

template <>
std::unique_ptr<Output> make_output(const config::OtlpSink& settings, const OutputContext& context) {
  return std::make_unique<OtlpOutput>(settings, context.metrics, context.ledger);
}

}  // namespace ep::sinks
