#include "analysis/events/system_events.hpp"

#include <algorithm>
#include <array>
#include <csignal>

#include "base/text.hpp"

namespace ep::analysis {
namespace {

constexpr uint32_t resources_id = 35;
constexpr uint32_t exit_id = 36;
constexpr std::array<std::string_view, 3> oom_kill_names{"no", "likely", "counted"};
constexpr std::array<std::string_view, 4> crash_report_names{"off", "absent", "unreadable", "found"};

// The first value, for a name that is not known.
template <typename Enum, size_t size>
Enum read_named(Cursor& in, const std::array<std::string_view, size>& names) {
  const auto* known = std::ranges::find(names, in.text16z());
  return static_cast<Enum>(known == names.end() ? 0 : known - names.data());
}

// A damaged figure must not overflow the differences that it goes into.
Nanos read_total_time(Cursor& in) {
  return std::max<Nanos>(in.read<Nanos>(), 0);
}

}  // namespace

nettrace::EncodedEvent encode(const Resources& resources) {
  static const nettrace::TypePtr type = nettrace::make_event_type(
      {.provider = nettrace::own_provider,
       .id = resources_id,
       .name = "Resources",
       .layout = "u32 Threads, u32 Descriptors, u64 DescriptorLimit, text NewestDescriptors, "
                 "bool SeesCgroup, u64 MemoryLimit, "
                 "u64 MemoryUsed, u64 HeapLimit, i64 CpuQuotaNs, i64 CpuPeriodNs, u64 ThrottledPeriods, "
                 "i64 ThrottledNs, i64 CpuTimeNs"});
  nettrace::EncodedEvent event{type, {}};
  put<uint32_t>(event.payload, resources.threads);
  put<uint32_t>(event.payload, resources.descriptors);
  put<uint64_t>(event.payload, resources.descriptor_limit);
  put_text16z(event.payload, resources.newest_descriptors);
  put<uint32_t>(event.payload, resources.sees_cgroup ? 1 : 0);
  put<uint64_t>(event.payload, resources.memory_limit);
  put<uint64_t>(event.payload, resources.memory_used);
  put<uint64_t>(event.payload, resources.heap_limit);
  put<Nanos>(event.payload, resources.cpu_quota);
  put<Nanos>(event.payload, resources.cpu_period);
  put<uint64_t>(event.payload, resources.throttled_periods);
  put<Nanos>(event.payload, resources.throttled_time);
  put<Nanos>(event.payload, resources.cpu_time);
  return event;
}

bool is_resources(const nettrace::EventType& type) {
  return type.id == resources_id && type.provider == nettrace::own_provider;
}

Resources decode_resources(const nettrace::Event& event) {
  Cursor in(event.payload);
  Resources resources;
  resources.threads = in.u32();
  resources.descriptors = in.u32();
  resources.descriptor_limit = in.u64();
  resources.newest_descriptors = in.text16z();
  resources.sees_cgroup = in.u32() != 0;
  resources.memory_limit = in.u64();
  resources.memory_used = in.u64();
  resources.heap_limit = in.u64();
  resources.cpu_quota = read_total_time(in);
  resources.cpu_period = read_total_time(in);
  resources.throttled_periods = in.u64();
  resources.throttled_time = read_total_time(in);
  resources.cpu_time = read_total_time(in);
  return resources;
}

bool Exit::was_asked_for() const {
  if (report == CrashReport::found || oom_kill != OomKill::no) return false;
  return code == 0 || code == 128 + SIGTERM || signal == SIGTERM || signal == SIGINT || signal == SIGHUP;
}

nettrace::EncodedEvent encode(const Exit& exit) {
  static const nettrace::TypePtr type = nettrace::make_event_type(
      {.provider = nettrace::own_provider,
       .id = exit_id,
       .name = "Exit",
       .layout = "i32 Code, u32 Signal, text OomKill, u64 MemoryLimit, u64 MemoryUsed, text CrashReport, "
                 "text CrashReportNote, text ExceptionType, text Frames"});
  nettrace::EncodedEvent event{type, {}};
  put<int32_t>(event.payload, exit.code);
  put<uint32_t>(event.payload, exit.signal);
  put_text16z(event.payload, oom_kill_names[static_cast<size_t>(exit.oom_kill)]);
  put<uint64_t>(event.payload, exit.memory_limit);
  put<uint64_t>(event.payload, exit.memory_used);
  put_text16z(event.payload, crash_report_names[static_cast<size_t>(exit.report)]);
  put_text16z(event.payload, exit.report_note);
  put_text16z(event.payload, exit.exception_type);
  put_text16z(event.payload, join(exit.frames, "\n"));
  return event;
}

bool is_exit(const nettrace::EventType& type) {
  return type.id == exit_id && type.provider == nettrace::own_provider;
}

Exit decode_exit(const nettrace::Event& event) {
  constexpr size_t max_frames = 100;
  Cursor in(event.payload);
  Exit exit;
  exit.code = in.read<int32_t>();
  exit.signal = in.u32();
  exit.oom_kill = read_named<OomKill>(in, oom_kill_names);
  exit.memory_limit = in.u64();
  exit.memory_used = in.u64();
  exit.report = read_named<CrashReport>(in, crash_report_names);
  exit.report_note = in.text16z();
  exit.exception_type = in.text16z();
  const std::string frames = in.text16z();
  for (const std::string_view frame : split(frames, '\n')) {
    if (!frame.empty() && exit.frames.size() < max_frames) exit.frames.emplace_back(frame);
  }
  return exit;
}

}  // namespace ep::analysis
