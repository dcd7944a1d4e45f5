#pragma once

#include "analysis/aggregates/model.hpp"

namespace ep::report {

struct Finding {
  std::string_view kind;
  std::string text;  // one sentence, with the figures
  std::string meaning;
  std::string advice;
  std::vector<std::string> stack;
  std::optional<Interval> worst;
  Nanos cost = 0;  // roughly the time that it took from the app, for ranking
};

using Findings = std::vector<Finding>;

// A remark on one section of the report.
struct Note {
  std::string_view section;
  std::string text;
};

}  // namespace ep::report
