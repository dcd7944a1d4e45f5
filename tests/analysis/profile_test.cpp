#include "analysis/profile/profile_builder.hpp"
#include "analysis/traces/gzip.hpp"
#include "base/text.hpp"
#include "tests/catch.hpp"
#include "tests/nettrace/streams.hpp"
#include "tests/support/subprocess.hpp"

namespace ep::test {
namespace {

using analysis::ProfileKind;
using Measure = nettrace::Sample::Measure;

constexpr uint64_t main_frame = 0x1000;
constexpr uint64_t work_frame = 0x2000;
constexpr uint64_t sleep_frame = 0x3000;
constexpr uint64_t library_frame = 0x9000;

class ProfileScript {
 public:
  explicit ProfileScript(const analysis::ProfileOptions& options = {}, const std::string& runtime = "10.0.0")
      : builder(options) {
    names->add_existing(method_at(main_frame, "App.Main"), 1);
    names->add_existing(method_at(work_frame, "App.<Work>b__0"), 1);
    names->add_existing(method_at(sleep_frame, "System.Threading.Thread.Sleep"), 1);
    names->add_mapping({library_frame, 0x1000, 0, "/lib/libz.so"});
    builder.begin_process({.pid = 5, .name = "App", .runtime_version = runtime, .labels = {{"pod", "a"}}});
  }

  void sample(const nettrace::Sample& sample, const std::vector<uint64_t>& stack, uint64_t thread = 7) {
    builder.add(encode(sample).at(time_ += millisecond, thread, stack), {namer, threads_});
  }
  void cpu(int milliseconds, const std::vector<uint64_t>& stack) {
    sample({.measure = Measure::cpu, .weight = milliseconds * millisecond}, stack);
  }
  void runtime_event(uint32_t id, uint32_t version, const Buffer& payload,
                     const std::vector<uint64_t>& stack = {}) {
    const auto type =
        nettrace::make_event_type({.provider = nettrace::runtime_provider, .id = id, .version = version});
    builder.add(KeptEvent{type, time_ += millisecond, 7, payload, stack}.view(), {namer, threads_});
  }

  // As "cpu: App.Main 3 | wall: ...".
  std::string folded() {
    const analysis::Profiles profiles = builder.take();
    std::vector<std::string> parts;
    for (const analysis::Profile& profile : profiles.kinds) {
      auto lines = lines_of(to_folded(profiles, profile));
      std::ranges::sort(lines);
      parts.push_back(
          fmt::format("{}{}: {}", name_of(profile.kind), profile.estimated ? "?" : "", join(lines, ", ")));
    }
    return join(parts, " | ");
  }

  std::shared_ptr<nettrace::MethodMap> names = std::make_shared<nettrace::MethodMap>();
  nettrace::FrameNamer namer{names};
  analysis::ProfileBuilder builder;

 private:
  std::unordered_map<uint64_t, std::string> threads_{{7, "semi;colon\n"}};
  Timestamp time_ = second;
};

}  // namespace

TEST_CASE("samples add up by weight, with wall time apart") {
  ProfileScript script;
  script.cpu(20, {work_frame, main_frame});
  script.cpu(10, {work_frame + 8, main_frame});
  script.cpu(5, {library_frame, library_frame + 8, main_frame});
  script.sample({.measure = Measure::wall, .weight = 7 * millisecond}, {sleep_frame});
  CHECK(script.folded() ==
        "cpu: App.Main;App.<Work>b__0 30, App.Main;libz.so 5 | wall: System.Threading.Thread.Sleep 7");
  CHECK(script.folded().empty());
}

TEST_CASE("the runtime's own samples give an estimate without the waiting threads") {
  const auto folded_on = [](const std::string& runtime) {
    ProfileScript script({.only = ProfileKind::cpu}, runtime);
    script.sample({.managed = true}, {main_frame});
    script.sample({.managed = false}, {work_frame});
    script.sample({.managed = false}, {0x77, sleep_frame});
    script.sample({.managed = true}, {sleep_frame});
    return script.folded();
  };
  CHECK(folded_on("10.0.0") == "cpu?: App.<Work>b__0 1, App.Main 1");
  CHECK(folded_on("8.0.4") == "cpu?: App.Main 1");
}

TEST_CASE("a sample without a weight counts for the time since its thread's last one") {
  ProfileScript script({.only = ProfileKind::wall});
  // The script's events are a millisecond apart, so each thread is sampled every three.
  for (uint64_t turn = 0; turn < 30; ++turn) script.sample({}, {main_frame}, turn % 3);
  CHECK(script.folded() == "wall: App.Main 84");
}

TEST_CASE("the root activity or the thread can go at the root") {
  const auto folded_by = [](analysis::GroupBy by) {
    ProfileScript script({.by = by});
    script.sample({true, Measure::cpu, millisecond, "step", "checkout"}, {main_frame});
    script.sample({true, Measure::cpu, 2 * millisecond}, {main_frame}, 8);
    return script.folded();
  };
  CHECK(folded_by(analysis::GroupBy::activity) == "cpu: (no activity);App.Main 2, checkout;App.Main 1");
  CHECK(folded_by(analysis::GroupBy::thread) ==
        "cpu: " + printable("semi:colon\n") + ";App.Main 1, thread 8;App.Main 2");
}

TEST_CASE("allocations, lock waits and exceptions have profiles") {
  ProfileScript script;
  const uint16_t clr = 0;
  const uint64_t pointer = 0;
  script.runtime_event(10, 2, packed(100, 0, clr, uint64_t{5'000'000'000}, pointer, "Byte[]", 0),
                       {work_frame});
  script.runtime_event(303, 0, packed(0, clr, pointer, "Node", pointer, uint64_t{24}, uint64_t{0}),
                       {work_frame});
  script.runtime_event(81, 1, packed(uint8_t{0}, clr), {main_frame});
  script.runtime_event(91, 1, packed(uint8_t{0}, clr, 250e3));
  script.runtime_event(91, 1, packed(uint8_t{0}, clr, 9e3));
  script.runtime_event(80, 1, packed("Oops", "why", pointer, 0, uint16_t{0}, clr), {main_frame});
  CHECK(script.folded() ==
        "allocations: App.<Work>b__0;Byte[] 5000000000, App.<Work>b__0;Node 102412 | "
        "contention: (no stack) 9, App.Main 250 | exceptions: App.Main;Oops 1");
}

TEST_CASE("a frame gets a name that comes before the profile is taken") {
  ProfileScript script;
  script.cpu(1, {0x5000});
  script.names->add_existing(method_at(0x5000, "App.Late"), 9 * second);
  script.builder.name_late(script.namer);
  CHECK(script.folded() == "cpu: App.Late 1");
}

TEST_CASE("a full profile stops growing and keeps its total") {
  ProfileScript script({.max_bytes = 10'000});
  for (uint64_t i = 0; i < 2000; ++i) script.cpu(1, {0x100000 + i, main_frame});
  const analysis::Profiles profiles = script.builder.take();
  int64_t total = 0;
  for (const auto& entry : profiles.kinds.at(0).entries) total += entry.value;
  CHECK(total == 2000 * millisecond);
  CHECK(profiles.kinds[0].entries.size() < 100);
  CHECK(profiles.texts.size() < 100);
}

TEST_CASE("go tool pprof reads a profile of several kinds") {
  if (!require_tool("go")) return;
  ProfileScript script;
  script.sample({true, Measure::estimated_cpu, 30 * millisecond, "step", "checkout"},
                {work_frame, main_frame});
  script.cpu(10, {main_frame});
  script.runtime_event(80, 1, packed("Oops", "why"), {main_frame});
  script.builder.add_lost(3);
  const analysis::Profiles profiles = script.builder.take();
  const TempDir folder;
  write_text(folder / "p.pb.gz",
             as_text(to_pprof(profiles, profiles.kinds, analysis::ProcessLabels::include)));
  const auto pprof = [&](const std::string& view, const std::string& type) {
    return run_ok({"go", "tool", "pprof", view, "-sample_index=" + type, folder / "p.pb.gz"});
  };

  const std::string top = pprof("-top", "cpu");
  CAPTURE(top);
  CHECK(glob_match("*30ms 75.00% *App.<Work>b__0\n*10ms 25.00% *40ms *App.Main\n", top));
  CHECK(glob_match("*estimated*3 events were lost*", top));
  CHECK(glob_match("* 1   100% *Oops\n*", pprof("-top", "exceptions")));
  CHECK(glob_match("*activity:*step*pid:*5*pod:*a*root_activity:*checkout*", pprof("-tags", "cpu")));
}

TEST_CASE("gzip reads what we compress") {
  if (!require_tool("gzip")) return;
  std::mt19937 random(4);
  Buffer plain(GENERATE(0, 1, 65536, 300'000));
  for (uint8_t& byte : plain) byte = static_cast<uint8_t>(random());
  const TempDir folder;
  write_text(folder / "a.gz", as_text(analysis::gzip(plain)));
  CHECK((run_ok({"gzip", "-dc", folder / "a.gz"}) == as_text(plain)));
}

}  // namespace ep::test
