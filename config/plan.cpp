#include "config/plan.hpp"

#include <algorithm>
#include <cmath>

#include "base/text.hpp"
#include "config/lanes.hpp"
#include "config/log_rules.hpp"
#include "config/merge.hpp"
#include "config/presets.hpp"
#include "config/providers.hpp"
#include "config/scalars.hpp"

namespace ep::config {
namespace {

// Whether the runtime can apply this list of event ids to include. With such a list, .NET 10 sends few
// allocation ticks or none.
bool runtime_can_keep_to_ids(const Provider& provider) {
  constexpr uint32_t allocation_tick = 10;
  return provider.events.mode == EventFilter::Mode::include &&
         (provider.name != provider_name::runtime ||
          !std::ranges::binary_search(provider.events.ids, allocation_tick));
}

Provider as_sent(Provider provider, int runtime_major) {
  if (provider.events.mode == EventFilter::Mode::include && !runtime_can_keep_to_ids(provider))
    provider.events = {};
  // On .NET 6 and before, level 0 lets no EventSource event through, and an event without keywords comes only
  // if the request has the session bits.
  provider.level = effective_level(provider.level);
  // The provider `*` passes its arguments to every provider, and some logging rules make the app throw.
  if (provider.name == "*") provider.arguments.erase(argument_name::log_rules);
  if (runtime_major < 8 && is_event_source(provider.name)) provider.keywords |= keyword::event_source_session;
  return provider;
}

// Requests for one provider that share a session.
struct Group {
  Provider merged;
  std::vector<Provider> wanted;
};

bool same_level(const Provider& first, const Provider& other) {
  return effective_level(first.level) == effective_level(other.level);
}

bool both_list_ids(const Provider& first, const Provider& other) {
  return runtime_can_keep_to_ids(first) && runtime_can_keep_to_ids(other);
}

std::vector<Group> join_groups(std::vector<Group> groups,
                               bool (*may_join)(const Provider&, const Provider&)) {
  std::vector<Group> joined;
  for (Group& group : groups) {
    const auto home = std::ranges::find_if(joined, [&](const Group& other) {
      return other.merged.name == group.merged.name && may_join(other.merged, group.merged);
    });
    if (home == joined.end()) {
      joined.push_back(std::move(group));
      continue;
    }
    merge_provider(home->merged, group.merged);
    home->wanted.insert(home->wanted.end(), group.wanted.begin(), group.wanted.end());
  }
  return joined;
}

// Most verbose first.
std::vector<Group> group_requests(std::vector<Provider> requests, int runtime_major) {
  std::ranges::stable_sort(requests, std::greater{},
                           [](const Provider& p) { return effective_level(p.level); });
  std::vector<Group> groups;
  groups.reserve(requests.size());
  for (const Provider& request : requests) groups.push_back({request, {request}});
  groups = join_groups(std::move(groups), same_level);
  // Merging two levels brings events that nobody asked for, unless the runtime filters by event id.
  if (runtime_major >= 10) groups = join_groups(std::move(groups), both_list_ids);
  return groups;
}

void add_sessions(std::vector<SessionPlan>& sessions, Lane lane, const std::vector<Provider>& requests,
                  int runtime_major) {
  const size_t first = sessions.size();
  std::map<std::string, size_t> sessions_with;
  for (const Group& group : group_requests(requests, runtime_major)) {
    const size_t index = first + sessions_with[group.merged.name]++;
    if (index == sessions.size()) sessions.push_back({.may_be_sampled = lane != Lane::whole});
    SessionPlan& session = sessions[index];
    session.providers.push_back(as_sent(group.merged, runtime_major));
    session.wanted.insert(session.wanted.end(), group.wanted.begin(), group.wanted.end());
  }
}

std::string spec_source_name(std::string_view spec) {
  const bool activity_source = spec.starts_with(activity_source_prefix);
  if (activity_source) spec.remove_prefix(activity_source_prefix.size());
  const std::string_view name = trim(spec.substr(0, spec.find_first_of(activity_source ? "/:+" : "/:")));
  return fmt::format("{}{}", activity_source ? activity_source_prefix : "", name.empty() ? "*" : name);
}

}  // namespace

Plan plan(const Policy& policy, int runtime_major) {
  Requests requests = implied_requests(policy, runtime_major);
  requests.providers.insert(requests.providers.begin(), policy.providers.begin(), policy.providers.end());
  Plan result{.library_loads = has_preset(policy, Preset::startup), .warnings = std::move(requests.warnings)};

  std::map<Lane, std::vector<Provider>> own;
  bool keeps_diagnostic_source_whole = false;
  for (const Provider& request : requests.providers) {
    const Lane lane = lane_of(request, policy, runtime_major);
    if (request.name == provider_name::diagnostic_source && lane == Lane::whole)
      keeps_diagnostic_source_whole = true;
    if (request.name == provider_name::logging) {
      result.log_requests.push_back(request);
    } else if (request.name == provider_name::metrics || request.name == provider_name::diagnostic_source) {
      const bool metrics = request.name == provider_name::metrics;
      const auto [entry, is_new] = result.shared.emplace(
          metrics ? SharedProvider::metrics : SharedProvider::diagnostic_source, request);
      if (!is_new) merge_provider(entry->second, request);
    } else {
      own[lane].push_back(request);
    }
  }
  if (!result.log_requests.empty())
    result.shared[SharedProvider::logging] = merge_log_requests(result.log_requests);

  if (policy.budget) result.shared_that_may_be_sampled.insert(SharedProvider::logging);
  if (policy.budget && !keeps_diagnostic_source_whole)
    result.shared_that_may_be_sampled.insert(SharedProvider::diagnostic_source);
  for (const auto& [lane, of_lane] : own) add_sessions(result.sessions, lane, of_lane, runtime_major);
  return result;
}

SessionPlan merge_shared(SharedProvider which, const std::vector<Provider>& requests, int runtime_major,
                         const std::string& client_id) {
  if (requests.empty()) return {};
  if (which == SharedProvider::logging)
    return {{as_sent(merge_log_requests(requests), runtime_major)}, requests};
  Provider merged = requests.front();
  for (const Provider& request : requests) merge_provider(merged, request);
  if (which == SharedProvider::metrics) {
    StringMap& arguments = merged.arguments;
    arguments.erase("ClientId");
    if (runtime_major >= 8) arguments["ClientId"] = client_id;
    arguments["SessionId"] = runtime_major >= 8 ? "SHARED" : client_id;
    arguments.try_emplace(argument_name::meter_interval, "1");
    arguments.try_emplace("MaxTimeSeries", "1000");
    arguments.try_emplace("MaxHistograms", "100");
    // The histogram's event does not say whether its count is a total or an increase. Our metrics assume an
    // increase, so the request asks for that.
    if (const auto base2 = arguments.find("Base2ExponentialHistogram"); base2 != arguments.end())
      base2->second += ";reportDeltas=true";
  }
  return {.providers = {as_sent(merged, runtime_major)}, .wanted = requests};
}

std::vector<std::string> shared_source_names(SharedProvider which, const Provider& request) {
  if (which == SharedProvider::logging) return {};
  const bool metrics = which == SharedProvider::metrics;
  std::vector<std::string> names;
  for (const std::string& entry : metrics ? meters_of(request) : specs_of(request)) {
    // Meter\Instrument names one instrument.
    std::string name = metrics ? entry.substr(0, entry.find('\\')) : spec_source_name(entry);
    if (std::ranges::find(names, name) == names.end()) names.push_back(std::move(name));
  }
  if (names.empty() && !metrics) names.emplace_back("*");
  return names;
}

StringMap for_any_culture(StringMap arguments) {
  for (auto& [name, value] : arguments) {
    if (name != argument_name::counter_interval && name != argument_name::meter_interval) continue;
    const std::optional<double> seconds = parse_real(value);
    if (!seconds || *seconds < 0 || *seconds > 1e9) continue;
    const int64_t milliseconds = std::llround(*seconds * 1000);
    value =
        milliseconds % 1000 == 0 ? std::to_string(milliseconds / 1000) : fmt::format("{}E-3", milliseconds);
  }
  return arguments;
}

std::string format_arguments(const StringMap& arguments) {
  std::vector<std::string> pairs;
  for (const auto& [key, value] : arguments) {
    const char* quote = value.find_first_of(";=") == std::string::npos ? "" : "\"";
    pairs.push_back(fmt::format("{0}={2}{1}{2}", key, value, quote));
  }
  return join(pairs, ";");
}

bool wants(const Provider& wanted, const EventDescription& event) {
  if (event.provider == provider_name::event_pipe) return false;
  if (wanted.name != event.provider && wanted.name != "*") return false;

  // Method loads are marked informational, but come only while some session is verbose.
  const bool method_load = event.provider == provider_name::runtime && (event.id == 143 || event.id == 144);
  const uint32_t level = method_load ? static_cast<uint32_t>(Level::verbose) : event.level;
  if (level > static_cast<uint32_t>(effective_level(wanted.level))) return false;

  const uint64_t keywords =
      event.keywords & (is_event_source(event.provider) ? ~keyword::event_source_session : keyword::all);
  if (keywords != 0 && (keywords & wanted.keywords) == 0 &&
      event.provider != provider_name::sample_profiler) {
    return false;
  }
  const bool listed = std::ranges::binary_search(wanted.events.ids, event.id);
  return listed == (wanted.events.mode == EventFilter::Mode::include);
}

}  // namespace ep::config
