#include "daemon/process/pod.hpp"

#include <algorithm>
#include <vector>

#include "base/file.hpp"
#include "base/text.hpp"

namespace ep::daemon {
namespace {

using PodLabels = std::map<std::string, std::string>;

constexpr size_t container_id_digits = 64;
// The kubelet cuts a long file name, and the id with it. Fewer digits could be another container's.
constexpr size_t least_id_digits = 12;
constexpr std::string_view hex_digits = "0123456789abcdef";

struct CgroupIds {
  std::string pod;
  std::string container;
};

// "pod<uid>", or with systemd "kubepods-burstable-pod<uid>.slice", where the uid has "_" for "-".
std::string pod_uid_in(std::string_view name) {
  const size_t start = name.rfind("pod");
  if (start == std::string_view::npos) return {};
  std::string uid(name.substr(start + 3, name.find('.', start) - start - 3));
  std::ranges::replace(uid, '_', '-');
  const bool is_uid = uid.size() >= 32 && uid.find_first_not_of("0123456789abcdef-") == std::string::npos;
  return is_uid ? uid : "";
}

// "<id>", "crio-<id>", "cri-containerd-<id>.scope" or "kubepods-pod<uid>.slice:cri-containerd:<id>".
std::string container_id_in(std::string_view name) {
  if (name.ends_with(".scope")) name.remove_suffix(6);
  const size_t mark = name.find_last_not_of(hex_digits);
  const std::string_view id = mark == std::string_view::npos ? name : name.substr(mark + 1);
  return std::string(id.size() == container_id_digits ? id : "");
}

// The last ids of a line count, because a node may itself be a container.
CgroupIds ids_in(std::string_view membership) {
  CgroupIds best;
  for (const std::string_view line : split(membership, '\n')) {
    CgroupIds ids;
    for (const std::string_view name : split(line, '/')) {
      if (std::string uid = pod_uid_in(name); !uid.empty()) ids = {.pod = std::move(uid)};
      if (std::string id = container_id_in(name); !id.empty()) ids.container = std::move(id);
    }
    if (!ids.pod.empty()) return ids;
    if (!ids.container.empty()) best = std::move(ids);
  }
  return best;
}

std::vector<std::string> names_in_folder(const std::string& folder) {
  Result<std::vector<std::string>> names = list_directory(folder);
  return names ? std::move(*names) : std::vector<std::string>();
}

// Each link is named <pod>_<namespace>_<container>-<id>.log.
PodLabels labels_of_container(const std::string& id, const std::vector<std::string>& links) {
  for (const std::string& link : links) {
    const size_t dash = link.rfind('-');
    if (dash == std::string::npos || !link.ends_with(".log")) continue;
    const std::string digits = link.substr(dash + 1, link.size() - dash - 5);
    if (digits.size() < least_id_digits || !id.starts_with(digits)) continue;
    const std::vector<std::string_view> names = split(std::string_view(link).substr(0, dash), '_');
    if (names.size() != 3) continue;
    return {{"pod", valid_utf8(names[0])},
            {"namespace", valid_utf8(names[1])},
            {"container", valid_utf8(names[2])}};
  }
  return {};
}

// Each folder is named <namespace>_<pod>_<uid>, and holds one for each container that has been started.
PodLabels labels_of_pod(const std::string& uid, const std::string& pods) {
  for (const std::string& folder : names_in_folder(pods)) {
    const std::vector<std::string_view> names = split(folder, '_');
    if (names.size() != 3 || names[2] != uid) continue;
    PodLabels labels{{"namespace", valid_utf8(names[0])}, {"pod", valid_utf8(names[1])}};
    const std::vector<std::string> containers = names_in_folder(pods + folder);
    if (containers.size() == 1) labels["container"] = valid_utf8(containers.front());
    return labels;
  }
  return {};
}

}  // namespace

PodSearch find_pod(std::string_view membership, const std::string& kubelet_logs) {
  const CgroupIds ids = ids_in(membership);
  if (ids.pod.empty() && ids.container.empty()) return {};
  const std::vector<std::string> links = names_in_folder(kubelet_logs + "/containers");
  PodLabels labels = labels_of_container(ids.container, links);
  if (labels.empty() && !ids.pod.empty()) labels = labels_of_pod(ids.pod, kubelet_logs + "/pods/");
  const bool link_is_due = !links.empty() && !labels.empty() && !labels.contains("container");
  return {std::move(labels), link_is_due};
}

}  // namespace ep::daemon
