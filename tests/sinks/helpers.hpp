// Made-up recordings, and sinks to give them to.
#pragma once

#include "nettrace/block_builder.hpp"
#include "nettrace/method_map.hpp"
#include "sinks/factory.hpp"
#include "tests/support/system.hpp"

namespace ep::test {

// Numbered events and CPU samples of one process. Each has a stack of one frame, at `address`.
class Feed {
 public:
  static constexpr uint64_t named_address = 0x10000;  // App.Orders.Place

  explicit Feed(std::string instance = "a1", std::string policy = "numbers", std::string name = "App");

  nettrace::BatchPtr numbers(int count, size_t padding = 0);
  nettrace::BatchPtr samples(int count);
  void write(sinks::Sink& sink, int count, size_t padding = 0) {
    sink.write(origin, numbers(count, padding));
  }
  // Waits for the sink's answer.
  std::vector<std::string> end(sinks::Sink& sink, nettrace::Ending ending = nettrace::Ending::stopped) const;
  void add_method(uint64_t start, std::string_view name) const;

  std::shared_ptr<nettrace::MethodMap> names = std::make_shared<nettrace::MethodMap>();
  std::shared_ptr<nettrace::Origin> origin = std::make_shared<nettrace::Origin>();
  uint64_t address = named_address;
  Nanos age = 0;  // of the events, when they are made
  uint64_t produced = 0;

 private:
  nettrace::BatchPtr finish_batch();

  nettrace::BlockBuilder builder_;
};

// The sink that these keys of a policy file describe, when only these variables are set.
config::Sink sink_from_keys(const std::string& keys, const config::StringMap& variables = {});

// Closes a sink that the test has left open, so that its thread never outlives the test's folders.
class RunningSink {
 public:
  explicit RunningSink(std::unique_ptr<sinks::Sink> sink) : sink_(std::move(sink)) {}
  explicit RunningSink(const config::Sink& settings, const std::string& state_directory = "/state")
      : sink_(sinks::make_sink(settings, {state_directory})) {}
  ~RunningSink();

  sinks::Sink& operator*() const { return *sink_; }
  sinks::Tally tally() const { return sink_->ledger().tally(); }
  // Waits until the sink's problem holds `part`, and returns it. Throws at the deadline.
  std::string await_problem(std::string_view part) const;
  // Throws at the deadline.
  void await_delivered(uint64_t events) const;
  // Waits until what is queued has been dealt with.
  void settle() const;
  // Waits for the close, and throws if it does not come.
  sinks::Tally close(Nanos allowed = patience / 2);

 private:
  std::unique_ptr<sinks::Sink> sink_;
  bool closed_ = false;
};

// What our own reader finds in a nettrace stream.
struct StreamContent {
  std::vector<int64_t> numbers;
  std::map<nettrace::GapReason, uint64_t> gaps;
  std::vector<std::string> methods;
  std::string instance;
  std::string dump_reason;
  std::string ending;
  bool whole = false;
};
StreamContent read_stream(std::string_view bytes);
StreamContent read_trace(const std::string& path);
// In all of the files, in their order.
std::vector<int64_t> read_numbers(const std::vector<std::string>& paths);

}  // namespace ep::test
