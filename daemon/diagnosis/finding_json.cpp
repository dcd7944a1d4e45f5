#include "daemon/diagnosis/finding_json.hpp"

#include <nlohmann/json.hpp>

#include "analysis/metrics/app_text.hpp"
#include "analysis/traces/time_range.hpp"

namespace ep::daemon {
namespace {

using Json = nlohmann::ordered_json;

UtcTime time_in(const Json& text) {
  const auto parsed = analysis::parse_time_selection(text.get<std::string>(), "");
  return parsed ? parsed->since.offset : 0;
}

LiveFinding read_finding(const Json& json) {
  // The advice can quote an exception's message, and leaves the machine in notifications.
  LiveFinding finding{.kind = json.at("kind"),
                      .text = json.at("text"),
                      .culprit = json.at("culprit"),
                      .is_certain = json.at("confidence") == "certain",
                      .since = time_in(json.at("since")),
                      .until = time_in(json.at("until")),
                      .advice = metrics::without_secrets(json.at("advice").get<std::string>()),
                      .next = json.at("next")};
  finding.text = metrics::without_secrets(finding.text);
  for (const Json& effect : json.at("consequences")) finding.consequences.push_back(effect.at("kind"));
  return finding;
}

}  // namespace

Result<LiveFindings> parse_findings(std::string_view report) {
  try {
    const Json document = Json::parse(report);
    LiveFindings findings;
    for (const Json& process : document.at("processes")) {
      for (const Json& finding : process.at("findings")) findings.push_back(read_finding(finding));
    }
    return findings;
  } catch (const Json::exception& exception) {
    return fail("its output is not a report: {}", exception.what());
  }
}

nlohmann::ordered_json to_json_object(const LiveFinding& finding) {
  return {{"kind", finding.kind},
          {"text", finding.text},
          {"culprit", finding.culprit},
          {"confidence", finding.is_certain ? "certain" : "likely"},
          {"since", rfc3339(finding.since)},
          {"until", rfc3339(finding.until)},
          {"ongoing", finding.is_ongoing},
          {"advice", finding.advice},
          {"next", finding.next},
          {"consequence_kinds", finding.consequences},
          {"evidence", finding.evidence}};
}

}  // namespace ep::daemon
