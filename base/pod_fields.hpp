// The labels that say where in Kubernetes a process runs. In a path, each is a field such as {pod}.
#pragma once

#include <array>
#include <map>
#include <string>
#include <string_view>

namespace ep {

inline constexpr std::array<const char*, 3> pod_labels{"namespace", "pod", "container"};

// The position of the first field, or npos.
size_t find_pod_field(std::string_view pattern);
// Replaces each field with its label, made safe for a path. A label that is missing gives "_".
std::string fill_pod_fields(std::string pattern, const std::map<std::string, std::string>& labels);

}  // namespace ep
