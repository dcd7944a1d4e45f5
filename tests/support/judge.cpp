#include "tests/support/judge.hpp"

#include <algorithm>
#include <nlohmann/json.hpp>
#include <stdexcept>

#include "base/text.hpp"
#include "tests/support/subprocess.hpp"

namespace ep::test {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Verdict::Type, provider, id, name, count, with_stacks)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Verdict::Range, first, last)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Verdict::Collection, number, generation, reason, type, pause_ms,
                                   suspend_ms)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Verdict::Compilation, method, tier, ms)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Verdict::Event, provider, id, name, thread, time, fields, stack)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Verdict, path, error, pid, events, lost, start, end, types, with_stacks,
                                   named_frames, unnamed_frames, methods, rundown_events, rundown_methods,
                                   numbers, duplicates, collections, compilations, listed)

namespace {

int64_t sum_over_types(const Verdict& verdict, std::string_view provider, int id,
                       int64_t Verdict::Type::* figure) {
  int64_t sum = 0;
  for (const auto& type : verdict.types) {
    if (type.provider == provider && (id < 0 || type.id == id)) sum += type.*figure;
  }
  return sum;
}

void merge_ranges(Verdict& verdict) {
  std::ranges::sort(verdict.numbers, {}, &Verdict::Range::first);
  std::vector<Verdict::Range> merged;
  for (const auto& range : verdict.numbers) {
    if (merged.empty() || range.first > merged.back().last + 1) {
      merged.push_back(range);
      continue;
    }
    verdict.duplicates += std::min(range.last, merged.back().last) - range.first + 1;
    merged.back().last = std::max(merged.back().last, range.last);
  }
  verdict.numbers = std::move(merged);
}

template <typename T>
void append_all(std::vector<T>& to, const std::vector<T>& from) {
  to.insert(to.end(), from.begin(), from.end());
}

}  // namespace

int64_t Verdict::count(std::string_view provider, int id) const {
  return sum_over_types(*this, provider, id, &Type::count);
}

int64_t Verdict::count_with_stacks(std::string_view provider, int id) const {
  return sum_over_types(*this, provider, id, &Type::with_stacks);
}

std::vector<std::string> judge_command_line() {
  return {tool_path("sdk/dotnet"), tool_path("judge/release/Judge.dll")};
}

std::vector<Verdict> judge_all(const std::vector<std::string>& paths, const JudgeOptions& options) {
  const TempDir scratch;
  Arguments line = judge_command_line();
  if (options.list_events) line.emplace_back("--events");
  for (const auto& path : paths) {
    line.push_back(path.ends_with(".zst") ? scratch / fmt::format("{}.nettrace", line.size()) : path);
    if (line.back() != path) run_ok({"zstd", "-q", "-d", path, "-o", line.back()});
  }
  // Runs are short, and profile-guided compilation only slows them.
  const Environment environment{
      {"TMPDIR", scratch.path()}, {"DOTNET_EnableDiagnostics", "0"}, {"DOTNET_TieredPGO", "0"}};

  std::vector<Verdict> verdicts;
  for (const auto& text : lines_of(run_ok(line, {.environment = environment}))) {
    auto verdict = nlohmann::json::parse(text).get<Verdict>();
    verdict.path = paths.at(verdicts.size());
    if (!verdict.error.empty() && !options.allow_errors) {
      throw std::runtime_error(fmt::format("TraceEvent cannot read {}: {}", verdict.path, verdict.error));
    }
    verdicts.push_back(std::move(verdict));
  }
  return verdicts;
}

Verdict judge(const std::string& path, const JudgeOptions& options) {
  return judge_all({path}, options).at(0);
}

Verdict combined(const std::vector<Verdict>& verdicts) {
  Verdict all;
  for (const auto& one : verdicts) {
    for (const auto figure : {&Verdict::events, &Verdict::lost, &Verdict::with_stacks, &Verdict::named_frames,
                              &Verdict::unnamed_frames, &Verdict::rundown_events, &Verdict::rundown_methods,
                              &Verdict::duplicates}) {
      all.*figure += one.*figure;
    }
    all.error += one.error;
    all.pid = one.pid;
    all.start = all.start == 0 ? one.start : std::min(all.start, one.start);
    all.end = std::max(all.end, one.end);
    all.methods.insert(one.methods.begin(), one.methods.end());
    append_all(all.types, one.types);
    append_all(all.numbers, one.numbers);
    append_all(all.collections, one.collections);
    append_all(all.compilations, one.compilations);
    append_all(all.listed, one.listed);
  }
  merge_ranges(all);
  return all;
}

std::string numbers_in(const Verdict& verdict) {
  std::vector<std::string> parts;
  parts.reserve(verdict.numbers.size() + 1);
  for (const auto& range : verdict.numbers) parts.push_back(fmt::format("{}-{}", range.first, range.last));
  if (verdict.duplicates > 0) parts.push_back(fmt::format("+{} duplicates", verdict.duplicates));
  return join(parts, " ");
}

std::string numbers_in(const std::vector<int64_t>& numbers) {
  Verdict verdict;
  for (const int64_t number : numbers) verdict.numbers.push_back({number, number});
  merge_ranges(verdict);
  return numbers_in(verdict);
}

int64_t count_numbers(const Verdict& verdict) {
  int64_t count = 0;
  for (const auto& range : verdict.numbers) count += range.last - range.first + 1;
  return count;
}

}  // namespace ep::test
