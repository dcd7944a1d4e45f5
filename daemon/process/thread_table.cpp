#include "daemon/process/thread_table.hpp"

#include "base/text.hpp"
#include "ipc/procfs.hpp"

namespace ep::daemon {
namespace {

namespace procfs = ipc::procfs;

constexpr size_t max_known_threads = 8192;

std::string read_thread_file(int pid, int outer, std::string_view file) {
  return outer == 0 ? std::string() : procfs::read(pid, fmt::format("task/{}/{}", outer, file));
}

}  // namespace

bool ThreadTable::shares_our_ids(int pid) {
  if (!shares_our_ids_)
    shares_our_ids_ = procfs::status_numbers(procfs::read(pid, "status"), "NSpid").size() <= 1;
  return *shares_our_ids_;
}

uint64_t ThreadTable::inner_id(int pid, int outer) {
  if (shares_our_ids(pid)) return static_cast<uint64_t>(outer);
  if (const auto known = inner_ids_.find(outer); known != inner_ids_.end()) return known->second;
  if (inner_ids_.size() >= max_known_threads) {
    inner_ids_.clear();
    outer_ids_.clear();
  }
  // A thread that has already ended keeps its outer id.
  const auto inner = static_cast<uint64_t>(procfs::inner_id(read_thread_file(pid, outer, "status"), outer));
  outer_ids_[inner] = outer;
  return inner_ids_[outer] = inner;
}

int ThreadTable::outer_id(int pid, uint64_t inner) {
  if (pid == 0) return 0;
  if (shares_our_ids(pid)) return static_cast<int>(inner);
  if (!outer_ids_.contains(inner) && monotonic_now() >= next_listing_) {
    next_listing_ = monotonic_now() + 150 * millisecond;
    for (const int outer : procfs::list_threads(pid)) inner_id(pid, outer);
  }
  const auto known = outer_ids_.find(inner);
  return known == outer_ids_.end() ? 0 : known->second;
}

const std::string& ThreadTable::name(int pid, uint64_t inner) {
  if (names_.size() >= max_known_threads) names_.clear();
  Name& name = names_[inner];
  if (const Timestamp now = monotonic_now(); now >= name.valid_until) {
    // A thread is often named just after it starts.
    name.valid_until = now + (name.valid_until == 0 ? second : 30 * second);
    const std::string text = read_thread_file(pid, outer_id(pid, inner), "comm");
    if (!text.empty()) name.text = valid_utf8(trim(text));
  }
  return name.text;
}

std::optional<Nanos> ThreadTable::cpu_time(int pid, uint64_t inner) {
  const std::string line = read_thread_file(pid, outer_id(pid, inner), "schedstat");
  const auto time = static_cast<Nanos>(procfs::leading_number(line));
  return time > 0 ? std::optional(time) : std::nullopt;
}

}  // namespace ep::daemon
