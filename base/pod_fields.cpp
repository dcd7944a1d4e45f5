#include "base/pod_fields.hpp"

#include <algorithm>

#include "base/text.hpp"

namespace ep {

size_t find_pod_field(std::string_view pattern) {
  size_t first = std::string_view::npos;
  for (const std::string name : pod_labels) first = std::min(first, pattern.find("{" + name + "}"));
  return first;
}

std::string fill_pod_fields(std::string pattern, const std::map<std::string, std::string>& labels) {
  for (const std::string name : pod_labels) {
    const auto label = labels.find(name);
    const std::string value =
        label == labels.end() || label->second.empty() ? "_" : path_component(label->second);
    const std::string field = "{" + name + "}";
    for (size_t at = pattern.find(field); at != std::string::npos; at = pattern.find(field, at))
      pattern.replace(at, field.size(), value);
  }
  return pattern;
}

}  // namespace ep
