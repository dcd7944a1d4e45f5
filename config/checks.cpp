#include "config/checks.hpp"

#include <algorithm>

#include "base/text.hpp"
#include "config/merge.hpp"
#include "config/plan.hpp"
#include "config/presets.hpp"
#include "config/providers.hpp"
#include "config/request_specs.hpp"
#include "config/yields.hpp"

namespace ep::config {
namespace {

// Measures the request as CollectTracing5, the longest form. Counting UTF-8 bytes as UTF-16 units can only
// overestimate.
Status check_request_size(const SessionPlan& session) {
  constexpr size_t fixed_bytes = 45;
  constexpr size_t fixed_bytes_per_provider = 29;
  size_t bytes = fixed_bytes;
  for (const Provider& provider : session.providers) {
    bytes += fixed_bytes_per_provider +
             2 * (provider.name.size() + format_arguments(provider.arguments).size()) +
             4 * provider.events.ids.size();
  }
  if (bytes <= max_request_bytes) return {};
  return fail(
      "the request would take {} bytes, and the runtime accepts {}; use fewer or shorter providers, "
      "arguments and meters",
      bytes, max_request_bytes);
}

Status check_shared_request_size(SharedProvider which, const Provider& request) {
  const std::string longest_client_id(64, 'x');
  return check_request_size(merge_shared(which, {request}, newest_runtime, longest_client_id));
}

template <typename Definition>
std::vector<std::string_view> names_in(const std::map<std::string, Definition>& definitions) {
  std::vector<std::string_view> names;
  names.reserve(definitions.size());
  for (const auto& entry : definitions) names.emplace_back(entry.first);
  return names;
}

// Absent for a sink that neither keeps nor uploads files.
std::optional<Format> format_of_files(const Sink& sink) {
  if (const auto* file = std::get_if<FileSink>(&sink.settings)) return file->format;
  if (const auto* http = std::get_if<HttpSink>(&sink.settings)) return http->spool.format;
  if (const auto* s3 = std::get_if<S3Sink>(&sink.settings)) return s3->spool.format;
  if (const auto* azure = std::get_if<AzureBlobSink>(&sink.settings)) return azure->spool.format;
  return std::nullopt;
}

// Says what the sink accepts and what to add to the policy. Empty if the policy already gives the sink
// something.
std::string_view missing_for(const Sink& sink, const Policy& policy) {
  const auto* otlp = std::get_if<OtlpSink>(&sink.settings);
  const std::optional<Format> format = format_of_files(sink);
  if (policy.takes_large_snapshot() && format != Format::nettrace)
    return "no heap snapshot or core; use a `file`, `http`, `s3` or `azure-blob` sink with the format "
           "nettrace";
  const bool takes_profiles = std::holds_alternative<PyroscopeSink>(sink.settings) || format == Format::pprof;
  if (takes_profiles && !yields_profiles(policy)) {
    return "profiles; add `cpu: true`, or `stacks: true` and one of the presets allocations, contention and "
           "exceptions";
  }
  const bool takes_logs = otlp != nullptr && otlp->logs;
  if (takes_logs && !yields_events(policy))
    return "events and metrics, but no CPU samples; add a preset or a provider";
  const bool takes_metrics = otlp != nullptr || std::holds_alternative<PrometheusSink>(sink.settings);
  if (takes_metrics && !takes_logs && !yields_metrics(policy)) {
    return "metrics; add `meters`, or one of the presets counters, gc, contention, exceptions, thread-pool "
           "and jit";
  }
  return {};
}

// The folder and the format, for a sink that writes files. Spellings of one path compare equal.
std::optional<std::pair<std::string, Format>> files_written_by(const Sink& sink) {
  const auto* file = std::get_if<FileSink>(&sink.settings);
  const auto* ring = std::get_if<RingSink>(&sink.settings);
  if (file == nullptr && ring == nullptr) return std::nullopt;
  const std::string& directory = file != nullptr ? file->directory : ring->directory;
  std::vector<std::string> parts;
  for (const std::string_view part : split(directory, '/')) {
    if (part == ".." && !parts.empty() && parts.back() != "..") {
      parts.pop_back();
    } else if (!part.empty() && part != ".") {
      parts.emplace_back(part);
    }
  }
  return std::pair((directory.starts_with('/') ? "/" : "") + join(parts, "/"),
                   file != nullptr ? file->format : Format::nettrace);
}

bool feeds(const Policy& policy, const std::string& sink) {
  return std::ranges::find(policy.sinks, sink) != policy.sinks.end();
}

// Says what to add to the policy so that it collects the trigger's data. Empty if it already does.
std::string missing_for(const Trigger& trigger, const Policy& policy) {
  if (const auto* condition = std::get_if<MetricCondition>(&trigger.when)) {
    const BuiltinMetric* builtin = find_builtin_metric(condition->metric);
    if (builtin != nullptr && builtin->preset == Preset::exceptions && !condition->labels.empty()) {
      // The EventCounter has only the total.
      BuiltinMetric from_meter = *builtin;
      from_meter.meter_only = true;
      if (collects(policy, Preset::exceptions) || collects(policy, from_meter)) return {};
      return condition->metric + " with labels; add the preset exceptions";
    }
    if (collects_request_metric(policy, condition->metric)) return {};
    if (builtin != nullptr ? collects(policy, *builtin) : collects_app_metrics(policy)) return {};
    if (builtin != nullptr && builtin->meter_only)
      return condition->metric + "; add System.Runtime to `meters`, which needs .NET 9 or later";
    if (builtin != nullptr)
      return fmt::format("{}; add the preset {}", builtin->name, to_text(builtin->preset));
    return condition->metric +
           "; add its meter to `meters`, its provider with the argument "
           "EventCounterIntervalSec, or the preset counters";
  }
  if (std::holds_alternative<ExceptionCondition>(trigger.when)) {
    return collects(policy, Preset::exceptions) ? "" : "exceptions; add the preset exceptions";
  }
  if (const auto* condition = std::get_if<EventCondition>(&trigger.when)) {
    if (collects_provider(policy, condition->provider)) return {};
    return fmt::format("events of {}; add it to `providers`", condition->provider);
  }
  if (std::holds_alternative<SymptomCondition>(trigger.when))
    return collects(policy, Preset::counters) ? "" : "the runtime's counters; add the preset counters";
  if (std::holds_alternative<FindingCondition>(trigger.when))
    return policy.enabled ? "" : "anything, so there would be no finding; add a policy";
  return policy.enabled ? "" : "anything, so no exit would be seen; add a policy";
}

// clang-format off
constexpr auto runtime_counter_names = std::to_array<std::string_view>({
    "active-timer-count", "alloc-rate", "assembly-count", "cpu-usage", "exception-count", "gc-committed",
    "gc-fragmentation", "gc-heap-size", "gen-0-gc-budget", "gen-0-gc-count", "gen-0-size", "gen-1-gc-count",
    "gen-1-size", "gen-2-gc-count", "gen-2-size", "il-bytes-jitted", "loh-size", "methods-jitted-count",
    "monitor-lock-contention-count", "poh-size", "threadpool-completed-items-count", "threadpool-queue-length",
    "threadpool-thread-count", "time-in-gc", "time-in-jit", "total-pause-time-by-gc", "working-set"});
// clang-format on

// Only the app knows the names of its instruments and counters, so this is false only if the name fits none
// of the policy's providers.
bool may_collect(const Policy& policy, const std::string& metric) {
  if (collects_request_metric(policy, metric)) return true;
  const auto may_send = [&](const Provider& provider) {
    if (provider.name == provider_name::metrics) return true;
    if (!provider.arguments.contains(argument_name::counter_interval)) return false;
    if (metric.starts_with(provider.name + ".")) return true;
    if (provider.name != provider_name::runtime_counters) return metric.find('.') == std::string::npos;
    return std::ranges::count(runtime_counter_names, std::string_view(metric)) > 0;
  };
  return std::ranges::any_of(policy.providers, may_send) ||
         std::ranges::any_of(implied_requests(policy, newest_runtime).providers, may_send);
}

class Checker {
 public:
  Checker(const Config& config, const std::set<std::string>& faulty, Reading& reading)
      : config_(&config), faulty_(&faulty), reading_(&reading) {}

  void run() {
    for (const auto& [name, sink] : config_->sinks) {
      if (std::holds_alternative<PrometheusSink>(sink.settings) && !config_->http_listen && sound("http")) {
        error("sinks." + name,
              "is served on http.listen, which is not set; add `http: {listen: 127.0.0.1:9464}`");
      }
    }
    for (const auto& [name, policy] : config_->policies) {
      const std::string key = "policies." + name;
      check_sinks_of(key, policy);
      if (!sound(key)) continue;
      if (const Status fits = check_request_sizes(policy); !fits) {
        error(key, fits.error().message);
      } else if (policy.enabled) {
        note_process_wide_settings(policy);
      }
    }
    for (const auto& [name, trigger] : config_->triggers) check_trigger("triggers." + name, trigger);
  }

 private:
  bool sound(const std::string& key) const { return !faulty_->contains(key); }
  bool all_policies_sound() const {
    return std::ranges::none_of(*faulty_, [](const std::string& key) { return key.starts_with("policies"); });
  }
  void error(const std::string& key, std::string message) {
    reading_->errors.push_back(reading_->problem_at(key, std::move(message)));
  }
  void warn(const std::string& key, std::string message) {
    reading_->warnings.push_back(reading_->problem_at(key, std::move(message)));
  }

  void check_sinks_of(const std::string& key, const Policy& policy) {
    const bool collects_something = policy.cpu || policy.snapshot || collects_provider(policy, "*");
    if (sound(key)) {
      if (!collects_something)
        error(key, "collects nothing; give it `presets`, `providers`, `meters`, `logs`, `cpu` or `snapshot`");
      if (policy.sinks.empty() && config_->triggers.empty()) error(key + ".sinks", "names no sink");
    }
    std::map<std::pair<std::string, Format>, std::string> writers;
    for (const std::string& name : policy.sinks) {
      const auto sink = config_->sinks.find(name);
      if (sink == config_->sinks.end()) {
        if (sound("sinks")) error(key + ".sinks", unknown_word("sink", name, names_in(config_->sinks)));
        continue;
      }
      if (!sound(key) || !sound("sinks." + name) || !collects_something) continue;
      if (const std::string_view missing = missing_for(sink->second, policy); !missing.empty()) {
        error(key + ".sinks",
              fmt::format("nothing would reach the sink '{}', which takes {}", name, missing));
      }
      const auto files = files_written_by(sink->second);
      if (files && !writers.emplace(*files, name).second) {
        error(key + ".sinks",
              fmt::format(
                  "the sinks '{}' and '{}' would delete each other's files; give each its own directory",
                  writers.at(*files), name));
      }
    }
  }

  // A provider has one state for the whole process, whichever session set it.
  void note_process_wide_settings(const Policy& policy) {
    const Plan planned = plan(policy, newest_runtime);
    for (const SessionPlan& session : planned.sessions) {
      for (const Provider& provider : session.providers)
        note_interval(policy, provider, argument_name::counter_interval);
    }
    for (const auto& [which, provider] : planned.shared) {
      note_shared_request(policy, which, provider);
      if (which == SharedProvider::metrics) note_interval(policy, provider, argument_name::meter_interval);
      if (which == SharedProvider::diagnostic_source) note_specs(policy, specs_of(provider));
    }
  }

  void note_shared_request(const Policy& policy, SharedProvider which, const Provider& request) {
    Provider& so_far = shared_.try_emplace(which, request).first->second;
    Provider merged = so_far;
    merge_provider(merged, request);
    if (const Status fits = check_shared_request_size(which, merged); !fits) {
      error("policies." + policy.name,
            fmt::format("all policies share one session of {}: {}", request.name, fits.error().message));
    } else {
      so_far = std::move(merged);
    }
  }

  void note_interval(const Policy& policy, const Provider& provider, const char* argument) {
    const std::optional<double> seconds = numeric_argument(provider, argument);
    if (!seconds) return;
    const auto& [other, other_seconds] =
        intervals_.try_emplace(provider.name, policy.name, *seconds).first->second;
    if (other_seconds == *seconds) return;
    warn("policies." + policy.name, fmt::format("reads {} every {}s, and the policy '{}' every {}s; a "
                                                "process that has both uses the shorter for both",
                                                provider.name, *seconds, other, other_seconds));
  }

  void note_specs(const Policy& policy, std::vector<std::string> specs) {
    // The specs of the preset requests change no trace, and their events reach no other policy.
    const std::string of_requests = request_specs();
    const auto is_of_requests = [&](const std::string& spec) {
      return std::ranges::count(split(of_requests, '\n'), spec) > 0;
    };
    if (std::erase_if(specs, is_of_requests) > 0 && specs.empty()) return;
    const std::string key = "policies." + policy.name;
    for (const std::string& spec : specs) {
      const std::string filter = spec.substr(0, spec.find(':'));
      if (!filter.starts_with("[AS]") || lowercase(filter).ends_with("-parentratiosampler(0.0)")) continue;
      warn(key + ".providers",
           fmt::format(
               "the spec {} can change the app's own trace sampling, and so that of the services it "
               "calls; the suffix /-ParentRatioSampler(0.0) does not (.NET 9 and later), nor /-Propagate "
               "up to .NET 9",
               filter));
    }
    if (!first_specs_) first_specs_.emplace(policy.name, specs);
    if (first_specs_->second == specs) return;
    warn(key, fmt::format("has other DiagnosticSource specs than the policy '{}'; a process has one list, so "
                          "where they name "
                          "the same source, each gets the other's events too",
                          first_specs_->first));
  }

  void check_trigger(const std::string& key, const Trigger& trigger) {
    if (!trigger.dump.empty()) check_dump(key + ".dump", trigger.dump);
    for (const std::string& policy : trigger.start) check_start(key + ".start", policy);
    if (!sound(key) || !all_policies_sound()) return;
    // The policy that a trigger starts cannot supply that trigger's data, because it runs only after the
    // firing.
    const auto any_policy = [&](const auto& test) {
      return std::ranges::any_of(config_->policies, [&](const auto& entry) {
        const Policy& policy = entry.second;
        const bool started_by_it =
            policy.start == Start::trigger && std::ranges::count(trigger.start, policy.name) > 0;
        return policy.enabled && !started_by_it && test(policy);
      });
    };
    if (!any_policy([&](const Policy& policy) { return missing_for(trigger, policy).empty(); })) {
      error(key + ".when", "no enabled policy collects " + missing_for(trigger, Policy{.enabled = false}));
      return;
    }
    const auto* condition = std::get_if<MetricCondition>(&trigger.when);
    if (condition == nullptr || find_builtin_metric(condition->metric) != nullptr) return;
    if (any_policy([&](const Policy& policy) { return may_collect(policy, condition->metric); })) return;
    warn(key + ".when", fmt::format("may never fire: {} does not look like a counter of any provider that is "
                                    "collected; if it is an instrument, add its meter to `meters`",
                                    condition->metric));
  }

  void check_dump(const std::string& key, const std::string& name) {
    if (!sound("sinks") || !sound("sinks." + name)) return;
    const auto sink = config_->sinks.find(name);
    if (sink == config_->sinks.end()) {
      error(key, unknown_word("sink", name, names_in(config_->sinks)));
    } else if (!std::holds_alternative<RingSink>(sink->second.settings)) {
      error(key, fmt::format("only a ring can be dumped, and '{}' has the type {}", name,
                             type_name(sink->second)));
    } else if (all_policies_sound() && std::ranges::none_of(config_->policies, [&](const auto& entry) {
                 return entry.second.enabled && feeds(entry.second, name);
               })) {
      error(key,
            fmt::format("the ring '{}' would be empty; add it to the `sinks` of an enabled policy", name));
    }
  }

  void check_start(const std::string& key, const std::string& name) {
    if (!sound("policies") || !sound("policies." + name)) return;
    const auto policy = config_->policies.find(name);
    if (policy == config_->policies.end()) {
      error(key, unknown_word("policy", name, names_in(config_->policies)));
    } else if (policy->second.start != Start::trigger && !policy->second.every) {
      error(key, fmt::format("the policy '{}' needs `start: trigger`, or `every`", name));
    } else if (!policy->second.enabled) {
      warn(key, fmt::format("the policy '{}' is not enabled, so it will not start", name));
    }
  }

  const Config* config_;
  const std::set<std::string>* faulty_;
  Reading* reading_;
  std::map<SharedProvider, Provider> shared_;
  std::map<std::string, std::pair<std::string, double>> intervals_;  // the first policy to ask each provider
  std::optional<std::pair<std::string, std::vector<std::string>>> first_specs_;
};

}  // namespace

void check_config(const Config& config, const std::set<std::string>& faulty, Reading& reading) {
  Checker(config, faulty, reading).run();
}

Status check_request_sizes(const Policy& policy) {
  // The unmerged providers are checked first, because merging a huge list would be slow.
  if (Status fits = check_request_size({.providers = policy.providers}); !fits) return fits;
  for (const int version : runtime_versions) {
    const Plan planned = plan(policy, version);
    for (const SessionPlan& session : planned.sessions) {
      if (Status fits = check_request_size(session); !fits) return fits;
    }
    for (const auto& [which, provider] : planned.shared) {
      if (Status fits = check_shared_request_size(which, provider); !fits) return fits;
    }
  }
  return {};
}

}  // namespace ep::config
