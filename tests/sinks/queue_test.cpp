#include <fcntl.h>
#include <unistd.h>

#include "base/file.hpp"
#include "sinks/outputs.hpp"
#include "tests/catch.hpp"
#include "tests/sinks/helpers.hpp"
#include "tests/support/judge.hpp"

namespace ep::test {
namespace {

// A stdout sink whose pipe nobody reads until the test does.
struct PipedSink {
  PipedSink() {
    std::array<int, 2> ends{};
    REQUIRE(pipe2(ends.data(), O_CLOEXEC) == 0);
    reader = FileDescriptor(ends[0]);
    writer = FileDescriptor(ends[1]);
    const auto ledger = std::make_shared<sinks::Ledger>("console");
    sink = std::make_unique<RunningSink>(std::make_unique<sinks::Sink>(
        ledger, sinks::make_stdout_output(writer.get(), *ledger), 16 * mebibyte));
  }

  FileDescriptor reader;
  FileDescriptor writer;
  std::unique_ptr<RunningSink> sink;
};

}  // namespace

TEST_CASE("a full queue drops the newest events, and the file says how many") {
  const TempDir folder;
  RunningSink sink({"disk", 64 * kibibyte, config::FileSink{.directory = folder.path()}});
  const auto stuck = std::make_shared<std::atomic<bool>>(true);
  (*sink).run([stuck](sinks::Output& /*output*/) { (void)wait_until([&] { return !*stuck; }); });
  Feed feed;
  for (int batch = 0; batch < 100; ++batch) {
    feed.write(*sink, 20, 100);
    CHECK((*sink).queued_bytes() <= 64 * kibibyte);
  }
  *stuck = false;
  StreamContent content = read_trace(feed.end(*sink).at(0));
  const sinks::Tally tally = sink.close();
  CHECK(tally.dropped() > 0);
  CHECK(tally.delivered + tally.dropped() == 2000);
  CHECK(numbers_in(content.numbers) == "0-" + std::to_string(tally.delivered - 1));
  CHECK(content.gaps[nettrace::GapReason::queue_full] == tally.dropped());
}

TEST_CASE("a blocked standard output holds whole lines, and does not hold shutdown") {
  PipedSink piped;
  Feed feed;
  for (int batch = 0; batch < 20; ++batch) feed.write(**piped.sink, 100);
  REQUIRE(wait_until([&] { return piped.sink->tally().delivered > 0; }));
  const sinks::Tally tally = piped.sink->close(200 * millisecond);
  CHECK(tally.dropped() > 0);
  CHECK(tally.delivered + tally.dropped() == 2000);

  Buffer bytes(4 * mebibyte);
  const std::string_view text = as_text(Bytes(bytes).first(*read_some(piped.reader.get(), bytes)));
  CHECK(text.ends_with("}\n"));
  CHECK(lines_of(text).size() == tally.delivered);
}

TEST_CASE("a closed standard output is a counted loss, not a signal") {
  PipedSink piped;
  piped.reader = FileDescriptor();
  Feed().write(**piped.sink, 10);
  const sinks::Tally tally = piped.sink->close();
  CHECK(tally.dropped() == 10);
  CHECK(contains(tally.problem, "standard output"));
}

}  // namespace ep::test
