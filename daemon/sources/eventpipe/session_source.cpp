#include "daemon/sources/eventpipe/session_source.hpp"

#include <algorithm>

#include "config/providers.hpp"
#include "daemon/sources/eventpipe/session_pool.hpp"

namespace ep::daemon {
namespace {

namespace provider_name = config::provider_name;

// .NET 9 and 10 can deadlock if they exit during their first collection of meters. Short programs are the
// most likely to, so meters are enabled only this long after the app's start-up.
constexpr Nanos meters_delay = 3 * second;
constexpr Nanos silence_before_test = 2 * second;
constexpr Nanos test_retry = 10 * second;

// The events of the presets gc, thread-pool and jit, and those that name methods.
constexpr std::array<uint32_t, 27> low_rate_events{1,   2,   3,   4,   7,   8,   9,   35,  50,
                                                   51,  54,  55,  59,  85,  143, 144, 145, 152,
                                                   159, 190, 204, 205, 280, 281, 282, 283, 284};

constexpr const char* event_source_is_off =
    "EventSource is switched off in the app, so counters, meters, logs and its own events cannot come; set "
    "EventSourceSupport to true in its project, or System.Diagnostics.Tracing.EventSource.IsSupported in its "
    "runtimeconfig.json";

// These run the class libraries' code inside the app, under the lock that every new EventSource needs.
bool runs_code_when_enabled(const config::Provider& provider) {
  return provider.name == provider_name::metrics || provider.name == provider_name::diagnostic_source ||
         provider.arguments.contains(config::argument_name::counter_interval);
}

bool allocates_in_app(const config::Provider& provider) {
  return runs_code_when_enabled(provider) || provider.name == provider_name::logging;
}

bool comes_from_event_source(const config::Provider& provider) {
  return config::is_event_source(provider.name) && provider.name != "*" &&
         provider.name != empty_session().providers.front().name;
}

bool has_low_rate(const config::Provider& provider) {
  if (provider.name == provider_name::runtime_counters)
    return provider.keywords == 0 || provider.keywords == config::keyword::event_source_session;
  return provider.name == provider_name::runtime && provider.arguments.empty() &&
         (provider.keywords & ~config::keyword::of_low_rate_events) == 0 &&
         provider.events.mode == config::EventFilter::Mode::include &&
         std::ranges::includes(low_rate_events, provider.events.ids);
}

}  // namespace

bool can_deadlock_start_up(const SessionSettings& settings) {
  return std::ranges::any_of(settings.providers, runs_code_when_enabled);
}

std::optional<PoolKey> low_rate_pool(const SessionSettings& request, int runtime_major) {
  if (request.stacks || request.buffer != SessionSettings().buffer ||
      !std::ranges::all_of(request.providers, has_low_rate)) {
    return std::nullopt;
  }
  PoolKey key;
  for (const config::Provider& provider : request.providers) {
    if (runtime_major < 10 && provider.name == provider_name::runtime) key.level = provider.level;
  }
  return key;
}

SessionSource::SessionSource(AttachmentPtr attachment, SessionSettings request, std::optional<PoolKey> key)
    : Source(attachment->process),
      attachment_(std::move(attachment)),
      request_(std::move(request)),
      key_(key) {}

bool SessionSource::needs_event_source() const {
  return std::ranges::any_of(request_.providers, comes_from_event_source);
}

io::Task<Status> SessionSource::wait_until_safe() {
  if (key_ && key_->provider == config::SharedProvider::metrics) co_await wait_out_start_up(meters_delay);
  if (can_deadlock_start_up(request_) && !process_->start_up.is_suspended()) co_await wait_out_start_up();
  // All sources that start together wait for the same read, and so join their pool before it opens.
  co_await attachment_->room->look();
  if (stopping_ || std::ranges::none_of(request_.providers, allocates_in_app)) co_return Status();
  Status room = co_await attachment_->room->admit(managed_provider_cost);
  co_return room;
}

io::Task<Status> SessionSource::run() {
  Status status = attachment_->ended_threads.check(request_.providers, monotonic_now());
  if (status) status = co_await wait_until_safe();
  if (!status || stopping_) co_return status;
  pool_ = SessionPool::join(attachment_, key_, *this);
  joined_at_ = monotonic_now();
  io::Task<Status> staying = io::caught(stay_in_pool());
  status = co_await std::move(staying);
  pool_->leave(*this);
  co_return status;
}

io::Task<Status> SessionSource::stay_in_pool() {
  const bool allocates = std::ranges::any_of(request_.providers, allocates_in_app);
  const bool is_useless_if_off =
      needs_event_source() && std::ranges::all_of(request_.providers, comes_from_event_source);
  Status reason_to_leave;
  Timestamp test_at = needs_event_source() ? joined_at_ + silence_before_test : never;
  while (!outcome_ && !ended()) {
    if (monotonic_now() >= test_at) {
      if (header_ && monotonic_now() >= process_->start_up.over_at())
        attachment_->event_sources.test(attachment_);
      test_at = attachment_->event_sources.is_settled() ? never : monotonic_now() + test_retry;
    }
    if (allocates && !stopping_) reason_to_leave = attachment_->room->check_running(managed_provider_cost);
    if (is_useless_if_off && !stopping_ && attachment_->event_sources.is_off())
      reason_to_leave = Error{event_source_is_off, ENOTSUP};
    if (!stopping_) must_leave_at_once_ = !reason_to_leave && reason_to_leave.error().code == ENOSPC;
    if (reason_to_leave && !stopping_)
      reason_to_leave = attachment_->ended_threads.check(request_.providers, monotonic_now());
    if (!reason_to_leave) stop();
    co_await process_->changed.wait(test_at);
  }
  co_return reason_to_leave ? outcome_.value_or(Status()) : reason_to_leave;
}

void SessionSource::on_stop() {
  if (pool_) pool_->members_changed();
}

void SessionSource::on_abort() {
  if (pool_) pool_->member_aborted();
}

void SessionSource::receive(const nettrace::BlockPtr& block) {
  for (const auto [type_id, count] : block->type_counts) {
    has_counters_ = has_counters_ || (*block->types)[type_id]->kind == nettrace::Kind::event_counters;
  }
  emit(block);
}

std::optional<Nanos> SessionSource::counter_interval() const {
  for (const config::Provider& provider : request_.providers) {
    const auto seconds = config::numeric_argument(provider, config::argument_name::counter_interval);
    if (seconds && *seconds > 0 && provider.name == provider_name::runtime_counters)
      return static_cast<Nanos>(std::min(*seconds, 1e6) * second);
  }
  return std::nullopt;
}

std::vector<std::string> SessionSource::rundown_warnings() const {
  const Session* session = pool_ ? pool_->session() : nullptr;
  if (session == nullptr || request_.rundown_keywords == 0) return {};
  return session->shortfalls().of_rundown;
}

std::vector<std::string> SessionSource::warnings() const {
  if (!pool_ || (outcome_ && !*outcome_)) return {};
  std::vector<std::string> all = pool_->warnings();
  for (std::string& warning : rundown_warnings()) all.push_back(std::move(warning));
  if (pool_->session() != nullptr && pool_->session()->settings().stacks && !request_.stacks) {
    all.push_back(
        fmt::format("stacks: false cannot be honoured for {}, whose one session is shared with a policy "
                    "that wants stacks: they are left out of the output, but the app still collects them",
                    request_.providers.front().name));
  }
  const std::optional<Nanos> interval = counter_interval();
  if (needs_event_source() && attachment_->event_sources.is_off()) {
    all.emplace_back(event_source_is_off);
  } else if (interval && header_ && !ended() && !has_counters_ &&
             monotonic_now() - joined_at_ > 3 * *interval + 10 * second) {
    all.emplace_back(
        "no counter has come: the app is paused, has EventSource switched off, or could not start the "
        "counters' thread");
  }
  return all;
}

bool SessionSource::is_mute() const {
  return pool_ && pool_->session() != nullptr && pool_->session()->is_mute();
}

Timestamp SessionSource::complete_until(Timestamp now) const {
  return pool_ ? pool_->complete_until(now) : now - arrival_delay;
}

}  // namespace ep::daemon
