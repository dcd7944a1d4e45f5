#include "tests/metrics/page.hpp"

#include <cmath>

namespace ep::test {

std::vector<double> samples(const std::string& page, const std::string& name, std::string_view label) {
  std::vector<double> values;
  for (const std::string& line : lines_of(page)) {
    if ((line.starts_with(name + "{") || line.starts_with(name + " ")) && contains(line, label))
      values.push_back(std::stod(line.substr(line.rfind(' '))));
  }
  return values;
}

double sample(const std::string& page, const std::string& name, std::string_view label) {
  const std::vector<double> values = samples(page, name, label);
  return values.size() == 1 ? values.front() : std::nan("");
}

std::string promtool_complaints(const std::string& page) {
  Subprocess promtool({find_program("promtool"), "check", "metrics"});
  promtool.write(page);
  promtool.close_input();
  const int status = promtool.wait();
  return status == 0 ? "" : fmt::format("status {}: {}{}", status, promtool.output(), promtool.errors());
}

}  // namespace ep::test
