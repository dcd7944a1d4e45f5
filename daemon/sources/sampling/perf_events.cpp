#include "daemon/sources/sampling/perf_events.hpp"

#include <linux/perf_event.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>

#include "base/text.hpp"
#include "daemon/sources/sampling/cpu_list.hpp"
#include "ipc/procfs.hpp"

namespace ep::daemon {
namespace {

constexpr size_t max_perf_descriptors = 16384;
constexpr size_t largest_sample_bytes = 1100;  // 127 frames
constexpr Nanos ring_holds = shared_wake_interval + 100 * millisecond;

#ifdef __x86_64__
constexpr uint64_t frame_and_stack_registers = 0xc0;  // PERF_REG_X86_BP and PERF_REG_X86_SP
#else
constexpr uint64_t frame_and_stack_registers = 0;
#endif

// How much of the stack a sample copies, for HiddenCallers. It is less above 500 samples a second, so
// that the copies take at most 500 kB a second of a CPU's buffer.
uint32_t copied_stack_bytes(Nanos period) {
  if (frame_and_stack_registers == 0) return 0;
  return static_cast<uint32_t>(std::min<Nanos>(period / (2 * microsecond), 1024)) / 8 * 8;
}

size_t page_size() {
  return static_cast<size_t>(sysconf(_SC_PAGESIZE));
}

perf_event_attr event_attributes(Nanos period, bool for_thread) {
  perf_event_attr attributes{};
  attributes.size = sizeof attributes;
  attributes.type = PERF_TYPE_SOFTWARE;
  attributes.config = period > 0 ? PERF_COUNT_SW_CPU_CLOCK : PERF_COUNT_SW_DUMMY;
  attributes.sample_period = static_cast<uint64_t>(period);
  attributes.sample_type = PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_CALLCHAIN;
  if (copied_stack_bytes(period) > 0) {
    attributes.sample_type |= PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER;
    attributes.sample_regs_user = frame_and_stack_registers;
    attributes.sample_stack_user = copied_stack_bytes(period);
  }
  attributes.sample_id_all = 1;
  attributes.mmap = period > 0 ? 0 : 1;
  attributes.inherit = for_thread ? 1 : 0;
  // With privilege, time in a system call counts towards the code that made it.
  attributes.exclude_kernel = for_thread ? 1 : 0;
  attributes.exclude_callchain_kernel = 1;
  attributes.exclude_hv = 1;
  attributes.exclude_idle = 1;
  attributes.use_clockid = 1;
  attributes.clockid = CLOCK_MONOTONIC;  // the clock of the runtime's events
  return attributes;
}

Error explain_refusal(int code) {
  if (code == EMFILE || code == ENFILE) {
    return {"the limit on open files is too low for a perf event on each thread and CPU; raise it", code};
  }
  if (code != EACCES && code != EPERM) return os_error("this kernel or sandbox has no perf_event_open", code);
  const auto setting = read_file("/proc/sys/kernel/perf_event_paranoid", 64);
  const std::string paranoid(setting ? trim(*setting) : "unknown");
  // Only Debian's and Ubuntu's kernels have these levels, and they are the defaults there.
  if (paranoid == "3" || paranoid == "4") {
    return {fmt::format("perf_event_open is denied (kernel.perf_event_paranoid is {}, which can refuse even "
                        "CAP_PERFMON); to allow it, set that to 2, and give eventpiped CAP_PERFMON or run it "
                        "as the app's user and group",
                        paranoid),
            code};
  }
  return {
      fmt::format(
          "perf_event_open is denied (kernel.perf_event_paranoid is {}); to allow it, give eventpiped "
          "CAP_PERFMON, or run it as the app's user and group with kernel.perf_event_paranoid at most 2 and "
          "a seccomp profile that permits the call",
          paranoid),
      code};
}

StackTop parse_stack_top(Cursor& body) {
  StackTop top;
  if (body.u64() != PERF_SAMPLE_REGS_ABI_64) return top;
  top.frame_pointer = body.u64();
  top.address = body.u64();
  Cursor copy(body.take(body.u64()));
  top.words.resize(std::min<uint64_t>(body.u64(), copy.remaining()) / 8);  // the rest could not be read
  for (uint64_t& word : top.words) word = copy.u64();
  return top;
}

void parse_record(uint32_t type, Cursor body, KernelRecords& records) {
  if (type == PERF_RECORD_LOST) {
    body.u64();
    records.lost += body.u64();
  } else if (type == PERF_RECORD_SAMPLE) {
    KernelSample& sample = records.samples.emplace_back();
    sample.pid = body.read<int>();
    sample.thread = body.read<int>();
    sample.time = body.read<Timestamp>();
    const uint64_t count = std::min<uint64_t>(body.u64(), body.remaining() / 8);
    sample.frames.reserve(count);
    for (uint64_t i = 0; i < count; ++i) {
      const uint64_t address = body.u64();
      if (address != 0 && address < static_cast<uint64_t>(PERF_CONTEXT_MAX)) sample.frames.push_back(address);
    }
    if (!body.at_end()) sample.top = parse_stack_top(body);
  } else if (type == PERF_RECORD_MMAP && body.remaining() > 48) {
    const int pid = body.read<int>();
    body.skip(28);  // thread, address, length, offset
    const std::string_view padded = as_text(body.take(body.remaining() - 16));
    body.skip(8);
    records.mappings.push_back(
        {pid, body.read<Timestamp>(), std::string(padded.substr(0, padded.find('\0')))});
  }
}

}  // namespace

Result<std::unique_ptr<PerfEvents>> PerfEvents::open_for_all_processes(Period period) {
  auto events = std::make_unique<PerfEvents>(period);
  for (const int cpu : possible_cpus()) {
    if (const Status added = events->add_event(-1, cpu); !added) return added.error();
  }
  if (events->descriptors() == 0) return explain_refusal(ENODEV);
  return events;
}

Result<std::unique_ptr<PerfEvents>> PerfEvents::open_for_process(int pid, Period period) {
  const std::set<int> cpus = possible_cpus();
  for (int attempts_left = 3;; --attempts_left) {
    auto events = std::make_unique<PerfEvents>(period);
    const std::vector<int> threads = ipc::procfs::list_threads(pid);
    if (threads.empty()) return fail("its threads cannot be listed in /proc");
    if (threads.size() * cpus.size() > max_perf_descriptors) {
      return fail(
          "{} threads on {} possible CPUs need more than the limit of {} perf events; with CAP_PERFMON, one "
          "for each CPU would do",
          threads.size(), cpus.size(), max_perf_descriptors);
    }
    for (const int thread : threads) {
      for (const int cpu : cpus) {
        if (const Status added = events->add_event(thread, cpu); !added) return added.error();
      }
    }
    // A thread that began meanwhile may or may not have inherited the events.
    const auto is_known = [&](int thread) { return std::ranges::count(threads, thread) > 0; };
    if (attempts_left == 0 || std::ranges::all_of(ipc::procfs::list_threads(pid), is_known)) return events;
  }
}

Status PerfEvents::add_event(int thread, int cpu) {
  perf_event_attr attributes = event_attributes(period_, thread >= 0);
  FileDescriptor event(
      static_cast<int>(syscall(SYS_perf_event_open, &attributes, thread, cpu, -1, PERF_FLAG_FD_CLOEXEC)));
  if (!event && (errno == ESRCH || errno == ENODEV))
    return {};  // the thread has ended, or the CPU is offline
  if (!event) return explain_refusal(errno);
  rings_.resize(std::max(rings_.size(), static_cast<size_t>(cpu) + 1));
  Ring& ring = rings_[static_cast<size_t>(cpu)];
  // Locked memory is scarce, so all the threads share a CPU's ring.
  if (ring.event < 0) {
    if (Status mapped = map_ring(event.get(), ring); !mapped) return mapped;
  } else if (ioctl(event.get(), PERF_EVENT_IOC_SET_OUTPUT, ring.event) != 0) {
    return os_error("cannot share a perf buffer", errno);
  }
  events_.push_back(std::move(event));
  return {};
}

Status PerfEvents::map_ring(int event, Ring& ring) {
  const size_t sample_bytes = largest_sample_bytes + copied_stack_bytes(period_);
  const size_t wanted = period_ > 0 ? static_cast<size_t>(ring_holds / period_) * sample_bytes : 0x20000;
  for (size_t pages = std::bit_ceil(std::clamp<size_t>(wanted / page_size(), 2, 128)); pages > 0;
       pages /= 2) {
    const size_t size = (pages + 1) * page_size();
    void* memory = mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_SHARED, event, 0);
    if (memory == MAP_FAILED) continue;
    ring = {event, {static_cast<uint8_t*>(memory), size}};
    if (pages < wanted / page_size()) has_roomy_buffers_ = false;
    return {};
  }
  return fail(
      "no memory may be locked for a perf buffer; raise kernel.perf_event_mlock_kb or the memlock limit");
}

PerfEvents::~PerfEvents() {
  for (const Ring& ring : rings_) {
    if (ring.event >= 0) munmap(ring.memory.data(), ring.memory.size());
  }
}

void PerfEvents::drain(KernelRecords& records) {
  for (const Ring& ring : rings_) {
    if (ring.event >= 0) drain_ring(ring, records);
  }
}

void PerfEvents::drain_ring(const Ring& ring, KernelRecords& records) {
  auto& control = *reinterpret_cast<perf_event_mmap_page*>(ring.memory.data());
  const Bytes data = ring.memory.subspan(page_size());
  const auto copy_out = [&](uint64_t position, size_t size) {
    const Bytes until_wrap = data.subspan(position % data.size());
    record_.clear();
    put_bytes(record_, until_wrap.first(std::min(size, until_wrap.size())));
    put_bytes(record_, data.first(size - record_.size()));
    return Cursor(record_);
  };
  const uint64_t head = std::atomic_ref(control.data_head).load(std::memory_order_acquire);
  for (uint64_t at = control.data_tail; at < head;) {
    const auto header = copy_out(at, sizeof(perf_event_header)).read<perf_event_header>();
    if (header.size < sizeof header || header.size > data.size()) break;
    parse_record(header.type, copy_out(at + sizeof header, header.size - sizeof header), records);
    at += header.size;
  }
  std::atomic_ref(control.data_tail).store(head, std::memory_order_release);
}

}  // namespace ep::daemon
