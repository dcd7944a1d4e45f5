#include "daemon/sources/eventpipe/shared_providers.hpp"

#include "config/log_rules.hpp"
#include "config/providers.hpp"
#include "nettrace/payload.hpp"

namespace ep::daemon {
namespace {

using config::SharedProvider;

// Rules that before_first_logger() cannot express are sent at the app's first log record, or after this long.
constexpr Nanos longest_wait_for_logger = 3 * second;
constexpr Nanos suspicious_silence = minute;
constexpr uint64_t logging_meta_keyword = 0x1;

const std::string& metrics_client_id() {
  static const std::string id = fmt::format("eventpiped-{:x}", utc_now());
  return id;
}

// Makes a warning from an event in which the Metrics provider reports a limit or a conflict. Empty for other
// events.
std::string metrics_conflict(uint32_t id, const nettrace::PayloadReader& fields) {
  if (id == 12 || id == 13) {
    return fmt::format(
        "meters: some {} are left out, as each combination of tags counts towards a limit; to raise it, add "
        "`providers: [{{name: {}, arguments: {{Metrics: METER, {}: 5000}}}}]` to the policy",
        id == 12 ? "time series" : "histograms", config::provider_name::metrics,
        id == 12 ? "MaxTimeSeries" : "MaxHistograms");
  }
  if (id == 15 && fields.text("runningSessionId") != metrics_client_id() &&
      fields.text("runningSessionId") != "SHARED") {
    return fmt::format(
        "meters: conflict with another tool's session ({}), whose meters and interval stay in force; "
        "stop that tool and change this policy's revision",
        fields.text("runningSessionId"));
  }
  if (id == 17 && fields.text("clientId") == metrics_client_id()) {
    return fmt::format(
        "meters: conflict with another tool, whose settings stay in force (interval {}s, MaxHistograms {}, "
        "MaxTimeSeries {}); use the same settings, or stop that tool",
        fields.text("expectedRefreshInterval"), fields.text("expectedMaxHistograms"),
        fields.text("expectedMaxTimeSeries"));
  }
  return {};
}

}  // namespace

std::vector<config::Provider> SharedProviderState::merge(
    const std::vector<config::Provider>& requests) const {
  std::vector<config::Provider> merged =
      config::merge_shared(which_, requests, runtime_major_, metrics_client_id()).providers;
  if (which_ != SharedProvider::logging || merged.empty() || runtime_major_ > 10) return merged;
  const config::Provider early = config::before_first_logger(merged.front());
  const bool is_covered = config::is_covered_before_first_logger(merged.front());
  const bool is_exact = is_covered && config::merge_log_requests({early}) == merged.front();
  if (is_exact || (!has_logged_ && (is_covered || next_change() != never))) merged.front() = early;
  return merged;
}

Timestamp SharedProviderState::next_change() const {
  const Timestamp due = created_at_ + longest_wait_for_logger;
  return which_ == SharedProvider::logging && monotonic_now() < due ? due : never;
}

bool SharedProviderState::observe(const nettrace::Block& block) {
  if (which_ == SharedProvider::logging) {
    const auto is_record = [&](const nettrace::TypeCount& count) {
      return (*block.types)[count.type_id]->provider == config::provider_name::logging;
    };
    return std::ranges::any_of(block.type_counts, is_record) && !std::exchange(has_logged_, true);
  }
  if (which_ != SharedProvider::metrics) return false;
  nettrace::PayloadReader fields;
  for (nettrace::RowReader rows(block); rows.next();) {
    const nettrace::Event& event = rows.row();
    if (event.type->kind != nettrace::Kind::metrics || event.type->id < 12 || !fields.read(event)) continue;
    std::string conflict = metrics_conflict(event.type->id, fields);
    if (!conflict.empty()) conflicts_[event.type->id] = std::move(conflict);
  }
  return false;
}

std::vector<std::string> SharedProviderState::warnings() const {
  std::vector<std::string> all;
  all.reserve(conflicts_.size() + 1);
  for (const auto& [id, conflict] : conflicts_) all.push_back(conflict);
  if (which_ == SharedProvider::logging && !has_logged_ &&
      monotonic_now() - created_at_ > suspicious_silence) {
    all.emplace_back(
        "no log record has come: the app has logged nothing that the rules allow, or it lacks the "
        "EventSource "
        "logger (after ClearProviders(), call AddEventSourceLogger())");
  }
  return all;
}

std::optional<SessionSettings> SharedProviderState::adjustment(const SessionSettings& open,
                                                               const SessionSettings& wanted) const {
  if (which_ != SharedProvider::logging || wanted.providers.empty()) return std::nullopt;
  config::Provider provider = wanted.providers.front();
  const config::Provider& base = open.providers.front();
  const bool receives_enough = (provider.keywords & ~base.keywords) == 0 && open.stacks == wanted.stacks;
  // Rules without a level take the most verbose of all the sessions' levels.
  const bool names_levels = provider == config::merge_log_requests({provider});
  if (!receives_enough || (!names_levels && !has_logged_ && provider.level < base.level)) return std::nullopt;
  if (has_logged_) provider = config::merge_log_requests({provider});
  provider.keywords = logging_meta_keyword;
  return SessionSettings{{std::move(provider)}, mebibyte, 0, wanted.stacks};
}

}  // namespace ep::daemon
