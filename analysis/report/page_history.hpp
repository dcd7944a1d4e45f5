// The rules' tracks in equal steps, so that the page can chart them and compare any two stretches of time.
#pragma once

#include "analysis/aggregates/model.hpp"

namespace ep::report {

// Both lists of values begin at the start of the process's trace.
struct SteppedLevel {
  std::string_view name;
  std::vector<std::optional<double>> values;  // nothing for a step without a reading
};

struct SteppedSite {
  std::string method;
  std::string type;  // that it allocated
  std::vector<double> values;
};

struct PageHistory {
  Nanos step = second;
  std::vector<SteppedLevel> levels;
  std::vector<SteppedSite> cpu_sites;         // milliseconds; the highest peaks first
  std::vector<SteppedSite> allocation_sites;  // bytes; the same
};

PageHistory page_history(const Aggregates& process, size_t max_sites);

}  // namespace ep::report
