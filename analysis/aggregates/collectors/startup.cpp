#include "analysis/aggregates/collector.hpp"
#include "base/text.hpp"

namespace ep::report {
namespace {

constexpr size_t max_startup_steps = 2000;
constexpr size_t max_charted_methods = 100'000;
constexpr size_t max_loading_threads = 1000;
constexpr size_t max_load_depth = 64;

constexpr uint32_t precompiled_lookup_start = 160;
constexpr std::string_view hosting_provider = "Microsoft.AspNetCore.Hosting";
constexpr uint32_t request_stop = 4;
constexpr auto hosting_milestones =
    std::to_array<std::pair<uint32_t, std::string_view>>({{1, "Host started"},
                                                          {3, "First request began"},
                                                          {request_stop, "First request finished"},
                                                          {6, "Server ready"}});

// "Shop.Api, Version=1.0.0.0" gives "Shop.Api".
std::string simple_name(const std::string& assembly) {
  return Names::bounded(assembly.substr(0, assembly.find(',')));
}

void add_step(std::vector<StartupStep>& steps, StartupStep step) {
  if (steps.size() < max_startup_steps) steps.push_back(std::move(step));
}

Series count_over_time(const std::vector<Timestamp>& times, Timestamp start, Timestamp end) {
  Series series(start, end);
  for (const Timestamp time : times) series.add(time, 1);
  return series;
}

class StartupCollector : public Collector {
 public:
  explicit StartupCollector(Workspace& work) : work_(work) {}

  bool reads(const nettrace::EventType& type) const override;
  void observe(const nettrace::Event& event) override;
  void forget_unfinished() override {
    compilations_.forget_if(
        [&](const analysis::TraceFile* file) { return work_.is_of_current_policy(file); });
  }
  void finish() override;

 private:
  void on_other(const nettrace::Event& event);
  void on_assembly_stop(const nettrace::Event& event);
  void on_assembly(const nettrace::Event& event);
  void on_library(const nettrace::Event& event);
  void on_precompiled(const nettrace::Event& event);
  void on_method_load(const nettrace::Event& event);

  Workspace& work_;
  Startup startup_;
  bool saw_runtime_start_ = false;
  uint32_t milestones_seen_ = 0;                      // a bit for each event id
  std::map<uint64_t, std::vector<Timestamp>> loads_;  // under way, by thread
  std::map<uint64_t, Timestamp> lookups_;
  FileCompilations compilations_;
  std::vector<StartupStep> untimed_assemblies_;
  std::vector<Timestamp> compiled_;
  std::vector<Timestamp> precompiled_;
};

bool StartupCollector::reads(const nettrace::EventType& type) const {
  using enum nettrace::Kind;
  if (startup_.served_request) return false;
  return is_one_of(type, runtime_information, assembly_load_start, assembly_load_stop, assembly_load,
                   own_library_load, r2r_entry_point, jit_start, method_load) ||
         type.provider == hosting_provider ||
         (type.id == precompiled_lookup_start && type.provider == nettrace::runtime_provider);
}

void StartupCollector::observe(const nettrace::Event& event) {
  using enum nettrace::Kind;
  if (startup_.served_request) return;
  switch (event.type->kind) {
    case runtime_information:
      saw_runtime_start_ = true;
      return;
    case assembly_load_start:
      if (loads_.size() >= max_loading_threads) loads_.clear();
      if (auto& open = loads_[event.thread]; open.size() < max_load_depth) open.push_back(event.time);
      return;
    case assembly_load_stop:
      return on_assembly_stop(event);
    case assembly_load:
      return on_assembly(event);
    case own_library_load:
      return on_library(event);
    case r2r_entry_point:
      return on_precompiled(event);
    case jit_start:
      return compilations_.start(event, &work_.reader.file());
    case method_load:
      return on_method_load(event);
    case other:
      return on_other(event);
    default:
      return;
  }
}

void StartupCollector::on_other(const nettrace::Event& event) {
  const nettrace::EventType& type = *event.type;
  if (type.id == precompiled_lookup_start && type.provider == nettrace::runtime_provider) {
    if (lookups_.size() >= max_loading_threads) lookups_.clear();
    lookups_[event.thread] = event.time;
  }
  if (type.provider != hosting_provider) return;
  for (const auto& [id, name] : hosting_milestones) {
    if (id != type.id || (milestones_seen_ & 1U << id) != 0) continue;
    milestones_seen_ |= 1U << id;
    startup_.steps.push_back(
        {StartupStep::Type::milestone, std::string(name), {event.time, 0, event.thread}});
    if (id != request_stop) continue;
    startup_.served_request = true;
    startup_.length = event.time - work_.result.start;
  }
}

void StartupCollector::on_assembly_stop(const nettrace::Event& event) {
  const auto open = loads_.find(event.thread);
  if (open == loads_.end() || open->second.empty()) return;
  const Interval interval{open->second.back(), event.time - open->second.back(), event.thread};
  open->second.pop_back();

  const analysis::AssemblyLoadStop load = analysis::decode_assembly_load_stop(event);
  if (load.was_loaded_before) return;
  std::string name = simple_name(to_utf8(load.name));
  if (name.empty()) name = Names::bounded(file_name(to_utf8(load.path)));
  startup_.assembly_loads.add(interval);
  add_step(startup_.steps, {StartupStep::Type::assembly, load.found ? name : name + " (not found)", interval,
                            static_cast<uint32_t>(open->second.size())});
}

// .NET Core 3.1 sends only this event for a load, and no event when the runtime starts. So the load of
// System.Private.CoreLib is taken as the start.
void StartupCollector::on_assembly(const nettrace::Event& event) {
  std::string name = simple_name(to_utf8(analysis::decode_assembly_name(event)));
  saw_runtime_start_ = saw_runtime_start_ || name == "System.Private.CoreLib";
  add_step(untimed_assemblies_,
           {StartupStep::Type::assembly, std::move(name), {event.time, 0, event.thread}});
}

void StartupCollector::on_library(const nettrace::Event& event) {
  const nettrace::LibraryLoad load = nettrace::decode_library_load(event);
  const Nanos uncertainty = std::clamp<Nanos>(event.time - work_.result.start, 0, load.uncertainty);
  ++startup_.libraries;
  startup_.library_uncertainty = std::max(startup_.library_uncertainty, uncertainty);
  add_step(startup_.steps, {StartupStep::Type::library,
                            Names::bounded(file_name(load.path)),
                            {event.time - uncertainty, uncertainty, event.thread}});
}

void StartupCollector::on_precompiled(const nettrace::Event& event) {
  ++startup_.precompiled_methods;
  if (precompiled_.size() < max_charted_methods) precompiled_.push_back(event.time);
  const auto lookup = lookups_.find(event.thread);
  if (lookup == lookups_.end() || lookup->second == never) return;
  startup_.precompiled_lookups.add({lookup->second, event.time - lookup->second, event.thread});
  lookup->second = never;
}

void StartupCollector::on_method_load(const nettrace::Event& event) {
  const auto started = compilations_.finish(event.thread, analysis::decode_method_load(event));
  if (!started) return;
  const Interval interval{started->time, event.time - started->time, event.thread};
  startup_.jit.add(interval);
  if (compiled_.size() < max_charted_methods) compiled_.push_back(interval.start);
}

void StartupCollector::finish() {
  Aggregates& result = work_.result;
  if (startup_.assembly_loads.count() == 0)
    startup_.steps.insert(startup_.steps.end(), untimed_assemblies_.begin(), untimed_assemblies_.end());
  if (!saw_runtime_start_ || startup_.steps.empty()) return;
  if (!startup_.served_request) startup_.length = result.end - result.start;
  std::ranges::stable_sort(startup_.steps, {}, [](const StartupStep& step) { return step.interval.start; });
  startup_.jit_series = count_over_time(compiled_, result.start, result.start + startup_.length);
  startup_.precompiled_series = count_over_time(precompiled_, result.start, result.start + startup_.length);
  result.startup = std::move(startup_);
}

}  // namespace

CollectorPtr make_startup_collector(Workspace& work) {
  return std::make_unique<StartupCollector>(work);
}

}  // namespace ep::report
