// info and convert, on made-up files.
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <nlohmann/json.hpp>

#include "analysis/traces/process_reader.hpp"
#include "base/text.hpp"
#include "tests/catch.hpp"
#include "tests/nettrace/streams.hpp"
#include "tests/support/daemon.hpp"
#include "tests/support/judge.hpp"
#include "tests/support/target.hpp"

namespace ep::test {
namespace {

nettrace::Origin shop_origin(const std::string& policy = "orders", const std::string& instance = "one") {
  const auto names = std::make_shared<nettrace::MethodMap>();
  names->add_existing(method_at(0x1000, "Shop.Place"), 1);
  return {.process = {1, instance, "Shop\x1b[31m", "shop", "10.0.0", policy, {}}, .names = names};
}

// Event n comes at second n, in a block of its own.
Segment segment_of(const std::vector<int64_t>& numbers, const nettrace::Origin& origin = shop_origin(),
                   const std::string& dump_reason = {}) {
  Segment segment(origin, dump_reason);
  for (const int64_t number : numbers) segment.add({numbered(number, number * second, {0x1010})});
  return segment;
}

std::string saved(const std::string& path, const Buffer& bytes) {
  REQUIRE(make_directories(parent_directory(path)));
  write_text(path, as_text(bytes));
  return path;
}

std::vector<int64_t> numbers_in_lines(const std::string& text) {
  std::vector<int64_t> numbers;
  for (const std::string& line : lines_of(text)) {
    const auto event = nlohmann::json::parse(line);
    if (event["event"] != "Numbered") continue;
    CHECK(event["stack"][0] == "Shop.Place");
    numbers.push_back(event["fields"]["Number"]);
  }
  return numbers;
}

std::vector<int64_t> converted_numbers(Arguments arguments) {
  arguments.insert(arguments.begin(), {eventpiped_path(), "convert", "--to", "jsonl"});
  return numbers_in_lines(run_ok(arguments));
}

nlohmann::json info_of(Arguments arguments) {
  arguments.insert(arguments.begin(), {"info", "--json"});
  return nlohmann::json::parse(eventpiped(arguments).output);
}

using Numbers = std::vector<int64_t>;

struct Terminal {
  FileDescriptor master{posix_openpt(O_RDWR | O_NOCTTY | O_NONBLOCK)};
  FileDescriptor slave;

  Terminal() {
    REQUIRE(unlockpt(master.get()) == 0);
    slave = std::move(*open_file(ptsname(master.get()), O_RDWR | O_NOCTTY));
  }

  bool shows(std::string_view text) const {
    std::string shown;
    return wait_until([&] {
      std::array<uint8_t, 4096> bytes{};
      if (const auto count = read_some(master.get(), bytes)) shown += as_text(Bytes(bytes).first(*count));
      return contains(shown, text);
    });
  }
};

}  // namespace

TEST_CASE("a folder's files are merged by process and time") {
  const TempDir folder;
  saved(folder / "z/deep/a.nettrace", segment_of({1, 3}).finish());
  saved(folder / "b.nettrace", segment_of({5, 7}).finish());
  saved(folder / "c.nettrace", segment_of({2, 4, 6}, shop_origin("other policy")).finish());
  saved(folder / "a.nettrace", segment_of({2}, shop_origin("orders", "two")).finish());
  saved(folder / "notes.txt", {1, 2, 3});
  REQUIRE(symlink(folder.path().c_str(), (folder / "circle").c_str()) == 0);

  CHECK(converted_numbers({folder.path(), folder / "b.nettrace"}) == Numbers{1, 2, 3, 4, 5, 6, 7, 2});
  const auto info = info_of({folder.path()});
  CHECK(info["processes"].size() == 2);
  CHECK(info["truncated"] == false);
  CHECK(info["events"] == lines_of(eventpiped({"convert", folder.path(), "--to", "jsonl"}).output).size());
  const std::string text = eventpiped({"info", folder.path()}).output;
  CHECK(glob_match("*Policy * orders, other policy\n* 7 * Test/Numbered\n*", text));
  CHECK(!contains(text, "\x1b"));
}

TEST_CASE("a search takes open files, but not their finished twins' events twice") {
  const TempDir folder;
  saved(folder / "a.nettrace", segment_of({1, 3}).finish());
  saved(folder / "a.nettrace.partial", segment_of({1, 3}).bytes);
  saved(folder / "a.nettrace.zst.partial", {1, 2, 3});
  const std::string partial = saved(folder / "b.nettrace.partial", segment_of({9}).bytes);
  saved(folder / "c.nettrace.partial", {'N', 'e', 't'});

  CHECK(converted_numbers({folder.path()}) == Numbers{1, 3, 9});
  CHECK(converted_numbers({partial}) == Numbers{9});
}

TEST_CASE("what a dump repeats of another file comes once") {
  const TempDir folder;
  saved(folder / "a.nettrace", segment_of({3, 4}).finish());
  saved(folder / "dumps/a.nettrace", segment_of({2, 3, 4, 5}, shop_origin(), "why").finish());
  saved(folder / "dumps/b.nettrace", segment_of({4, 5, 6}, shop_origin(), "why").finish());
  CHECK(converted_numbers({folder.path()}) == Numbers{2, 3, 4, 5, 6});
}

TEST_CASE("--since and --until choose events and losses") {
  const TempDir folder;
  saved(folder / "a.nettrace", segment_of({1, 2, 3}).finish());
  saved(folder / "b.nettrace",
        segment_of({4, 5})
            .add({numbered(6, 6 * second, {0x1010})}, {{nettrace::GapReason::queue_full, 9}})
            .finish());
  CHECK(converted_numbers({folder.path(), "--since", "+2s", "--until", "-1s"}) == Numbers{3, 4, 5});
  CHECK(converted_numbers({folder.path(), "--until", "2024-01-01T01:00:02+01:00"}) == Numbers{1, 2});
  CHECK(info_of({folder.path()})["lost"] == 9);
  const auto info = info_of({folder.path(), "--since", "+1s", "--until", "+1500ms"});
  CHECK((info["events"] == 1 && info["start"] == "2024-01-01T00:00:02.000000000Z"));
  CHECK(info_of({folder.path(), "--until", "-1s"})["lost"] == 0);
  CHECK(info_of({folder.path(), "--since", "+1h"})["events"] == 0);
  CHECK(eventpiped({"info", folder.path(), "--since", "yesterday"}).status == 2);
}

TEST_CASE("zstd is known by its content, and read as far as it goes") {
  if (!require_tool("zstd")) return;
  const TempDir folder;
  const Buffer whole = segment_of({1, 2}).finish();
  const auto compressed = [&](Bytes part) {
    return buffer_of(run_ok({"zstd", "-c", saved(folder / "plain", {part.begin(), part.end()})}));
  };
  const size_t half = segment_of({1}).bytes.size();
  Buffer frames = packed(compressed(Bytes(whole).first(half)), compressed(Bytes(whole).subspan(half)));
  CHECK(converted_numbers({saved(folder / "odd.name", frames)}) == Numbers{1, 2});
  frames.back() ^= 1;  // in the checksum
  CHECK(glob_match("*offset*zstd*", eventpiped({"info", saved(folder / "bad", frames)}).errors));
  frames.resize(frames.size() - 20);
  CHECK(converted_numbers({saved(folder / "cut.nettrace.zst", frames)}) == Numbers{1});
  CHECK(info_of({folder.path()})["truncated"] == true);
}

TEST_CASE("damaged and foreign files are named, and the rest is read") {
  const TempDir folder;
  Buffer bytes = segment_of({1, 2}).finish();
  const size_t offset = segment_of({1}).bytes.size();
  bytes[offset] = 0x77;
  saved(folder / "a.nettrace", bytes);
  saved(folder / "b.nettrace", Buffer(100, 'x'));
  saved(folder / "c.nettrace", segment_of({3}).finish());
  const Outcome outcome = eventpiped({"convert", folder.path(), "--to", "jsonl", "-o", folder / "out"});
  CHECK(outcome.status == 1);
  CHECK(numbers_in_lines(read_text(folder / "out")) == Numbers{1, 3});
  CHECK(contains(outcome.errors, fmt::format("a.nettrace: damaged at offset {}:", offset)));
  CHECK(contains(outcome.errors, "b.nettrace: not a nettrace file"));
  CHECK(info_of({folder.path()})["errors"].size() == 2);

  CHECK(contains(eventpiped({"info", saved(folder / "empty", {})}).errors, "empty"));
  CHECK(contains(eventpiped({"info", folder / "missing"}).errors, "No such file"));
  CHECK(contains(eventpiped({"info", folder.shared_folder("bare")}).errors, "no .nettrace"));
}

TEST_CASE("repaired, joined and trimmed files open in TraceEvent with their names") {
  if (!require_runtime()) return;
  const TempDir folder;
  const std::string first = saved(folder / "in/a.nettrace", segment_of({1, 2})
                                                                .add({numbered(3, 3 * second, {0x1010})},
                                                                     {{nettrace::GapReason::queue_full, 5}})
                                                                .finish());
  Buffer cut = segment_of({4, 5, 6}).bytes;
  cut.resize(cut.size() - 3);
  saved(folder / "in/b.nettrace", cut);
  const auto make = [&](const std::string& name, Arguments arguments) {
    arguments.insert(arguments.begin(),
                     {eventpiped_path(), "convert", "--to", "nettrace", "-o", folder / name});
    run_ok(arguments);
    return folder / name;
  };
  const Arguments made{make("repaired", {folder / "in/b.nettrace"}), make("joined", {folder / "in"}),
                       make("trimmed", {folder / "in", "--since", "+1s", "--until", "+3s"})};
  CHECK(read_text(make("copied", {first})) == read_text(first));
  CHECK(converted_numbers({made[0]}) == Numbers{4, 5});
  CHECK(converted_numbers({made[1]}) == Numbers{1, 2, 3, 4, 5});
  CHECK(converted_numbers({made[2]}) == Numbers{2, 3, 4});
  CHECK(info_of({made[1]})["truncated"] == true);
  CHECK(info_of({made[2]})["truncated"] == false);

  const auto verdicts = judge_all(made);
  for (const Verdict& verdict : verdicts) {
    CHECK(verdict.methods == std::set<std::string>{"Shop.Place"});
    CHECK(verdict.named_frames == verdict.count("Test"));
  }
  CHECK(verdicts[0].lost == 0);
  CHECK(verdicts[1].lost == 5);

  saved(folder / "in/c.nettrace", segment_of({1}, shop_origin("orders", "two")).finish());
  CHECK(contains(eventpiped({"convert", folder / "in", "--to", "nettrace"}).errors, "one process"));
}

TEST_CASE("weighted samples are ordinary ones to TraceEvent, and open in speedscope's format") {
  if (!require_runtime()) return;
  const TempDir folder;
  const std::vector<uint64_t> stack{0x1010};
  const auto sample =
      encode(nettrace::Sample{true, nettrace::Sample::Measure::cpu, 20 * millisecond, "a", "root"});
  const std::string path =
      saved(folder / "a.nettrace",
            Segment(shop_origin()).add({kept(sample.at(second, 7, stack))}, {}, {{7, "worker"}}).finish());
  CHECK(judge(path).count_with_stacks(nettrace::sampler_provider) == 1);
  CHECK(eventpiped({"convert", path, "--to", "folded", "--by", "thread"}).output == "worker;Shop.Place 20\n");

  const auto file =
      nlohmann::json::parse(eventpiped({"convert", path, "--to", "speedscope", "--by", "activity"}).output);
  const auto& profile = file["profiles"][0];
  CHECK(file["shared"]["frames"][profile["samples"][0][0].get<size_t>()]["name"] == "root");
  CHECK((profile["weights"][0] == 20 * millisecond && profile["endValue"] == 20 * millisecond));
}

TEST_CASE("another tool's trace keeps its sampling interval and its losses when it is trimmed") {
  const TempDir folder;
  RawStream stream({.sampling_interval = 10 * millisecond});
  stream.define(1, packed(nettrace::sampler_provider, 0, "", uint64_t{0}, 0, 4, 0));
  stream.block("StackBlock", packed(1, 1, 8, uint64_t{0xA}));
  stream.events({{.stack = 1, .payload = packed(2)},
                 {.sequence = 5, .ticks = 2 * second, .stack = 1, .payload = packed(2)}});
  const std::string input = saved(folder / "a.nettrace", stream.end());
  CHECK(eventpiped({"convert", input, "--to", "folded"}).output == "0xa 20\n");
  run_ok({eventpiped_path(), "convert", input, "--to", "nettrace", "--since", "+1s", "-o", folder / "b"});
  CHECK(eventpiped({"convert", folder / "b", "--to", "folded"}).output == "0xa 10\n");
  CHECK(info_of({folder / "b"})["lost"] == 3);
}

TEST_CASE("convert leaves its inputs alone, and no part of an output") {
  const TempDir folder;
  std::vector<int64_t> many(100);
  std::iota(many.begin(), many.end(), 1);
  const Buffer bytes = segment_of(many).finish();
  const std::string input = saved(folder / "a.nettrace", bytes);
  REQUIRE(link(input.c_str(), (folder / "alias").c_str()) == 0);
  for (const std::string& output : {input, folder / "alias"})
    CHECK(eventpiped({"convert", folder.path(), "--to", "jsonl", "-o", output}).status == 2);
  CHECK(read_text(input) == as_text(bytes));

  write_text(folder / "old", "old");
  const Outcome no_samples = eventpiped({"convert", input, "--to", "pprof", "-o", folder / "old"});
  CHECK((no_samples.status == 1 && contains(no_samples.errors, "cpu: true")));
  const Outcome too_big = run({"prlimit", "--fsize=1000", eventpiped_path(), "convert", input, "--to",
                               "jsonl", "-o", folder / "old"});
  CHECK((too_big.status == 1 && contains(too_big.errors, "cannot write")));
  CHECK(read_text(folder / "old") == "old");
  CHECK(find_files(folder.path()).size() == 3);
  CHECK(eventpiped({"convert", input, "--to", "jsonl", "--by", "thread"}).status == 2);

  const auto log = open_file(folder / "old", O_WRONLY | O_APPEND);
  CHECK(eventpiped({"convert", input, "--to", "jsonl", "-o", "/dev/stdout"}, {.output_fd = log->get()})
            .status == 0);
  CHECK(read_text(folder / "old").starts_with("old{"));
}

TEST_CASE("a file that retention deletes after it was found costs only its own events") {
  const TempDir folder;
  const std::string oldest = saved(folder / "a.nettrace", segment_of({1, 2}).finish());
  saved(folder / "b.nettrace", segment_of({3}).finish());
  const auto traces = analysis::find_traces({folder.path()});
  REQUIRE(unlink(oldest.c_str()) == 0);
  analysis::ProcessReader reader(traces->processes.at(0));
  int numbered_events = 0;
  while (const nettrace::Event* event = reader.next())
    numbered_events += event->type->name == "Numbered" ? 1 : 0;
  CHECK(numbered_events == 1);
  CHECK(reader.errors().empty());
}

TEST_CASE("convert minds terminals and closed pipes") {
  const TempDir folder;
  const std::string input = saved(folder / "a.nettrace", segment_of({1}).finish());
  const Terminal terminal;
  const Outcome binary =
      eventpiped({"convert", input, "--to", "nettrace"}, {.output_fd = terminal.slave.get()});
  CHECK((binary.status == 2 && contains(binary.errors, "terminal")));
  CHECK(eventpiped({"convert", input, "--to", "jsonl"}, {.error_fd = terminal.slave.get()}).status == 0);
  CHECK(terminal.shows("100%"));

  std::array<int, 2> ends{};
  REQUIRE(pipe(ends.data()) == 0);
  close(ends[0]);
  const FileDescriptor write_end(ends[1]);
  const Outcome closed = eventpiped({"convert", input, "--to", "jsonl"}, {.output_fd = write_end.get()});
  CHECK((closed.status == 0 && closed.errors.empty()));
}

TEST_CASE("--since does not open the files that ended long before it") {
  const TempDir folder;
  const std::string recent =
      saved(folder / "orders-20260301T120000Z-2.nettrace", segment_of({1, 2, 3}).finish());
  const std::string old =
      saved(folder / "orders-19700101T000001Z-1.nettrace", buffer_of("this would be an error"));
  saved(folder / "orders-20260301T120000Z-3.nettrace", segment_of({4}).finish());
  const auto set_time = [](const std::string& path, time_t seconds) {
    const std::array<timespec, 2> times{{{seconds, 0}, {seconds, 0}}};
    REQUIRE(utimensat(AT_FDCWD, path.c_str(), times.data(), 0) == 0);
  };
  set_time(old, 100);
  set_time(recent, 0);  // it is before the time in the name, so it says nothing
  CHECK(converted_numbers({folder.path(), "--since", "-1500ms"}) == std::vector<int64_t>{3, 4});
  CHECK(eventpiped({"info", folder.path()}).status == 1);
}

TEST_CASE("convert keeps the events that its filters choose") {
  const TempDir folder;
  const std::string path = saved(folder / "a.nettrace", segment_of({1, 2, 12, 21}).finish());
  CHECK(converted_numbers({path, "--where", "Number=*2"}) == std::vector<int64_t>{2, 12});
  CHECK(converted_numbers({path, "--where", "Number=*2", "--where", "Number=1*", "--event", "numb*"}) ==
        std::vector<int64_t>{12});
  run_ok({eventpiped_path(), "convert", path, "--to", "nettrace", "--where", "Number=2*", "-o",
          folder / "b.nettrace"});
  CHECK(converted_numbers({folder / "b.nettrace"}) == std::vector<int64_t>{2, 21});
  CHECK(contains(eventpiped({"convert", path, "--to", "jsonl", "--provider", "Other"}).errors,
                 "no event matches"));
}

TEST_CASE("files past the limit on memory are put aside, and come back whole") {
  const TempDir folder;
  for (int64_t number = 1; number <= 3; ++number)
    saved(folder / fmt::format("{}.nettrace", number), segment_of({number}).finish());
  const auto traces = analysis::find_traces({folder.path()}, {.max_held_files = 1});
  REQUIRE(traces);
  CHECK(traces->processes.at(0).files.size() == 1);
  CHECK(analysis::unshelved(traces->processes.at(0)).files.size() == 3);
}

}  // namespace ep::test
