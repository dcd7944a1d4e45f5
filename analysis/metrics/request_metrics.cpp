#include "analysis/metrics/request_metrics.hpp"

#include <algorithm>
#include <cctype>

#include "analysis/events/requests.hpp"
#include "analysis/metrics/app_text.hpp"

namespace ep::metrics {
namespace {

constexpr const char* server_duration = "http.server.request.duration";
constexpr const char* client_duration = "http.client.request.duration";
constexpr const char* database_duration = "db.client.operation.duration";

Observation duration_of(const char* name, const char* description, Timestamp time, Nanos duration,
                        Labels labels) {
  return {std::make_shared<Metric>(Metric{name, Instrument::histogram, "s", description, "", true}),
          std::move(labels),
          {.time = time, .value = static_cast<double>(duration) / second}};
}

// Its first word, such as SELECT.
std::string operation_of(std::string_view statement) {
  std::string operation;
  for (const char letter : statement.substr(0, 16)) {
    if (std::isalpha(static_cast<unsigned char>(letter)) == 0) break;
    operation += static_cast<char>(std::toupper(letter));
  }
  return operation;
}

std::optional<Observation> observe_call(const analysis::Call& call, Timestamp time) {
  if (call.kind == analysis::Call::Kind::connection) return std::nullopt;
  Labels labels;
  if (call.failed) labels.emplace_back(exception_label, "_OTHER");
  if (call.kind == analysis::Call::Kind::db) {
    labels.emplace_back("db.operation.name", operation_of(call.target));
    return duration_of(database_duration, "Duration of database commands", time, call.duration,
                       std::move(labels));
  }
  const size_t colon = call.target.rfind(':');
  labels.emplace_back("server.address", publishable(call.target.substr(0, colon)));
  labels.emplace_back("server.port", publishable(call.target.substr(colon + 1)));
  return duration_of(client_duration, "Duration of outgoing HTTP requests", time, call.duration,
                     std::move(labels));
}

}  // namespace

bool gives_request_metric(const nettrace::EventType& type, std::string_view metric) {
  if (analysis::is_request(type)) return metric.empty() || metric == server_duration;
  return analysis::is_call(type) &&
         (metric.empty() || metric == client_duration || metric == database_duration);
}

std::optional<Observation> observe_request_event(const nettrace::Event& event) {
  if (analysis::is_call(*event.type)) return observe_call(analysis::decode_call(event), event.time);
  const analysis::Request request = analysis::decode_request(event);
  const size_t space = request.route.find(' ');
  return duration_of(server_duration, "Duration of requests served", event.time, request.duration,
                     {{"http.request.method", publishable(request.route.substr(0, space))},
                      {"http.response.status_code", std::to_string(request.status)},
                      {"http.route", publishable(request.route.substr(space + 1))}});
}

}  // namespace ep::metrics
