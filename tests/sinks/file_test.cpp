#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include <csignal>

#include "analysis/traces/trace_files.hpp"
#include "base/file.hpp"
#include "base/text.hpp"
#include "tests/catch.hpp"
#include "tests/sinks/helpers.hpp"
#include "tests/support/judge.hpp"
#include "tests/support/target.hpp"

namespace ep::test {
namespace {

Result<analysis::TraceFile> survey_path(const std::string& path) {
  return analysis::survey_trace({path, read_text(path).size()});
}

config::Sink disk_sink(const config::FileSink& file, const std::string& name = "disk") {
  return {.name = name, .settings = file};
}

uint64_t size_of_files(const std::vector<std::string>& paths) {
  uint64_t total = 0;
  for (const std::string& path : paths) total += read_text(path).size();
  return total;
}

// Writes fail part of the way, as on a disk that fills.
class FileSizeLimit {
 public:
  explicit FileSizeLimit(rlim_t bytes) : handler_(std::signal(SIGXFSZ, SIG_IGN)) {
    getrlimit(RLIMIT_FSIZE, &before_);
    const rlimit limit{bytes, before_.rlim_max};
    setrlimit(RLIMIT_FSIZE, &limit);
  }
  ~FileSizeLimit() {
    setrlimit(RLIMIT_FSIZE, &before_);
    (void)std::signal(SIGXFSZ, handler_);
  }

 private:
  sighandler_t handler_;
  rlimit before_{};
};

// What a killed daemon leaves of 20 events and part of a third batch.
std::string leave_cut_file(const config::FileSink& settings) {
  RunningSink sink(disk_sink(settings));
  Feed feed;
  for (int batch = 0; batch < 2; ++batch) feed.write(*sink, 10);
  feed.write(*sink, 1);
  sink.settle();
  const std::string partial = find_files(settings.directory, ".partial").at(0);
  const std::string bytes = read_text(partial);
  unlink(feed.end(*sink).at(0).c_str());
  write_text(partial, bytes.substr(0, bytes.size() - 5));
  return partial.substr(0, partial.rfind('.'));
}

}  // namespace

TEST_CASE("a file is private, partial while open, and named after its recording") {
  const TempDir folder;
  RunningSink sink(disk_sink({.directory = folder / "traces"}));
  sink.settle();
  CHECK_FALSE(exists(folder / "traces"));

  Feed feed("../i", "a/b", "../../App");
  feed.write(*sink, 10);
  sink.settle();
  CHECK(numbers_in(read_numbers(find_files(folder.path(), ".nettrace.partial"))) == "0-9");
  CHECK(find_files(folder.path(), ".nettrace").empty());

  const std::vector<std::string> files = feed.end(*sink, nettrace::Ending::process_exited);
  REQUIRE(files.size() == 1);
  CHECK(glob_match(folder / "traces/_._.._App-_._i/a_b-????????T??????Z-1.nettrace", files[0]));
  struct stat info{};
  REQUIRE(stat(files[0].c_str(), &info) == 0);
  CHECK((info.st_mode & 0777) == 0600);
  CHECK(read_trace(files[0]).ending == ending_name(nettrace::Ending::process_exited));
  CHECK(find_files(folder.path(), ".partial").empty());
  CHECK(sink.tally().delivered == 10);
  CHECK(sink.tally().bytes == size_of_files(files));
}

TEST_CASE("rotated, compressed and repaired files each open in TraceEvent, with names") {
  if (!require_runtime()) return;
  const TempDir folder;
  const config::FileSink settings{
      .directory = folder.path(), .rotate = {8 * kibibyte, hour}, .compression = config::Compression::zstd};
  const std::string leftover = leave_cut_file({.directory = folder.path()});
  RunningSink sink(disk_sink(settings));
  Feed feed("b2");
  feed.produced = 20;
  for (int batch = 0; batch < 20; ++batch) feed.write(*sink, 200);
  std::vector<std::string> files = feed.end(*sink);
  CHECK(files.size() >= 5);
  files.push_back(leftover + ".zst");
  CHECK(find_files(folder.path(), ".nettrace.zst").size() == files.size());
  CHECK(find_files(folder.path(), ".partial").empty());

  const std::vector<Verdict> verdicts = judge_all(files);
  CHECK(numbers_in(combined(verdicts)) == "0-4019");
  for (const Verdict& verdict : verdicts) {
    CHECK(verdict.lost == 0);
    CHECK(verdict.methods.contains("App.Orders.Place"));
  }
}

TEST_CASE("a quiet file closes at its age, and a crash after that is still recorded") {
  const TempDir folder;
  RunningSink sink(disk_sink({.directory = folder.path(), .rotate = {mebibyte, 100 * millisecond}}));
  Feed feed;
  feed.write(*sink, 3);
  REQUIRE(wait_until([&] { return find_files(folder.path(), ".nettrace").size() == 1; }));
  CHECK(find_files(folder.path(), ".partial").empty());
  const std::vector<std::string> files = feed.end(*sink, nettrace::Ending::process_vanished);
  REQUIRE(files.size() == 2);
  CHECK(read_trace(files[0]).ending == ending_name(nettrace::Ending::continued));
  CHECK(read_trace(files[1]).ending == ending_name(nettrace::Ending::process_vanished));
}

TEST_CASE("a quiet file says for how long it was recording") {
  const TempDir folder;
  const RunningSink sink(disk_sink({.directory = folder.path(), .rotate = {mebibyte, 4 * second}}));
  Feed().write(*sink, 3);
  REQUIRE(wait_until([&] { return find_files(folder.path(), ".nettrace").size() == 1; }));
  const auto file = survey_path(find_files(folder.path(), ".nettrace").front());
  CHECK(file->last - file->busy_span().second >= 2 * second);
}

TEST_CASE("a name that comes late reaches the open file, and one that has just been rotated") {
  const TempDir folder;
  RunningSink sink(disk_sink({.directory = folder.path(), .rotate = {kibibyte, hour}}));
  Feed feed;
  feed.address = 0x50000;
  feed.write(*sink, 200);
  feed.write(*sink, 200);
  sink.settle();
  feed.add_method(feed.address, "Late");
  REQUIRE(wait_until([&] { return find_files(folder.path(), ".nettrace").size() == 1; }));
  CHECK(contains(join(read_trace(find_files(folder.path(), ".nettrace")[0]).methods, " "), "Orders.Late"));
  CHECK(wait_until([&] { return !read_trace(find_files(folder.path(), ".partial").at(0)).methods.empty(); }));
}

TEST_CASE("retention deletes only a sink's own files, across restarts too") {
  const TempDir folder;
  const config::FileSink roomy{.directory = folder.path()};
  const auto record = [&](const std::string& name, const std::string& state, const std::string& instance) {
    RunningSink sink(disk_sink(roomy, name), state);
    Feed feed(instance);
    feed.write(*sink, 100, 100);
    return feed.end(*sink).at(0);
  };
  const std::string own = record("disk", "/state", "a1");
  const std::string own_alone = record("disk", "/state", "gone");
  const std::vector<std::string> others{record("other", "/state", "a1"),
                                        record("disk", "/other-daemon", "a1"),
                                        folder / "App-a1/numbers-20200101T000000Z-1.nettrace",
                                        folder / "App-a1/numbers-20200101T000000Z-2.nettrace.partial"};
  write_text(others[2], "a user's");
  write_text(others[3], "a user's");

  config::FileSink tight = roomy;
  SECTION("by size, with the open file counted") {
    tight.retain.size = 40 * kibibyte;
    RunningSink sink(disk_sink(tight));
    Feed feed("new");
    for (int batch = 0; batch < 30; ++batch) {
      feed.write(*sink, 20, 100);
      sink.settle();
      REQUIRE(size_of_files(find_files(folder / "App-new")) <= tight.retain.size);
    }
    const std::vector<std::string> files = feed.end(*sink);
    CHECK(files.size() == find_files(folder / "App-new").size());
    CHECK(read_numbers(files).front() > 0);
    CHECK(read_numbers(files).back() == 599);
  }
  SECTION("by age, with nothing being written") {
    tight.retain.age = 300 * millisecond;
    const RunningSink sink(disk_sink(tight));
    CHECK(wait_until([&] { return !exists(own) && !exists(own_alone); }));
  }
  CHECK_FALSE(exists(own));
  CHECK_FALSE(exists(folder / "App-gone"));
  for (const std::string& path : others) CHECK(exists(path));
  CHECK(read_text(others[3]) == "a user's");
}

TEST_CASE("many open files together stay within the limit") {
  const TempDir folder;
  RunningSink sink(disk_sink({.directory = folder.path(), .retain = {32 * kibibyte, hour}}));
  for (int process = 0; process < 10; ++process) Feed(std::to_string(process)).write(*sink, 40, 100);
  sink.settle();
  CHECK(size_of_files(find_files(folder.path())) <= 32 * kibibyte);
  CHECK(sink.close().delivered == 400);
}

TEST_CASE("the next start repairs what a killed writer left") {
  const TempDir folder;
  const config::Format format = GENERATE(config::Format::nettrace, config::Format::jsonl);
  const std::string path = leave_cut_file({.directory = folder.path(), .format = format});
  RunningSink(disk_sink({.directory = folder.path()})).settle();
  CHECK(find_files(folder.path(), ".partial").empty());
  if (format == config::Format::jsonl) {
    CHECK(lines_of(read_text(path)).size() == 20);
    CHECK(read_text(path).ends_with("}\n"));
  } else {
    const StreamContent content = read_trace(path);
    CHECK(numbers_in(content.numbers) == "0-19");
    CHECK(content.whole);
    CHECK(content.ending == ending_name(nettrace::Ending::repaired));
  }
}

TEST_CASE("during a reload the new sink leaves the old one's open file alone") {
  const TempDir folder;
  RunningSink old_sink(disk_sink({.directory = folder.path()}));
  Feed feed;
  feed.write(*old_sink, 10);
  old_sink.settle();
  RunningSink new_sink(disk_sink({.directory = folder.path()}));
  new_sink.settle();
  feed.write(*old_sink, 10);
  feed.write(*new_sink, 10);
  CHECK(numbers_in(read_numbers(feed.end(*old_sink))) == "0-19");
  CHECK(numbers_in(read_numbers(feed.end(*new_sink))) == "20-29");
}

TEST_CASE("a link in the directory is never followed") {
  const TempDir folder;
  const std::string elsewhere = folder.shared_folder("elsewhere");
  const std::string traces = folder.shared_folder("traces");
  RunningSink sink(disk_sink({.directory = traces}));
  Feed feed;
  SECTION("in place of the process's folder") {
    REQUIRE(symlink(elsewhere.c_str(), (traces + "/App-a1").c_str()) == 0);
    feed.write(*sink, 5);
    CHECK(feed.end(*sink).empty());
    CHECK(sink.tally().dropped() == 5);
    CHECK(contains(sink.tally().problem, "is a link"));
  }
  SECTION("in place of the file") {
    const nettrace::BatchPtr batch = feed.numbers(5);
    const std::string stem =
        folder.shared_folder("traces/App-a1") + "/numbers-" + compact_utc(batch->start() + batch->utc_offset);
    REQUIRE(symlink((elsewhere + "/x").c_str(), (stem + "-1.nettrace.partial").c_str()) == 0);
    REQUIRE(symlink((elsewhere + "/x").c_str(), (stem + "-2.nettrace").c_str()) == 0);
    (*sink).write(feed.origin, batch);
    CHECK(feed.end(*sink) == std::vector{stem + "-3.nettrace"});
  }
  CHECK(find_files(elsewhere).empty());
}

TEST_CASE("when writes fail the loss is counted, and the next file says so") {
  const TempDir folder;
  RunningSink sink(disk_sink({.directory = folder.path()}));
  Feed feed;
  feed.write(*sink, 10);
  sink.settle();
  {
    const FileSizeLimit limit(sink.tally().bytes + 10);
    for (int batch = 0; batch < 3; ++batch) feed.write(*sink, 100, 100);
    sink.settle();
  }
  CHECK(sink.tally().dropped() == 300);
  CHECK(contains(sink.tally().problem, "cannot write"));
  REQUIRE(wait_until([&] {
    feed.write(*sink, 1);
    sink.settle();
    return sink.tally().problem.empty();
  }));
  const std::vector<std::string> files = feed.end(*sink);
  CHECK(read_trace(files.at(files.size() - 1)).gaps[nettrace::GapReason::sink_failed] ==
        sink.tally().dropped());

  REQUIRE(wait_until([&] { return find_files(folder.path(), ".partial").empty(); }));
  const std::vector<std::string> all = find_files(folder.path(), ".nettrace");
  CHECK(read_trace(all.at(0)).ending == ending_name(nettrace::Ending::repaired));
  CHECK(read_numbers(all).size() == sink.tally().delivered);
  CHECK(sink.tally().delivered + sink.tally().dropped() == feed.produced);
}

TEST_CASE("a sink goes on when its directory is deleted under it") {
  const TempDir folder;
  RunningSink sink(disk_sink({.directory = folder.path()}));
  Feed feed;
  feed.write(*sink, 10);
  sink.settle();
  for (const std::string& path : find_files(folder.path())) unlink(path.c_str());
  REQUIRE(rmdir((folder / "App-a1").c_str()) == 0);
  CHECK(wait_until([&] {
    feed.write(*sink, 1);
    sink.settle();
    return find_files(folder.path(), ".partial").size() == 1;
  }));
  CHECK(read_numbers(feed.end(*sink)).back() + 1 == static_cast<int64_t>(feed.produced));
}

TEST_CASE("a profile is written when its file closes, and not at all without samples") {
  const TempDir folder;
  RunningSink sink(disk_sink({.directory = folder.path(), .format = config::Format::pprof}));
  Feed busy("busy");
  Feed idle("idle");
  (*sink).write(busy.origin, busy.samples(7));
  idle.write(*sink, 3);
  CHECK(idle.end(*sink).empty());
  const std::vector<std::string> files = busy.end(*sink);
  CHECK(files == find_files(folder.path(), ".pb.gz"));
  CHECK(read_text(files.at(0)).starts_with("\x1f\x8b"));
  CHECK(sink.tally().delivered == 10);
}

TEST_CASE("a single file replaces the one before only when it is whole") {
  const TempDir folder;
  const std::string path = folder / "out.nettrace";
  write_text(path, "before");
  RunningSink sink(sinks::make_single_file_sink(path));
  Feed feed;
  feed.write(*sink, 10);
  sink.settle();
  CHECK(read_text(path) == "before");
  const auto partial = survey_path(path + ".partial");
  REQUIRE(partial);
  CHECK(partial->is_open);
  CHECK(!partial->truncated);
  SECTION("after a clean end") {
    CHECK(feed.end(*sink) == std::vector{path});
  }
  SECTION("after a failed write") {
    {
      const FileSizeLimit limit(sink.tally().bytes + 10);
      feed.write(*sink, 100);
      sink.settle();
    }
    CHECK(feed.end(*sink) == std::vector{path});
    CHECK(sink.tally().dropped() == 100);
  }
  CHECK(find_files(folder.path()) == std::vector{path});
  CHECK(read_trace(path).whole);
  CHECK(numbers_in(read_trace(path).numbers) == "0-9");
}

}  // namespace ep::test
