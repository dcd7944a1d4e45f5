// From a policy to the EventPipe sessions that serve it on one version of the runtime.
#pragma once

#include <set>

#include "config/config.hpp"

namespace ep::config {

// The providers of one session, each named once, as they are sent to the runtime.
struct SessionPlan {
  std::vector<Provider> providers;
  // The requests before providers of one name were merged. An event that matches none of them is dropped.
  std::vector<Provider> wanted;
  bool may_be_sampled = false;  // under the policy's budget
  bool operator==(const SessionPlan&) const = default;
};

// Providers that keep one state for the whole process, so all policies must share one session of each.
enum class SharedProvider : uint8_t { diagnostic_source, metrics, logging };

struct Plan {
  // The policy's own sessions, most verbose first. There are several when a provider is needed at two levels.
  // An event that two sessions want is taken from the first. Under a budget, each lane has its own.
  std::vector<SessionPlan> sessions;
  std::map<SharedProvider, Provider> shared;
  std::set<SharedProvider> shared_that_may_be_sampled;
  // The policy's logging requests, unmerged. The entry in `shared` asks the app for at least as much.
  std::vector<Provider> log_requests;
  bool library_loads = false;
  std::vector<std::string> warnings;  // what this runtime cannot give, each with its fix
};

// `runtime_major` is 3 for .NET Core 3.1.
Plan plan(const Policy& policy, int runtime_major);

// The one session that serves several policies' Plan::shared entries. `client_id` must be the same for
// every call of one daemon run, and unlike any other tool's.
SessionPlan merge_shared(SharedProvider which, const std::vector<Provider>& requests, int runtime_major,
                         const std::string& client_id);

// The meters, or the listeners and activity sources, that a Plan::shared entry names. "*" stands for all.
// Activity sources keep their prefix, as a listener may have the same name.
constexpr std::string_view activity_source_prefix = "[AS]";
std::vector<std::string> shared_source_names(SharedProvider which, const Provider& request);

// The app parses intervals by its own culture, where "0.5" can mean 5. This rewrites them without a decimal
// point, as in "500E-3".
StringMap for_any_culture(StringMap arguments);

// key=value;key=value, quoted as the runtime needs.
std::string format_arguments(const StringMap& arguments);

// Whether an event of this description is one that `wanted` asks for.
struct EventDescription {
  std::string_view provider;
  uint32_t id = 0;
  uint64_t keywords = 0;  // as in the stream's metadata
  uint32_t level = 0;
};
bool wants(const Provider& wanted, const EventDescription& event);

// What `check` prints: each policy as it would be sent, then the sinks and triggers. No secrets.
std::string describe(const Config& config);

}  // namespace ep::config
