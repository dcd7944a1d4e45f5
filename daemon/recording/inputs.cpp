#include "daemon/recording/inputs.hpp"

#include "config/lanes.hpp"
#include "config/providers.hpp"
#include "daemon/sources/sampling/samplers.hpp"
#include "daemon/sources/snapshots/core_snapshot.hpp"
#include "daemon/sources/snapshots/heap_snapshot.hpp"
#include "daemon/sources/snapshots/thread_snapshot.hpp"

namespace ep::daemon {
namespace {

Input session_input(const AttachmentPtr& attachment, Selection selection, const SessionSettings& request,
                    const std::optional<PoolKey>& key) {
  return {std::move(selection), [=] { return std::make_shared<SessionSource>(attachment, request, key); },
          key};
}

void add_own_sessions(std::vector<Input>& inputs, const AttachmentPtr& attachment,
                      const config::Policy& policy, const config::Plan& plan) {
  const int major = attachment->process->facts().major;
  for (size_t i = 0; i < plan.sessions.size(); ++i) {
    const uint64_t rundown = i == 0 ? policy.rundown.keywords : 0;
    SessionSettings request{plan.sessions[i].providers, policy.buffer, rundown, policy.stacks};
    const bool may_be_sampled = plan.sessions[i].may_be_sampled;
    if (rundown != 0 || may_be_sampled || !low_rate_pool(request, major)) {
      inputs.push_back(session_input(attachment, {plan, i, request.providers, rundown != 0}, request, {}));
      inputs.back().has_exceptions =
          std::ranges::any_of(request.providers, [](const config::Provider& provider) {
            return provider.name == nettrace::runtime_provider &&
                   (provider.keywords & config::keyword::exception) != 0;
          });
      if (may_be_sampled) inputs.back().event_cost = config::cost_of_event(request.providers, policy.stacks);
      continue;
    }
    // Each provider gets its own source, so that the counters can be stopped near a limit while the rest go
    // on. The sources share the pool's session, so this costs the app nothing.
    for (const config::Provider& provider : plan.sessions[i].providers) {
      request.providers = {provider};
      inputs.push_back(session_input(attachment, {plan, i, request.providers, false}, request,
                                     low_rate_pool(request, major)));
    }
  }
}

}  // namespace

std::vector<Input> plan_inputs(const AttachmentPtr& attachment, const config::Policy& policy,
                               const std::shared_ptr<NameTracker>& names) {
  config::Plan plan = config::plan(policy, attachment->process->facts().major);
  // The first session has the rundown, which must not come at the end of each window.
  if ((plan.sessions.empty() || plan.sessions.front().may_be_sampled) && policy.rundown.keywords != 0)
    plan.sessions.insert(plan.sessions.begin(), {empty_session().providers, {}});
  std::vector<Input> inputs;
  add_own_sessions(inputs, attachment, policy, plan);
  for (const auto& [which, request] : plan.shared) {
    const bool is_logging = which == config::SharedProvider::logging;
    inputs.push_back(session_input(attachment,
                                   is_logging ? Selection(plan.log_requests) : Selection(which, request),
                                   {{request}, policy.buffer, 0, policy.stacks}, PoolKey{which}));
    if (plan.shared_that_may_be_sampled.contains(which))
      inputs.back().event_cost = config::cost_of_event({request}, policy.stacks);
  }
  if (policy.cpu)
    inputs.push_back({{}, [=, cpu = *policy.cpu] { return make_cpu_source(attachment, cpu, names); }});
  if (plan.library_loads) inputs.push_back({{}, [=] { return make_library_source(attachment->process); }});
  if (policy.snapshot == config::Snapshot::heap)
    inputs.push_back({{}, [=] { return make_heap_snapshot(attachment, policy); }});
  if (policy.snapshot == config::Snapshot::core)
    inputs.push_back({{}, [=] { return make_core_snapshot(attachment, policy); }});
  if (policy.snapshot == config::Snapshot::threads) {
    inputs.push_back({{}, [=] { return make_thread_snapshot(attachment, names, policy); }});
  }
  return inputs;
}

}  // namespace ep::daemon
