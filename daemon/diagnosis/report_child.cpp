#include "daemon/diagnosis/report_child.hpp"

#include <fcntl.h>
#include <poll.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>

#include "base/text.hpp"
#include "base/units.hpp"
#include "daemon/diagnosis/finding_json.hpp"
#include "daemon/process/own_child.hpp"

namespace ep::daemon {
namespace {

constexpr uint64_t max_input_bytes = 256 * mebibyte;
constexpr size_t max_input_files = 500;
constexpr size_t max_output_bytes = mebibyte;
constexpr Nanos longest_report = minute;

struct StoredTrace {
  std::string path;
  UtcTime modified = 0;
  uint64_t bytes = 0;
};

// The newest files that were written to after `since`, within the limits.
std::vector<std::string> traces_since(const std::set<std::string>& folders, UtcTime since) {
  std::vector<StoredTrace> traces;
  for (const std::string& folder : folders) {
    const auto names = list_directory(folder);
    for (const std::string& name : names ? *names : std::vector<std::string>()) {
      const std::string path = fmt::format("{}/{}", folder, name);
      const bool is_trace = name.ends_with(".nettrace") || name.ends_with(".nettrace.zst") ||
                            name.ends_with(".nettrace.partial");
      struct stat info{};
      if (is_trace && stat(path.c_str(), &info) == 0 && (info.st_mtime + 1) * second >= since)
        traces.push_back({path, info.st_mtime * second, static_cast<uint64_t>(info.st_size)});
    }
  }
  std::ranges::stable_sort(traces, std::greater(), &StoredTrace::modified);
  std::vector<std::string> paths;
  uint64_t bytes = 0;
  for (const StoredTrace& trace : traces) {
    if (bytes + trace.bytes > max_input_bytes || paths.size() == max_input_files) continue;
    bytes += trace.bytes;
    paths.push_back(trace.path);
  }
  return paths;
}

// Reads until the child closes its output, and kills it if that takes too long.
std::string read_output(int pipe, pid_t child, const std::atomic<bool>& cancelled) {
  const Timestamp deadline = monotonic_now() + longest_report;
  std::string output;
  std::array<uint8_t, 4096> piece{};
  while (!cancelled && monotonic_now() < deadline && output.size() < max_output_bytes) {
    pollfd readable{pipe, POLLIN, 0};
    if (poll(&readable, 1, 100) <= 0) continue;
    const Result<size_t> count = read_some(pipe, piece);
    if (!count || *count == 0) return output;
    output += as_text(Bytes(piece).first(*count));
  }
  kill(child, SIGKILL);
  return {};
}

Nanos cpu_time(const rusage& usage) {
  return (usage.ru_utime.tv_sec + usage.ru_stime.tv_sec) * second +
         (usage.ru_utime.tv_usec + usage.ru_stime.tv_usec) * microsecond;
}

std::string path_of(int descriptor) {
  return fmt::format("/proc/self/fd/{}", descriptor);
}

Result<LiveFindings> report_on(const ReportJob& job, const std::atomic<bool>& cancelled, Nanos& cost) {
  std::vector<std::string> inputs = traces_since(job.folders, job.since);
  if (inputs.empty() && job.recent.empty()) return LiveFindings();
  std::array<int, 2> ends{};
  if (pipe2(ends.data(), O_CLOEXEC) != 0) return os_error("cannot make a pipe", errno);
  const FileDescriptor output(ends[0]);
  std::vector<FileDescriptor> descriptors;
  descriptors.emplace_back(ends[1]);
  descriptors.emplace_back(memfd_create("errors", MFD_CLOEXEC));
  for (const RecentBatches& recent : job.recent) {
    Result<FileDescriptor> file = recent.to_file();
    if (!file) return file.error();
    descriptors.push_back(std::move(*file));
    inputs.push_back(path_of(static_cast<int>(descriptors.size())));
  }
  inputs.insert(inputs.begin(),
                {"eventpiped", "report", "--brief", "--format", "json", "--since", rfc3339(job.since), "--"});
  const Result<pid_t> child = spawn_self(std::move(inputs), descriptors);
  if (!child) return child.error();
  const FileDescriptor errors = std::move(descriptors.at(1));
  descriptors.clear();

  const std::string report = read_output(output.get(), *child, cancelled);
  int status = 0;
  rusage usage{};
  TEMP_FAILURE_RETRY(wait4(*child, &status, 0, &usage));
  cost = cpu_time(usage);
  if (WIFSIGNALED(status)) return fail("it ran out of time or memory (signal {})", WTERMSIG(status));
  // With one damaged file the status is 1, and there is still a report of the rest.
  if (!report.empty()) return parse_findings(report);
  const Result<std::string> said = read_file(path_of(errors.get()), max_output_bytes);
  return Error{valid_utf8(trim(said ? *said : said.error().message), 300)};
}

}  // namespace

ReportOutcome run_report(const ReportJob& job, const std::atomic<bool>& cancelled) {
  ReportOutcome outcome;
  Result<LiveFindings> findings = report_on(job, cancelled, outcome.cost);
  if (!findings) {
    outcome.problem = findings.error().message;
    return outcome;
  }
  outcome.findings = std::move(*findings);
  for (LiveFinding& finding : outcome.findings) {
    if (!job.folders.empty()) finding.evidence = *job.folders.begin();
    // A command that reads the files in memory would not work for anybody else.
    const bool names_a_process = finding.next.find(" -p ") != std::string::npos;
    if (!job.recent.empty() && !names_a_process) finding.next.clear();
  }
  return outcome;
}

}  // namespace ep::daemon
