#include "daemon/process/crash_guard.hpp"

#include <algorithm>

namespace ep::daemon {
namespace {

constexpr size_t max_crash_records = 256;

// Identifies a program by its name and arguments. The paths at the start of a command line are left out,
// because they change while the runtime starts.
std::string program_of(const ProcessFacts& process) {
  const std::string& line = process.command_line;
  const size_t assembly = line.find(".dll");
  const size_t arguments = line.find(' ', assembly == std::string::npos ? 0 : assembly);
  return process.name + line.substr(std::min(arguments, line.size()));
}

}  // namespace

void CrashGuard::ended(const ProcessFacts& process, Timestamp attached, Timestamp now, bool abnormally) {
  std::erase_if(records_, [&](const auto& entry) { return now - entry.second.last_death > 3 * pause; });
  const std::string key = program_of(process);
  if (!abnormally || now - attached > just_after) {
    records_.erase(key);
  } else if (records_.contains(key) || records_.size() < max_crash_records) {
    // Several copies that are killed together are one death.
    Record& record = records_[key];
    if (attached >= record.last_death) ++record.deaths;
    record.last_death = now;
  }
}

Timestamp CrashGuard::left_alone_until(const ProcessFacts& process, Timestamp now) const {
  const auto record = records_.find(program_of(process));
  if (record == records_.end() || record->second.deaths < deaths_in_a_row) return 0;
  const Timestamp until = record->second.last_death + pause;
  return until > now ? until : 0;
}

}  // namespace ep::daemon
