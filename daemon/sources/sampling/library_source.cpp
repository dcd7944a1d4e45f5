// The runtime has no event for loading a native library, so this watches the process's mappings.
#include <unistd.h>

#include <algorithm>

#include "daemon/process/proc_reader.hpp"
#include "daemon/sources/names/native_code.hpp"
#include "daemon/sources/sampling/perf_events.hpp"
#include "daemon/sources/sampling/samplers.hpp"
#include "ipc/procfs.hpp"

namespace ep::daemon {
namespace {

// Perf events cost the app at each context switch, and reading its maps takes its memory lock. So the events
// are open, or the maps are read often, only for the first seconds, when most libraries are loaded.
constexpr Nanos exact_for = 30 * second;
constexpr Nanos close_polling_for = 5 * second;
constexpr size_t max_libraries = 4096;

Nanos process_age(int pid) {
  timespec since_boot{};
  clock_gettime(CLOCK_BOOTTIME, &since_boot);
  const auto process = ipc::procfs::stat(pid);
  const Nanos started =
      process ? static_cast<Nanos>(process->start_ticks) * (second / sysconf(_SC_CLK_TCK)) : 0;
  return since_boot.tv_sec * second + since_boot.tv_nsec - started;
}

class LibrarySource : public Source {
 public:
  explicit LibrarySource(ProcessPtr process) : Source(std::move(process)), pid_(process_->host_pid()) {}

  Timestamp complete_until(Timestamp now) const override {
    return kernel_ ? looked_at_ : now - arrival_delay;
  }

 private:
  io::Task<Status> run() override {
    if (pid_ == 0) {
      warnings_.emplace_back(
          "native library loads are not recorded: the app is not visible in eventpiped's PID namespace");
      set_streaming();
      co_await pause_until(never);
      co_return Status();
    }
    const Timestamp began = monotonic_now();
    const auto open = [pid = pid_] {
      return std::pair(PerfEvents::open_for_process(pid, 0), process_age(pid));
    };
    auto opened = co_await read_proc(pid_, open);
    if (opened && opened->first) kernel_ = std::move(*opened->first);
    looked_at_ = opened ? monotonic_now() - opened->second : 0;
    co_await read_maps();
    set_streaming();

    for (bool is_last = false; !is_last;) {
      const Nanos age = monotonic_now() - began;
      const bool polls_closely = !kernel_ && age < close_polling_for;
      co_await pause_until(monotonic_now() + (polls_closely     ? 10 * millisecond
                                              : age < exact_for ? 100 * millisecond
                                                                : 2 * second));
      is_last = stopping_;
      if (kernel_) read_kernel_records();
      if (!kernel_) co_await read_maps();
      if (age > exact_for) close_kernel_events();
    }
    close_kernel_events();
    co_return Status();
  }

  void close_kernel_events() { release_off_thread(pid_, std::move(kernel_)); }

  void read_kernel_records() {
    KernelRecords records;
    looked_at_ = monotonic_now();
    kernel_->drain(records);
    std::ranges::sort(records.mappings, {}, &KernelMapping::time);
    for (const KernelMapping& mapping : records.mappings) {
      if (mapping.pid == pid_) add(mapping.path, mapping.time, 0);
    }
    flush();
    if (records.lost > 0) close_kernel_events();  // the next reading of the maps finds the lost ones
  }

  io::Task<> read_maps() {
    const Timestamp before = std::exchange(looked_at_, monotonic_now());
    const auto read = [pid = pid_] { return parse_code_regions(ipc::procfs::read(pid, "maps")); };
    const auto regions = co_await read_proc(pid_, read);
    warnings_.clear();
    if (!regions) {
      warnings_.push_back("native library loads are recorded late: " + regions.error().message);
      looked_at_ = before;
      co_return;
    }
    const Timestamp now = monotonic_now();
    for (const CodeRegion& region : *regions) add(region.mapping.path, now, now - before);
    flush();
  }

  void add(const std::string& path, Timestamp time, Nanos uncertainty) {
    if (!is_native_library(path) || !path.starts_with('/') || seen_.size() >= max_libraries) return;
    if (seen_.insert(path).second) builder_.add(encode(nettrace::LibraryLoad{path, uncertainty}).at(time));
  }

  void flush() {
    if (!builder_.empty()) emit(std::make_shared<nettrace::Block>(builder_.finish()));
  }

  int pid_;
  std::unique_ptr<PerfEvents> kernel_;
  Timestamp looked_at_ = 0;
  std::set<std::string> seen_;
  nettrace::BlockBuilder builder_;
};

}  // namespace

SourcePtr make_library_source(const ProcessPtr& process) {
  return std::make_shared<LibrarySource>(process);
}

}  // namespace ep::daemon
