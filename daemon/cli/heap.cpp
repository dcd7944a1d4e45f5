#include <linux/magic.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "analysis/findings/heap_holder.hpp"
#include "analysis/report/views.hpp"
#include "base/wall_clock.hpp"
#include "daemon/cli/commands.hpp"
#include "daemon/cli/output_file.hpp"
#include "daemon/cli/process_arguments.hpp"
#include "daemon/cli/trace_arguments.hpp"
#include "daemon/process/spare_memory.hpp"

namespace ep::cli {
namespace {

struct HeapArguments : ProcessArguments {
  std::string output;
  std::vector<std::string> baseline;
};

// A file in a tmpfs takes memory, perhaps from the app's own container, so a folder on a disk is preferred.
std::string scratch_path(const HeapArguments& arguments) {
  std::vector<std::string> folders{config::process_environment("TMPDIR").value_or("/tmp"), "/tmp", "/var/tmp",
                                   arguments.locations.state_directory(), "."};
  std::erase_if(folders, [](const std::string& folder) { return access(folder.c_str(), W_OK | X_OK) != 0; });
  std::ranges::stable_partition(folders, [](const std::string& folder) {
    struct statfs volume{};
    return statfs(folder.c_str(), &volume) == 0 && volume.f_type != TMPFS_MAGIC;
  });
  return fmt::format("{}/heap-{}-{}.nettrace", folders.empty() ? "." : folders.front(),
                     compact_utc(utc_now()), getpid());
}

Result<std::vector<report::ProcessReport>> read_heaps(const std::vector<std::string>& paths,
                                                      std::vector<std::string>& files) {
  const Result<analysis::Traces> traces = analysis::find_traces(paths);
  if (!traces) return traces.error();
  files = traces->paths;
  auto processes = report::analyze(*traces, {.spare_memory = daemon::own_spare_bytes()});
  if (!processes) return processes;
  std::erase_if(*processes, [](const report::ProcessReport& process) { return !process.heap; });
  if (processes->empty()) return fail("it holds no heap snapshot");
  return processes;
}

Result<std::vector<report::ProcessReport>> read_baseline(const HeapArguments& arguments,
                                                         std::vector<std::string>& files) {
  if (arguments.baseline.empty()) return std::vector<report::ProcessReport>();
  auto processes = read_heaps(arguments.baseline, files);
  if (!processes) return fail("the baseline: {}", processes.error().message);
  const auto is_whole = [](const report::ProcessReport& process) { return process.heap->problem.empty(); };
  if (std::ranges::none_of(*processes, is_whole))
    return fail("the baseline: {}", processes->front().heap->problem);
  return processes;
}

// A script that asked for JSON gets JSON, which says that there are no figures.
int report_no_heap(const HeapArguments& arguments, const std::string& problem) {
  report::ProcessReport nothing;
  nothing.heap = std::make_shared<heap::Summary>(heap::Summary{.problem = problem});
  if (arguments.request.json) fmt::print("{}", report::to_heap_json(nothing));
  return report_error({problem});
}

int analyse_heap(const HeapArguments& arguments, const std::string& path, OutputFile& output,
                 const std::vector<report::ProcessReport>& baseline) {
  std::vector<std::string> files;
  auto processes = read_heaps({arguments.output.empty() ? output.unfinished_path() : path}, files);
  if (!processes) return report_no_heap(arguments, "cannot read the snapshot: " + processes.error().message);
  const std::shared_ptr<const heap::Summary> alone = processes->front().heap;
  if (alone->needs_more_memory) {
    if (const Status kept = output.finish(); !kept) return report_error(kept.error());
    return report_no_heap(arguments,
                          fmt::format("{}; the snapshot is kept in {}, which `eventpiped report` reads "
                                      "where there is more",
                                      alone->problem, path));
  }
  if (!alone->problem.empty()) return report_no_heap(arguments, alone->problem);
  report::compare_heaps(baseline, *processes);
  const report::ProcessReport& process = processes->front();
  fmt::print("{}", arguments.request.json ? report::to_heap_json(process) : report::to_heap_text(process));
  if (baseline.empty() || process.heap->compared_with) return exit_success;
  return report_error(fail("the baseline has no heap snapshot of a process named {}", process.name));
}

int show_heap(const HeapArguments& arguments) {
  if (const Status usable = arguments.check_choice(); !usable)
    return report_error(usable.error(), exit_usage);
  std::vector<std::string> inputs;
  const auto baseline = read_baseline(arguments, inputs);
  if (!baseline) return report_error(baseline.error());

  const std::string path = arguments.output.empty() ? scratch_path(arguments) : arguments.output;
  OutputFile output;
  if (const Status opened = output.open(path, OutputFile::Content::binary, inputs); !opened)
    return report_trace_error(opened.error());
  const bool is_stream = output.unfinished_path().empty();
  if (is_stream && (arguments.request.json || !baseline->empty()))
    return report_error(fail("--json and --baseline need -o to be a regular file, which can be read back"),
                        exit_usage);

  const daemon::ControlReply reply = arguments.capture(output.descriptor());
  if (reply.exit_status == exit_failure && reply.errors.size() == 1)
    return report_no_heap(arguments, reply.errors.front());
  if (const int status = print_reply(reply); status != exit_success || is_stream) return status;
  if (const Status kept = arguments.output.empty() ? Status() : output.finish(); !kept)
    return report_error(kept.error());
  return analyse_heap(arguments, path, output, *baseline);
}

}  // namespace

Command heap_command() {
  const auto arguments = std::make_shared<HeapArguments>();
  arguments->request.verb = daemon::ControlRequest::Verb::heap;
  return {
      "heap",
      "Show what fills the heap of a process, and what keeps it alive. It pauses the app",
      {"eventpiped heap -n Shop.Api", "eventpiped heap -p 1234 -o first.nettrace",
       "eventpiped heap -p 1234 --baseline first.nettrace --json"},
      arguments->options({{"--baseline", "Show what has grown since the snapshot in these traces",
                           &arguments->baseline, "PATH"},
                          {"-o,--output", "Keep the snapshot in this file, which `report` reads",
                           &arguments->output, "FILE"},
                          {"--json", "Answer in JSON", &arguments->request.json},
                          {"--force", "Try within the app's spare memory, even if the estimate exceeds it",
                           &arguments->request.force}}),
      [arguments] { return show_heap(*arguments); }};
}

}  // namespace ep::cli
