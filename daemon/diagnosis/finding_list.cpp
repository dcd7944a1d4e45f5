#include "daemon/diagnosis/finding_list.hpp"

#include <algorithm>
#include <set>

namespace ep::daemon {
namespace {

// A finding that was last seen longer ago than this is over.
constexpr Nanos longest_pause = 20 * second;

// A report ends at the present, where a cache that is about to be full still looks like a leak.
bool may_level_off(const LiveFinding& finding) {
  return finding.kind == "memory_growth" && finding.until - finding.since < 15 * second;
}

// The latest report may lack what an earlier one had, as the evidence leaves the time that it covers.
bool continue_episode(const LiveFinding& known, LiveFinding& latest) {
  bool is_news = known.culprit.empty() && !latest.culprit.empty();
  for (const std::string& kind : latest.consequences)
    is_news = is_news || std::ranges::count(known.consequences, kind) == 0;
  for (const std::string& kind : known.consequences) {
    if (std::ranges::count(latest.consequences, kind) == 0) latest.consequences.push_back(kind);
  }
  if (latest.culprit.empty() && !known.culprit.empty()) {
    latest.culprit = known.culprit;
    latest.text = known.text;
  }
  latest.since = std::min(latest.since, known.since);
  return is_news;
}

}  // namespace

LiveFindings FindingList::update(const LiveFindings& reported, UtcTime now) {
  end();
  std::erase_if(findings_, [&](const LiveFinding& finding) { return now - finding.until > kept_for; });
  LiveFindings news;
  std::set<std::string> seen;
  for (LiveFinding latest : reported) {
    if (may_level_off(latest) || !seen.insert(latest.kind).second) continue;
    latest.is_ongoing = now - latest.until <= longest_pause;
    const auto known = std::ranges::find(findings_, latest.kind, &LiveFinding::kind);
    if (known == findings_.end()) {
      news.push_back(findings_.emplace_back(std::move(latest)));
      continue;
    }
    if (latest.until < known->since) continue;  // an earlier episode, which a longer report has reached
    const bool is_new_episode = latest.since - known->until > longest_pause;
    if (is_new_episode || continue_episode(*known, latest)) news.push_back(latest);
    *known = std::move(latest);
  }
  return news;
}

void FindingList::end() {
  for (LiveFinding& finding : findings_) finding.is_ongoing = false;
}

UtcTime FindingList::ongoing_since() const {
  UtcTime since = never;
  for (const LiveFinding& finding : findings_) {
    if (finding.is_ongoing) since = std::min(since, finding.since);
  }
  return since;
}

}  // namespace ep::daemon
