#include "analysis/metrics/metric.hpp"

#include <array>

namespace ep::metrics {
namespace {

struct BuiltIn {
  const char* name;
  Instrument instrument;
  const char* unit;
  const char* description;
};

// clang-format off
constexpr auto built_ins = std::to_array<BuiltIn>({
    {"dotnet.assembly.count", Instrument::up_down, "{assembly}", "Assemblies loaded"},
    {"dotnet.exceptions", Instrument::counter, "{exception}", "Exceptions thrown, caught or not"},
    {"dotnet.gc.collections", Instrument::counter, "{collection}", "Collections, by the oldest generation collected"},
    {"dotnet.gc.heap.total_allocated", Instrument::counter, "By", "Bytes allocated on the managed heap"},
    {"dotnet.gc.last_collection.heap.fragmentation.size", Instrument::up_down, "By", "Free space inside the heap after the last collection"},
    {"dotnet.gc.last_collection.heap.size", Instrument::up_down, "By", "Size of the heap after the last collection"},
    {"dotnet.gc.last_collection.memory.committed_size", Instrument::up_down, "By", "Memory that the collector held after the last collection"},
    {"dotnet.gc.pause.duration", Instrument::histogram, "s", "Length of each pause for a collection"},
    {"dotnet.gc.pause.time", Instrument::counter, "s", "Time paused for collections"},
    {"dotnet.gc.suspension.duration", Instrument::histogram, "s", "Time to stop the threads for each collection"},
    {"dotnet.jit.compilation.time", Instrument::counter, "s", "Time spent compiling"},
    {"dotnet.jit.compiled_il.size", Instrument::counter, "By", "Bytes of IL compiled"},
    {"dotnet.jit.compiled_methods", Instrument::counter, "{method}", "Methods compiled"},
    {"dotnet.jit.method.duration", Instrument::histogram, "s", "Time to compile each method"},
    {"dotnet.monitor.lock_contentions", Instrument::counter, "{contention}", "Waits for a lock"},
    {"dotnet.monitor.lock_wait.duration", Instrument::histogram, "s", "Length of each wait for a lock"},
    {"dotnet.process.cpu.count", Instrument::up_down, "{cpu}", "Processors that the process may use"},
    {"dotnet.process.cpu.time", Instrument::counter, "s", "Processor time used"},
    {"dotnet.process.cpu.utilization", Instrument::gauge, "1", "Share of the available processors in use"},
    {"dotnet.process.memory.working_set", Instrument::up_down, "By", "Resident memory"},
    {"dotnet.thread_pool.queue.length", Instrument::up_down, "{work_item}", "Work items waiting for a pool thread"},
    {"dotnet.thread_pool.starvations", Instrument::counter, "{starvation}", "Threads added because the pool was starved"},
    {"dotnet.thread_pool.thread.count", Instrument::up_down, "{thread}", "Threads in the pool"},
    {"dotnet.thread_pool.work_item.count", Instrument::counter, "{work_item}", "Work items completed"},
    {"dotnet.timer.count", Instrument::up_down, "{timer}", "Active timers"},
});

constexpr auto unit_factors = std::to_array<std::pair<std::string_view, double>>({
    {"ns", 1e-9}, {"us", 1e-6}, {"ms", 1e-3}, {"milliseconds", 1e-3}, {"min", 60}, {"h", 3600}, {"%", 0.01},
    {"KB", 1e3}, {"MB", 1e6}, {"GB", 1e9}, {"KBy", 1e3}, {"kBy", 1e3}, {"MBy", 1e6}, {"GBy", 1e9},
    {"KiB", 0x1p10}, {"MiB", 0x1p20}, {"GiB", 0x1p30}, {"KiBy", 0x1p10}, {"MiBy", 0x1p20}, {"GiBy", 0x1p30},
});
// clang-format on

}  // namespace

std::span<const MetricPtr> built_in_metrics() {
  // Never destroyed: a sink's thread may outlive main().
  static const auto& all = *[] {
    auto* made = new std::vector<MetricPtr>;
    for (const BuiltIn& entry : built_ins) {
      made->push_back(std::make_shared<Metric>(
          Metric{entry.name, entry.instrument, entry.unit, entry.description, "", true}));
    }
    return made;
  }();
  return all;
}

MetricPtr built_in_metric(std::string_view name) {
  for (const MetricPtr& metric : built_in_metrics()) {
    if (metric->name == name) return metric;
  }
  return nullptr;
}

double to_base_unit(std::string_view unit) {
  for (const auto& [name, factor] : unit_factors) {
    if (name == unit) return factor;
  }
  return 1;
}

}  // namespace ep::metrics
