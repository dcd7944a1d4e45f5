// What each preset asks of one version of the runtime.
#pragma once

#include <array>

#include "config/config.hpp"

namespace ep::config {

// The major versions between which plans differ.
inline constexpr std::array runtime_versions{10, 9, 8, 6, 3};
constexpr int newest_runtime = runtime_versions.front();

struct Requests {
  std::vector<Provider> providers;  // a name may be there several times
  std::vector<std::string> warnings;
};

// The policy's presets and meters, as providers. Policy::providers come on top of these.
Requests implied_requests(const Policy& policy, int runtime_major);

// The first of the policy's presets that makes this request.
std::optional<Preset> preset_behind(const Provider& request, const Policy& policy, int runtime_major);

bool has_preset(const Policy& policy, Preset preset);

}  // namespace ep::config
