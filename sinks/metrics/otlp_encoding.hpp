// OTLP's protobuf messages. A request is its resources, one after the other.
#pragma once

#include "analysis/metrics/process_metrics.hpp"
#include "nettrace/method_map.hpp"

namespace ep::sinks::otlp {

// The attributes that say whose data it is.
// The process's labels take precedence over `defaults`.
metrics::Labels process_resource(const nettrace::ProcessIdentity& process,
                                 const std::map<std::string, std::string>& defaults);
metrics::Labels daemon_resource(const std::map<std::string, std::string>& labels,
                                const std::string& instance);

// The series of one metric must be next to each other.
std::string resource_metrics(const metrics::Labels& resource, const std::vector<metrics::Series>& series,
                             UtcTime now);

// Turns the events of one recording into log records.
class LogEncoder {
 public:
  explicit LogEncoder(const nettrace::Origin& origin)
      : policy_(origin.process.policy), namer_(origin.names) {}

  void add(const nettrace::Event& event, Nanos utc_offset, std::string& records);

 private:
  std::string stack_text(const nettrace::Event& event);

  std::string policy_;
  nettrace::FrameNamer namer_;
  nettrace::PayloadReader payload_;
};

std::string resource_logs(const metrics::Labels& resource, const std::string& records);

struct PartialSuccess {
  uint64_t rejected = 0;  // records or points
  std::string message;    // with none rejected, it is a warning
};

// These give nothing for a reply that cannot be read. The first is for a 2xx reply, the second for the
// others.
PartialSuccess partial_success_in(std::string_view reply_bytes);
std::string status_message_in(std::string_view reply_bytes);

}  // namespace ep::sinks::otlp
