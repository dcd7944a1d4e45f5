#include "daemon/sources/eventpipe/session.hpp"

#include <algorithm>

#include "config/plan.hpp"
#include "config/providers.hpp"

namespace ep::daemon {
namespace {

constexpr Nanos stop_timeout = 10 * second;
// A flush arrives in pieces. After this long a silence, it is over.
constexpr Nanos flush_silence = 30 * millisecond;
constexpr size_t small_read = 4 * kibibyte;
constexpr size_t large_read = 64 * kibibyte;

Result<ipc::TracingRequest> make_request(const SessionSettings& settings) {
  std::vector<ipc::ProviderRequest> providers;
  providers.reserve(settings.providers.size());
  for (const config::Provider& provider : settings.providers) {
    providers.push_back({provider.name, provider.keywords, static_cast<uint32_t>(provider.level),
                         config::format_arguments(provider.arguments),
                         provider.events.mode == config::EventFilter::Mode::include, provider.events.ids});
  }
  return ipc::TracingRequest::make(std::move(providers), settings.buffer, settings.rundown_keywords,
                                   settings.stacks);
}

bool has_sampler(const SessionSettings& settings) {
  return std::ranges::any_of(settings.providers, [](const config::Provider& provider) {
    return provider.name == nettrace::sampler_provider;
  });
}

// These run the class libraries' code inside the app, under the lock that every new EventSource needs.
bool runs_code_in_app(const config::Provider& provider) {
  return provider.name == config::provider_name::metrics ||
         provider.name == config::provider_name::diagnostic_source ||
         provider.arguments.contains(config::argument_name::counter_interval);
}

}  // namespace

SessionSettings empty_session() {
  return {.providers = {{.name = "EventPiped-Nothing"}}, .buffer = mebibyte};
}

Session::Session(ProcessPtr process, SessionSettings settings)
    : Source(std::move(process)), settings_(std::move(settings)) {}

io::Task<Status> Session::run() {
  auto request = make_request(settings_);
  if (!request) co_return request.error();
  if (std::ranges::any_of(settings_.providers, runs_code_in_app) && !process_->start_up.is_suspended()) {
    co_await wait_out_start_up();
    if (stopping_) co_return Status();
  }
  requested_at_ = monotonic_now();
  auto opened = co_await process_->client().start_tracing(std::move(*request));
  if (!opened) {
    const int code = opened.error().code;
    if (code == ECONNREFUSED || code == ECONNRESET || code == ENOENT || code == EPIPE)
      process_->suspect_exit();
    co_return fail("cannot start a session: {}", opened.error().message);
  }
  if (ended()) co_return Status();

  stream_ = std::move(opened->stream);
  warnings_ = std::move(opened->shortfalls);
  process_->session_opened();
  if (has_sampler(settings_)) process_->sampler_windows.open(requested_at_);
  set_streaming();
  io::spawn(shared_from_this(), stop_when_asked(opened->session_id));

  // Whatever goes wrong, the stream must be closed: one that is open and unread hangs the app's exit.
  io::Task<Status> reading = io::caught(read_to_end());
  Status status = co_await std::move(reading);
  stream_->close();
  wake_.notify();
  if (has_sampler(settings_)) process_->sampler_windows.close(monotonic_now());
  using enum Process::SessionEnd;
  const bool was_cut = peer_closed_ && !reader_.ended();
  process_->session_ended(was_cut ? cut : reader_.ended() && !stop_sent_ ? end_tag : by_us);
  if (was_cut) co_return fail("the session's stream broke off");
  co_return status;
}

io::Task<Status> Session::read_to_end() {
  size_t read_size = small_read;
  while (!reader_.ended()) {
    const Result<size_t> count = co_await stream_->read_some(reader_.prepare(read_size));
    if (!stream_->is_open())
      co_return fail("the session did not stop in time, so its last events are missing");
    peer_closed_ = !count || *count == 0;
    if (peer_closed_) break;
    reader_.commit(*count);
    last_read_at_ = monotonic_now();
    if (Status handled = handle_input(); !handled) co_return handled;
    // Hundreds of quiet sessions must not each hold the buffer that a flood needs.
    if (*count == read_size) {
      read_size = std::min(read_size * 4, large_read);
    } else if (*count < read_size / 8 && read_size > small_read) {
      read_size = small_read;
      reader_.shrink();
    }
  }
  co_return Status();
}

Status Session::handle_input() {
  using enum nettrace::StreamReader::Step;
  for (auto step = reader_.next(); step != need_more && step != end; step = reader_.next()) {
    if (step == failed) return fail("the runtime's stream cannot be read: {}", reader_.error()->message);
    if (step == header) {
      adopt_clock();
      process_->start_up.saw_header(last_read_at_);
      process_->changed.notify();
      if (on_header && !ended()) on_header();
    }
    if (const uint64_t newly_lost = reader_.lost() - std::exchange(reported_lost_, reader_.lost())) {
      emit(nettrace::Gap{nettrace::GapReason::runtime_buffer, newly_lost, 0});
    }
    if (step == block) emit(reader_.take_block());
  }
  return {};
}

// A process in a time namespace of its own, as after a checkpoint, has another monotonic clock.
void Session::adopt_clock() {
  const Timestamp theirs = header().time;
  if (theirs < requested_at_ - second || theirs > last_read_at_ + second)
    reader_.shift_times(requested_at_ - theirs);
}

Timestamp Session::complete_until(Timestamp now) const {
  if (ended()) return never;
  if (now - last_read_at_ < flush_silence) return std::min(reader_.sorted_until(), now - arrival_delay);
  return now - arrival_delay;
}

io::Task<bool> Session::wait_until_safe_to_stop() {
  Timestamp deadline = never;
  while (stream_->is_open() && monotonic_now() < deadline) {
    const Timestamp safe_at = has_header() ? process_->start_up.may_stop_sessions_at() : never;
    if (safe_at <= monotonic_now()) co_return true;
    if (stopping_) deadline = std::min(deadline, monotonic_now() + stop_timeout);
    co_await process_->changed.wait(std::min(safe_at, deadline));
  }
  co_return false;
}

io::Task<> Session::stop_when_asked(uint64_t session_id) {
  const Timestamp due = stop_after_ == never ? never : monotonic_now() + stop_after_;
  while (stream_->is_open() && !stopping_ && monotonic_now() < due) co_await wake_.wait(due);
  const bool may_stop = co_await wait_until_safe_to_stop();
  if (!may_stop) co_return stream_->close();
  stop_sent_ = true;
  Timestamp deadline = monotonic_now() + stop_timeout;
  const Status stopped = co_await process_->client().stop_tracing(session_id, *stream_, deadline);
  // A process that is exiting refuses commands, and ends the stream by itself.
  if (!stopped) stop_sent_ = false;
  deadline = stopped ? monotonic_now() + stop_timeout : std::min(deadline, monotonic_now() + second);
  while (stream_->is_open() && monotonic_now() < deadline) co_await wake_.wait(deadline);
  stream_->close();
}

void Session::on_abort() {
  if (stream_) stream_->close();
}

void clear_orphans(const ProcessPtr& process) {
  if (!std::exchange(process->may_have_orphans, false)) return;
  auto session = std::make_shared<Session>(process, empty_session());
  session->stop_after(0);
  process->orphans_cleared_at = never;
  session->start({.changed = [process, sweep = session.get()] {
    // An orphan is freed at its next flush.
    if (sweep->ended()) process->orphans_cleared_at = monotonic_now() + arrival_delay;
    process->changed.notify();
  }});
}

}  // namespace ep::daemon
