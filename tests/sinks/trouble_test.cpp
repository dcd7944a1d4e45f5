// Exceptions, steps of the clock, slow readers and servers' limits.
#include <fcntl.h>
#include <unistd.h>

#include "analysis/profile/profile.hpp"
#include "analysis/traces/join_traces.hpp"
#include "analysis/traces/process_reader.hpp"
#include "base/wall_clock.hpp"
#include "sinks/outputs.hpp"
#include "tests/catch.hpp"
#include "tests/sinks/helpers.hpp"
#include "tests/sinks/receiver.hpp"
#include "tests/support/judge.hpp"

namespace ep::test {
namespace {

// A file output that runs out of memory at its second parcel and at its first tick.
class ThrowingOutput : public sinks::Output {
 public:
  explicit ThrowingOutput(std::unique_ptr<sinks::Output> real) : real_(std::move(real)) {}

  sinks::Delivery deliver(const sinks::Parcel& parcel) override {
    if (++parcels_ == 2) throw std::bad_alloc();
    return real_->deliver(parcel);
  }
  Timestamp tick(Timestamp now) override {
    if (++ticks_ == 1) throw std::bad_alloc();
    return real_->tick(now);
  }
  std::vector<std::string> end(const nettrace::OriginPtr& origin, nettrace::Ending ending) override {
    return real_->end(origin, ending);
  }
  void discard_unfinished(const Error& cause) override { real_->discard_unfinished(cause); }

 private:
  std::unique_ptr<sinks::Output> real_;
  int parcels_ = 0;
  int ticks_ = 0;
};

nettrace::BatchPtr with_clock_moved(const nettrace::BatchPtr& batch, Nanos step) {
  auto moved = std::make_shared<nettrace::Batch>(*batch);
  moved->utc_offset = utc_offset_now() + step;
  return moved;
}

std::string numbers_between(const std::string& path, UtcTime since, UtcTime until) {
  const auto traces = analysis::find_traces({path});
  REQUIRE(traces);
  analysis::ProcessReader reader(traces->processes.front(), {.range = {since, until}});
  std::vector<int64_t> numbers;
  while (const nettrace::Event* event = reader.next()) {
    if (event->type->provider == "Test-Numbers") numbers.push_back(Cursor(event->payload).read<int64_t>());
  }
  return numbers_in(numbers);
}

}  // namespace

TEST_CASE("an exception costs a sink one parcel, which is counted and told") {
  const TempDir folder;
  const auto ledger = std::make_shared<sinks::Ledger>("disk");
  auto output = std::make_unique<ThrowingOutput>(
      sinks::make_output(config::FileSink{.directory = folder.path()}, {*ledger, "owner"}));
  RunningSink sink(std::make_unique<sinks::Sink>(ledger, std::move(output), mebibyte));
  Feed feed;
  feed.write(*sink, 10);
  feed.write(*sink, 10);
  REQUIRE(wait_until([&] { return sink.tally().dropped() == 10; }));
  CHECK(contains(sink.tally().problem, "out of memory"));
  feed.write(*sink, 10);
  const std::vector<std::string> files = feed.end(*sink);
  CHECK(numbers_in(read_numbers(files)) == "0-9 20-29");
  CHECK(read_trace(files.at(1)).gaps[nettrace::GapReason::sink_failed] == 10);
  CHECK(sink.close().delivered == 20);
  CHECK(sink.tally().problem.empty());
}

TEST_CASE("events after a step of the clock have its new time") {
  const TempDir folder;
  const Nanos step = GENERATE(48 * hour, -48 * hour);
  const bool rotates = GENERATE(true, false);
  RunningSink sink(
      rotates ? sinks::make_sink({.name = "disk", .settings = config::FileSink{.directory = folder / "in"}},
                                 {"/state"})
              : sinks::make_single_file_sink(folder / "in/one.nettrace"));
  Feed feed;
  (*sink).write(feed.origin, with_clock_moved(feed.numbers(10), 0));
  const nettrace::BatchPtr later = with_clock_moved(feed.numbers(10), step);
  (*sink).write(feed.origin, later);
  const std::vector<std::string> files = feed.end(*sink);
  REQUIRE(files.size() == (rotates ? 2 : 1));
  if (rotates) CHECK(contains(files.back(), compact_utc(later->start() + later->utc_offset)));

  std::string joined;
  REQUIRE(analysis::join_traces(analysis::find_traces(files)->processes.front(), {}, {}, nullptr,
                                [&](Bytes bytes) {
                                  joined += as_text(bytes);
                                  return true;
                                }));
  write_text(folder / "joined.nettrace", joined);
  for (const std::string& path : {folder / "in", folder / "joined.nettrace"}) {
    CHECK(numbers_between(path, utc_now() - hour, utc_now() + hour) == "0-9");
    CHECK(numbers_between(path, utc_now() + step - hour, utc_now() + step + hour) == "10-19");
  }
}

TEST_CASE("a streamed trace waits for a slow reader, and gives up on one that has stopped") {
  std::array<int, 2> ends{};
  REQUIRE(pipe2(ends.data(), O_CLOEXEC) == 0);
  const FileDescriptor reader(ends[0]);
  RunningSink sink(sinks::make_single_stream_sink(FileDescriptor(ends[1])));
  Feed feed;
  for (int batch = 0; batch < 10; ++batch) feed.write(*sink, 100, 500);
  SECTION("slow") {
    (*sink).end(feed.origin, nettrace::Ending::stopped);
    const StreamContent content =
        read_stream(*read_file(fmt::format("/dev/fd/{}", reader.get()), 16 * mebibyte));
    CHECK(numbers_in(content.numbers) == "0-999");
    CHECK(content.whole);
  }
  SECTION("stopped") {
    const sinks::Tally tally = sink.close(100 * millisecond);
    CHECK(tally.dropped() > 0);
    CHECK(tally.delivered + tally.dropped() == 1000);
  }
}

TEST_CASE("a profile is split to fit limits on samples and on bytes") {
  analysis::Profiles profiles{.kinds = {{}}, .texts = {""}, .processes = {{}}};
  for (analysis::TextId id = 1; id <= 100; ++id) {
    profiles.texts.push_back(std::string(1000, 'x') + std::to_string(id));
    profiles.kinds.front().entries.push_back({.frames = {id}, .count = 2, .value = 2});
  }
  const auto parts_within = [&](analysis::PprofLimits limits) {
    const auto parts = analysis::to_pprof_parts(profiles, profiles.kinds.front(), limits);
    uint64_t count = 0;
    for (const analysis::PprofPart& part : parts) count += part.count;
    CHECK(count == 200);
    return parts.size();
  };
  CHECK(parts_within({.samples = 100, .bytes = 200'000}) == 1);
  CHECK(parts_within({.samples = 99, .bytes = 200'000}) == 2);
  CHECK(parts_within({.samples = 100, .bytes = 30'000}) == 4);
  CHECK(parts_within({.samples = 100, .bytes = 1}) == 100);
}

TEST_CASE("a profile that Pyroscope answers with 429 does not block the next") {
  SinkReceiver receiver(SinkReceiver::Protocol::http);
  receiver.script("HTTP/1.1 429 No\r\nContent-Type: text/plain\r\nContent-Length: 10\r\n\r\nover burst");
  RunningSink sink({.name = "profiles", .settings = config::PyroscopeSink{receiver.url()}});
  for (const char* instance : {"a1", "b2"}) {
    Feed feed(instance);
    (*sink).write(feed.origin, feed.samples(5));
    feed.end(*sink);
  }
  CHECK(wait_until(
      [&] { return !receiver.requests().empty() && contains(receiver.requests().back().head, "b2"); }));
  CHECK(contains(sink.tally().problem, "answered 429: over burst"));
}

}  // namespace ep::test
