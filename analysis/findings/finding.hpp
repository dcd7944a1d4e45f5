#pragma once

#include "analysis/aggregates/model.hpp"

namespace ep::report {

// Of the whole sentence: the symptom and, where it names one, the culprit.
enum class Confidence : uint8_t { certain, likely };

// A finding that another one explains.
struct Consequence {
  std::string_view kind;
  std::string text;
  std::string detail;  // the effect's `detail_as_effect`
};

struct Finding {
  std::string_view kind;
  std::string text;  // one sentence, with the symptom, its size and the culprit
  std::string meaning;
  std::string advice;
  std::string next;     // a command that would tell more
  std::string culprit;  // a method as it is spelled in the source, or empty if the trace does not show one
  Confidence confidence = Confidence::certain;
  Period period;
  CallStack stack;
  std::optional<Interval> worst;
  Nanos cost = 0;                          // roughly the time that it took from the app, for ranking
  std::vector<std::string> other_methods;  // that have a part in it
  std::vector<Consequence> consequences;
  std::string detail_as_effect;  // follows its name in the sentence of a finding that explains it
};

using Findings = std::vector<Finding>;

// A remark on one section of the report.
struct Note {
  std::string_view section;
  std::string text;
};

// Something that the rules look for.
struct Check {
  enum class Verdict : uint8_t { well, found, unjudged };
  std::string_view topic;
  Verdict verdict = Verdict::well;
  std::string reason;  // why it could not be judged
};

}  // namespace ep::report
