#include "analysis/events/log_arguments.hpp"

#include <nlohmann/json.hpp>

namespace ep::analysis {

std::vector<std::pair<std::string, std::string>> parse_log_arguments(const std::string& json) {
  const auto is_flat = [](int depth, auto /*step*/, const auto& /*parsed*/) { return depth <= 1; };
  const auto object = nlohmann::json::parse(json, is_flat, false);
  std::vector<std::pair<std::string, std::string>> arguments;
  if (!object.is_object()) return arguments;
  for (const auto& [name, value] : object.items())
    arguments.emplace_back(name, value.is_string() ? value.get<std::string>() : "");
  return arguments;
}

}  // namespace ep::analysis
