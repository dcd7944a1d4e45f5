// Where in Kubernetes a process runs. Its cgroup holds the ids of its pod and container, and the names of the
// kubelet's log files turn those into names. The app controls neither, and no API server is asked.
#pragma once

#include <map>
#include <string>

namespace ep::daemon {

struct PodSearch {
  std::map<std::string, std::string> labels;  // those of pod_labels that are known
  bool link_is_due = false;  // the pod is known, but the kubelet has not yet made its container's link
};

// `membership` is the text of /proc/PID/cgroup, and `kubelet_logs` is usually /var/log. It may block.
PodSearch find_pod(std::string_view membership, const std::string& kubelet_logs);

}  // namespace ep::daemon
