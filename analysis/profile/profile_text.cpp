#include <algorithm>

#include "analysis/profile/profile.hpp"
#include "analysis/traces/json_text.hpp"
#include "base/text.hpp"

namespace ep::analysis {
namespace {

// Neither format has labels, so entries that differ only in those become one. Outermost frame first.
std::map<std::vector<TextId>, int64_t> values_by_stack(const Profile& profile) {
  std::map<std::vector<TextId>, int64_t> values;
  for (const ProfileEntry& entry : profile.entries) {
    int64_t& value = values[{entry.frames.rbegin(), entry.frames.rend()}];
    value = std::min(value + entry.value, never / 2);
  }
  return values;
}

int64_t folded_unit(ProfileKind kind) {
  if (kind == ProfileKind::cpu || kind == ProfileKind::wall) return millisecond;
  return kind == ProfileKind::contention ? microsecond : 1;
}

std::string_view speedscope_unit(ProfileKind kind) {
  if (kind == ProfileKind::allocations) return "bytes";
  return kind == ProfileKind::exceptions ? "none" : "nanoseconds";
}

}  // namespace

std::string to_folded(const Profiles& profiles, const Profile& profile) {
  std::vector<std::string> names;
  names.reserve(profiles.texts.size());
  for (const std::string& text : profiles.texts)
    std::ranges::replace(names.emplace_back(printable(text)), ';', ':');

  std::string out;
  const int64_t unit = folded_unit(profile.kind);
  int64_t carried = unit / 2;  // what rounding leaves goes to the next stack, so that the sums stay true
  for (const auto& [frames, value] : values_by_stack(profile)) {
    const int64_t amount = (carried + value) / unit;
    carried = (carried + value) % unit;
    if (amount == 0) continue;
    for (const TextId frame : frames) out += names[frame] + ';';
    out.back() = ' ';
    out += std::to_string(amount) + '\n';
  }
  return out;
}

std::string to_speedscope(const Profiles& profiles, const Profile& profile) {
  std::string frames;
  for (const std::string& text : profiles.texts)
    frames += fmt::format(R"({}{{"name":{}}})", frames.empty() ? "" : ",", json_string(text));

  std::string samples;
  std::string weights;
  int64_t total = 0;
  for (const auto& [stack, value] : values_by_stack(profile)) {
    samples += samples.empty() ? "[" : ",[";
    for (const TextId frame : stack) samples += std::to_string(frame) + ',';
    samples.back() = ']';
    weights += fmt::format("{}{}", weights.empty() ? "" : ",", value);
    total = std::min(total + value, never / 2);
  }

  std::string title =
      fmt::format("{}{}", name_of(profile.kind), profile.estimated || profile.scaled ? " (estimated)" : "");
  if (profiles.processes.size() == 1 && !profiles.processes.front().name.empty())
    title = fmt::format("{}: {}", profiles.processes.front().name, title);
  return fmt::format(
      R"({{"$schema":"https://www.speedscope.app/file-format-schema.json","exporter":"eventpiped",)"
      R"("name":{0},"shared":{{"frames":[{1}]}},"profiles":[{{"type":"sampled","name":{0},)"
      R"("unit":"{2}","startValue":0,"endValue":{3},"samples":[{4}],"weights":[{5}]}}]}})"
      "\n",
      json_string(title), frames, speedscope_unit(profile.kind), total, samples, weights);
}

}  // namespace ep::analysis
