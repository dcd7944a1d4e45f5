#include "daemon/discovery/unreachable.hpp"

#include <set>

namespace ep::daemon {
namespace {

constexpr size_t max_unreachable = 256;
constexpr size_t max_doubtful_sockets = 16;

}  // namespace

void UnreachableList::set(const Key& key, Unreachable entry) {
  const bool is_new = !entries_.contains(key);
  if (is_new && entries_.size() >= max_unreachable) return;
  if (is_new && lines_.allows()) log::warning("cannot reach pid {}: {}", entry.pid, entry.reason);
  entries_[key] = std::move(entry);
  std::set<std::pair<UtcTime, Key>> doubtful;
  for (const auto& [listed_key, listed] : entries_) {
    if (listed.doubtful_since != 0) doubtful.emplace(listed.doubtful_since, listed_key);
  }
  if (doubtful.size() > max_doubtful_sockets) entries_.erase(doubtful.begin()->second);
}

void UnreachableList::process_ended(int host_pid) {
  std::erase_if(entries_, [&](const auto& entry) { return entry.second.host_pid == host_pid; });
}

std::vector<Unreachable> UnreachableList::list() const {
  std::vector<Unreachable> all;
  all.reserve(entries_.size());
  for (const auto& [key, entry] : entries_) all.push_back(entry);
  return all;
}

}  // namespace ep::daemon
