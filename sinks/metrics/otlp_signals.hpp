// What an otlp sink has to send. Each signal holds its next request until it is told the outcome.
#pragma once

#include <deque>

#include "analysis/metrics/registry.hpp"
#include "config/config.hpp"
#include "sinks/gaps.hpp"
#include "sinks/metrics/otlp_encoding.hpp"
#include "sinks/metrics/store.hpp"

namespace ep::sinks::otlp {

// A request is closed once it is this large, before compression. Receivers commonly take 4 MiB.
constexpr size_t request_bytes = size_t{1} << 20;

// A parcel can be thousands of times larger as records than as a block, so it is encoded bit by bit. This
// holds one parcel and one request at most.
class Logs {
 public:
  Logs(Ledger& ledger, config::StringMap resource) : ledger_(ledger), resource_(std::move(resource)) {}

  bool has_room() const { return !rows_; }
  // Only takes the parcel. fill() encodes as much of it as the request has room for.
  void add(const Parcel& parcel);
  void fill();
  void end(const nettrace::OriginPtr& origin) { recordings_.erase(origin); }

  // `never` when there is nothing to send.
  Timestamp due() const { return size_ >= request_bytes ? 0 : due_; }
  std::string request() const;
  void accepted(uint64_t rejected, uint64_t bytes);
  void refused();
  void drop_all();

 private:
  struct Recording {
    LogEncoder encoder;
    Gaps untold;  // losses that the receiver has not yet had a Gap record for
  };
  struct Part {
    std::string records;
    uint64_t events = 0;
    Gaps gaps;
  };

  void append(const nettrace::Event& event);
  void start_next_request();

  Ledger& ledger_;
  config::StringMap resource_;
  std::map<nettrace::OriginPtr, std::shared_ptr<Recording>> recordings_;

  Parcel parcel_;  // the one being encoded
  std::shared_ptr<Recording> recording_;
  std::optional<nettrace::RowReader> rows_;
  uint64_t rows_left_ = 0;

  std::map<nettrace::OriginPtr, Part> parts_;
  size_t size_ = 0;
  Timestamp due_ = never;
};

// Values are cumulative, so an export that could not be sent is replaced by the next, and nothing is lost.
class Metrics {
 public:
  Metrics(std::shared_ptr<MetricStore> store, std::string sink_name, config::StringMap resource)
      : store_(std::move(store)), sink_name_(std::move(sink_name)), resource_(std::move(resource)) {}

  void add(const Parcel& parcel);
  void end(const nettrace::OriginPtr& origin);
  void collect();

  bool empty() const { return waiting_.empty(); }
  std::string request();
  void settled();

 private:
  struct Resource {
    std::string bytes;
    bool final = false;  // of a process that has gone
  };

  void queue(const metrics::Registry::Process& process, bool final);

  std::shared_ptr<MetricStore> store_;
  std::string sink_name_;
  config::StringMap resource_;
  metrics::Registry registry_;
  std::set<nettrace::OriginPtr> origins_;  // kept alive, as the registry knows a source by its address
  std::deque<Resource> waiting_;
  size_t in_request_ = 0;
};

}  // namespace ep::sinks::otlp
