#include "daemon/sources/eventpipe/session.hpp"

#include <sys/socket.h>

#include <algorithm>

#include "analysis/snapshots/open_waits.hpp"
#include "config/providers.hpp"

namespace ep::daemon {
namespace {

using nettrace::GapReason;

constexpr Nanos stop_timeout = 10 * second;
constexpr Nanos longest_heap_walk = 10 * minute;
// The total time for which a heap snapshot waits for slow sinks. In a lossless one the app stands still
// meanwhile, and in another its runtime takes no commands.
constexpr Nanos longest_wait_for_sinks = minute;
constexpr Nanos longest_lossless_wait_for_sinks = 10 * second;
constexpr Nanos longest_wait_for_header = 5 * second;
// A flush arrives in pieces. After this long a silence, it is over.
constexpr Nanos flush_silence = 30 * millisecond;
constexpr size_t small_read = 4 * kibibyte;
constexpr size_t large_read = 64 * kibibyte;
// In the app's buffer each event also has a header and a stack, and each thread reserves space in 100 KiB
// pieces.
constexpr uint64_t most_overhead_of_event = kibibyte;
constexpr uint64_t buffer_piece_of_thread = 100 * kibibyte;

Result<ipc::TracingRequest> make_request(const SessionSettings& settings, uint64_t buffer) {
  std::vector<ipc::ProviderRequest> providers;
  providers.reserve(settings.providers.size());
  for (const config::Provider& provider : settings.providers) {
    providers.push_back({provider.name, provider.keywords, static_cast<uint32_t>(provider.level),
                         config::format_arguments(config::for_any_culture(provider.arguments)),
                         provider.events.mode == config::EventFilter::Mode::include, provider.events.ids});
  }
  return ipc::TracingRequest::make(std::move(providers), buffer, settings.rundown_keywords, settings.stacks);
}

bool has_sampler(const SessionSettings& settings) {
  return std::ranges::any_of(settings.providers, [](const config::Provider& provider) {
    return provider.name == nettrace::sampler_provider;
  });
}

// Without the events that end them, waits would seem to last for ever.
bool sees_whole_waits(const SessionSettings& settings) {
  return std::ranges::any_of(settings.providers, [](const config::Provider& provider) {
    return config::wants(provider, {nettrace::runtime_provider, 81, config::keyword::contention, 4}) &&
           config::wants(provider, {nettrace::runtime_provider, 91, config::keyword::contention, 4});
  });
}

}  // namespace

SessionSettings empty_session() {
  return {.providers = {{.name = "EventPiped-Nothing"}}, .buffer = mebibyte};
}

Session::Session(AttachmentPtr attachment, SessionSettings settings)
    : Source(attachment->process), attachment_(std::move(attachment)), settings_(std::move(settings)) {}

Cost Session::cost() const {
  return attachment_->room->cost_of_session(settings_.rundown_keywords != 0);
}

Nanos Session::extra_time() const {
  return settings_.of_heap_snapshot ? longest_heap_walk : 0;
}

// The runtime walks the heap again whenever a session starts or stops during a snapshot.
io::Task<> Session::wait_for_heap_snapshot() {
  while (!settings_.of_heap_snapshot && attachment_->own_collections.is_snapshot_under_way() && !ended())
    co_await process_->changed.wait();
}

// Gives the session's id.
io::Task<Result<uint64_t>> Session::open() {
  const Status room = co_await attachment_->room->admit(cost());
  if (!room) co_return room.error();
  co_await wait_for_heap_snapshot();
  granted_buffer_ =
      settings_.of_heap_snapshot ? settings_.buffer : attachment_->room->affordable_buffer(settings_.buffer);
  auto request = make_request(settings_, granted_buffer_);
  if (!request) co_return request.error();
  if (settings_.lossless) request->make_lossless();

  requested_at_ = last_event_at_ = monotonic_now();
  guard_.emplace();
  ipc::Client::Connected connected = [this](int socket) { guard_->end_on_stall(socket); };
  auto opened =
      co_await process_->client().start_tracing(std::move(*request), std::move(connected), extra_time());
  if (!opened) {
    guard_.reset();
    const int code = opened.error().code;
    if (code == ECONNREFUSED || code == ECONNRESET || code == ENOENT || code == EPIPE)
      process_->suspect_exit();
    co_return fail("cannot start a session: {}", opened.error().message);
  }
  attachment_->room->session_opened();
  stream_ = std::move(opened->stream);
  shortfalls_ = std::move(opened->shortfalls);
  co_return opened->session_id;
}

io::Task<Status> Session::run() {
  const Result<uint64_t> session_id = co_await open();
  if (!session_id) co_return session_id.error();
  if (ended()) {
    close();
    co_return Status();
  }
  // Only a session without a stop time is kept running while the daemon is stalled. The standby ends the
  // others.
  if (stop_after_ == never) guard_->buffer_on_stall();
  process_->session_opened();
  if (has_sampler(settings_)) attachment_->sampler_windows.open(requested_at_);
  if (sees_whole_waits(settings_)) {
    waits_ = std::make_shared<analysis::OpenWaits>();
    std::erase_if(attachment_->open_waits, [](const auto& waits) { return waits.expired(); });
    attachment_->open_waits.emplace_back(waits_);
  }
  set_streaming();
  io::spawn(shared_from_this(), stop_when_due(*session_id));

  // Whatever goes wrong, the stream must be closed: one that is open and unread hangs the app's exit.
  io::Task<Status> reading = io::caught(read_to_end());
  Status status = co_await std::move(reading);
  close();
  if (has_sampler(settings_)) attachment_->sampler_windows.close(monotonic_now());
  co_return conclude(std::move(status));
}

// The standby has a copy of the socket, so the runtime sees the end only after shutdown().
void Session::close() {
  if (stream_ && stream_->is_open()) shutdown(stream_->descriptor(), SHUT_RDWR);
  if (stream_) stream_->close();
  waits_.reset();
  wake_.notify();
  process_->changed.notify();
}

Status Session::conclude(Status status) {
  using enum Process::SessionEnd;
  const Timestamp now = monotonic_now();
  const bool was_cut = peer_closed_ && !reader_.ended();
  const bool was_shut_down = was_cut && guard_->was_shut_down();
  const std::optional<standby::Stall> stall = standby::latest_stall();
  const bool went_unread = stall && !stall->was_covered && now - stall->ended < 2 * second;
  guard_.reset();
  if (was_shut_down) attachment_->orphans.suspect();
  if (was_shut_down || (was_cut && went_unread)) emit({GapReason::daemon_stalled, 0, now - last_event_at_});
  if (is_mute()) emit({GapReason::session_restart, 0, now - requested_at_});

  process_->session_ended(was_shut_down                    ? by_us
                          : was_cut                        ? cut
                          : reader_.ended() && !stop_sent_ ? end_tag
                                                           : by_us);
  if (was_shut_down) return Error{"the session was ended because eventpiped stalled", ETIME};
  if (was_cut) return fail("the session's stream broke off");
  return room_ ? std::move(status) : room_;
}

io::Task<Status> Session::read_to_end() {
  size_t read_size = small_read;
  Nanos wait_left = settings_.lossless ? longest_lossless_wait_for_sinks : longest_wait_for_sinks;
  while (!reader_.ended()) {
    while (settings_.of_heap_snapshot && wait_left > 0 && is_backed_up()) {
      const Timestamp began = monotonic_now();
      co_await io::sleep_for(millisecond);
      wait_left -= monotonic_now() - began;
    }
    const Result<size_t> count = co_await guard_->read_some(*stream_, reader_.prepare(read_size));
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
      tell_of_change();
    }
    const nettrace::BlockPtr events = step == block ? reader_.take_block() : nullptr;
    if (events) note_load(*events);
    if (events && waits_) note_waits(*events);
    if (waits_ && reader_.lost() != reported_lost_) waits_->forget();
    // The sequence numbers show that events were dropped, but not whether the buffer was full or the event
    // too large.
    if (const uint64_t newly_lost = reader_.lost() - std::exchange(reported_lost_, reader_.lost()))
      emit({may_have_overflowed_ ? GapReason::runtime_buffer : GapReason::too_large, newly_lost, 0});
    if (!events) continue;
    attachment_->room->observe(*events);
    attachment_->own_collections.observe(*events);
    attachment_->event_sources.observe(*events);
    emit(events);
  }
  return {};
}

// Estimates whether the app's buffer can have overflowed. The runtime sends a full buffer all at once, so it
// cannot have been full unless about that much data arrived within a second.
void Session::note_load(const nettrace::Block& block) {
  last_event_at_ = std::max(last_event_at_, block.last);
  if (last_read_at_ - load_counted_since_ > second) {
    load_counted_since_ = last_read_at_;
    recent_load_ = 0;
  }
  const uint64_t threads = std::max<uint64_t>(attachment_->room->limits().threads, block.runs.size());
  recent_load_ += block.rows.size() + block.events * most_overhead_of_event;
  const uint64_t writers = std::min(recent_load_ / most_overhead_of_event, std::max(threads, threads_seen()));
  if (2 * (recent_load_ + writers * buffer_piece_of_thread) >= granted_buffer_) may_have_overflowed_ = true;
}

void Session::note_waits(const nettrace::Block& block) {
  const auto is_of_wait = [&](const nettrace::TypeCount& count) {
    return analysis::OpenWaits::learns_from((*block.types)[count.type_id]->kind);
  };
  if (std::ranges::none_of(block.type_counts, is_of_wait)) return;
  for (nettrace::RowReader rows(block); rows.next();) waits_->observe(rows.row());
}

// A process in a time namespace of its own, as after a checkpoint, has another monotonic clock.
void Session::adopt_clock() {
  const Timestamp theirs = header().time;
  if (theirs < requested_at_ - second || theirs > last_read_at_ + second)
    reader_.shift_times(requested_at_ - theirs);
}

bool Session::is_mute() const {
  return stream_ && !has_header() && !process_->start_up.is_suspended() &&
         monotonic_now() - requested_at_ > longest_wait_for_header;
}

std::vector<std::string> Session::warnings() const {
  std::vector<std::string> all = shortfalls_.of_options;
  if (is_mute()) {
    all.emplace_back(
        "the runtime accepted the session but sends nothing: the app is paused, or could not start the "
        "session's thread");
  }
  if (stream_ && granted_buffer_ < settings_.buffer && may_have_overflowed_ && lost() > 0)
    all.emplace_back("the buffer is smaller than asked for, as the app's cgroup has little memory to spare");
  return all;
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
    if (stopping_ || !process_->start_up.is_suspended())
      deadline = std::min(deadline, monotonic_now() + stop_timeout + extra_time());
    co_await process_->changed.wait(std::min(safe_at, deadline));
  }
  co_return false;
}

io::Task<> Session::stop_when_due(uint64_t session_id) {
  const Timestamp due = stop_after_ == never ? never : monotonic_now() + stop_after_;
  while (stream_->is_open() && !stopping_ && monotonic_now() < due) {
    room_ = attachment_->room->check_running(cost());
    if (!room_) break;
    co_await process_->changed.wait(due);
  }
  const bool may_stop = co_await wait_until_safe_to_stop();
  if (!may_stop) co_return close();
  co_await wait_for_heap_snapshot();
  stop_sent_ = true;
  waits_.reset();
  Timestamp deadline = monotonic_now() + stop_timeout + extra_time();
  const Status stopped = co_await process_->client().stop_tracing(session_id, *stream_, deadline);
  // A process that is exiting refuses commands, and ends the stream by itself.
  if (!stopped) stop_sent_ = false;
  const bool is_draining = stopped || stopped.error().code == EPIPE;
  deadline = is_draining ? monotonic_now() + stop_timeout + extra_time()
                         : std::min(deadline, monotonic_now() + second);
  while (stream_->is_open() && monotonic_now() < deadline) co_await wake_.wait(deadline);
  close();
}

void Session::on_abort() {
  close();
}

}  // namespace ep::daemon
