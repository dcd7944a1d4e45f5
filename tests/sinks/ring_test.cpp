#include "sinks/ring.hpp"

#include <unistd.h>

#include "tests/catch.hpp"
#include "tests/sinks/helpers.hpp"
#include "tests/support/judge.hpp"
#include "tests/support/target.hpp"

namespace ep::test {
namespace {

config::Sink ring_sink(const config::RingSink& ring) {
  return {.name = "blackbox", .settings = ring};
}

sinks::DumpResult dump_now(const RunningSink& sink, const std::string& instance = "") {
  const auto result = std::make_shared<sinks::DumpResult>();
  dump_ring(*sink, {"by the test", instance},
            [result](sinks::DumpResult done) { *result = std::move(done); });
  sink.settle();
  return *result;
}

}  // namespace

TEST_CASE("a ring writes nothing until asked, and then an ordinary trace that says why") {
  if (!require_runtime()) return;
  const TempDir folder;
  const RunningSink sink(ring_sink({.directory = folder / "dumps"}));
  Feed feed;
  Feed other("b2");
  feed.write(*sink, 50);
  other.write(*sink, 5);
  sink.settle();
  CHECK_FALSE(exists(folder / "dumps"));

  feed.write(*sink, 50);
  const sinks::DumpResult first = dump_now(sink, "a1");
  CHECK(first.errors.empty());
  REQUIRE(first.files.size() == 1);
  const Verdict verdict = judge(first.files[0]);
  CHECK(numbers_in(verdict) == "0-99");
  CHECK(verdict.lost == 0);
  CHECK(verdict.methods.contains("App.Orders.Place"));
  CHECK(read_trace(first.files[0]).dump_reason == "by the test");
  CHECK(read_trace(first.files[0]).ending == ending_name(nettrace::Ending::continued));

  CHECK(read_numbers(dump_now(sink).files).size() == 105);
  CHECK(find_files(folder.path(), ".nettrace").size() == 3);
}

TEST_CASE("a flood stays within the ring's size, and leaves a quiet recording its history") {
  const TempDir folder;
  const RunningSink sink(ring_sink({.keep = {256 * kibibyte, hour}, .directory = folder.path()}));
  Feed quiet("quiet");
  Feed flood("flood");
  quiet.write(*sink, 10);
  for (int batch = 0; batch < 200; ++batch) flood.write(*sink, 50, 100);
  sink.settle();
  const std::vector<sinks::RingSpan> spans = ring_spans(*sink);
  REQUIRE(spans.size() == 2);
  CHECK(spans[0].bytes + spans[1].bytes <= 256 * kibibyte);
  CHECK(spans[1].bytes > 128 * kibibyte);
  CHECK(spans[1].seconds > 0);
  CHECK(numbers_in(read_numbers(dump_now(sink, "quiet").files)) == "0-9");
  CHECK(numbers_in(read_numbers(dump_now(sink, "flood").files)) ==
        std::to_string(10000 - spans[1].events) + "-9999");
}

TEST_CASE("a ring forgets by age while its process lives, and then waits for one dump") {
  const TempDir folder;
  const RunningSink sink(ring_sink({.keep = {mebibyte, 2 * second}, .directory = folder.path()}));
  Feed living("living");
  Feed dead("dead");
  dead.age = 3 * second;
  dead.write(*sink, 10);
  dead.age = 0;
  dead.write(*sink, 10);
  dead.end(*sink, nettrace::Ending::process_vanished);
  living.write(*sink, 10);
  sink.settle();
  REQUIRE(wait_until([&] { return ring_spans(*sink).at(1).events == 0; }));

  const std::vector<std::string> files = dump_now(sink).files;
  REQUIRE(files.size() == 1);
  CHECK(numbers_in(read_numbers(files)) == "10-19");
  CHECK(read_trace(files[0]).ending == ending_name(nettrace::Ending::process_vanished));
  CHECK(dump_now(sink).files.empty());
}

TEST_CASE("few rings of ended processes are kept, and a crash outlasts clean exits") {
  const TempDir folder;
  const RunningSink sink(ring_sink({.directory = folder.path()}));
  for (int process = 0; process < 50; ++process) {
    Feed feed(std::to_string(process));
    feed.write(*sink, 1);
    feed.end(*sink, process == 0 ? nettrace::Ending::process_vanished : nettrace::Ending::process_exited);
  }
  const std::vector<sinks::RingSpan> spans = ring_spans(*sink);
  REQUIRE(spans.size() == 8);
  CHECK(spans.front().instance == "0");
  CHECK(spans.back().instance == "49");
}

TEST_CASE("dumps obey retention") {
  const TempDir folder;
  const RunningSink sink(ring_sink({.directory = folder.path(), .retain = {50 * kibibyte, hour}}));
  Feed feed;
  feed.write(*sink, 90, 100);
  for (int round = 0; round < 10; ++round) CHECK(dump_now(sink).files.size() == 1);
  CHECK(find_files(folder.path(), ".nettrace").size() == 2);

  feed.write(*sink, 200, 100);
  feed.end(*sink, nettrace::Ending::process_vanished);
  const sinks::DumpResult too_large = dump_now(sink);
  CHECK(too_large.files.empty());
  CHECK(contains(too_large.errors.at(0), "retain.size"));
  CHECK(find_files(folder.path(), ".nettrace").size() == 2);
  CHECK(ring_spans(*sink).size() == 1);
}

TEST_CASE("a dump that fails says why, and keeps a dead process's ring for the next") {
  const TempDir folder;
  write_text(folder / "dumps", "in the way");
  RunningSink sink(ring_sink({.directory = folder / "dumps"}));
  Feed feed;
  feed.write(*sink, 10);
  feed.end(*sink, nettrace::Ending::process_vanished);
  CHECK(contains(dump_now(sink).errors.at(0), folder / "dumps"));
  unlink((folder / "dumps").c_str());
  CHECK(numbers_in(read_numbers(dump_now(sink).files)) == "0-9");

  sink.close();
  std::vector<std::string> errors;
  dump_ring(*sink, {}, [&](const sinks::DumpResult& result) { errors = result.errors; });
  CHECK(errors.size() == 1);
}

}  // namespace ep::test
