#include "daemon/sources/eventpipe/probes.hpp"

#include "config/providers.hpp"
#include "daemon/sources/eventpipe/session.hpp"

namespace ep::daemon {

// In both classes, the session keeps the attachment alive, and the attachment owns `this`.
void Orphans::sweep(const AttachmentPtr& attachment) {
  if (gone_at_ == never || !std::exchange(may_exist_, false)) return;
  auto session = std::make_shared<Session>(attachment, empty_session());
  session->stop_after(0);
  gone_at_ = never;
  session->start({.changed = [this, process = attachment->process, sweeping = session.get()] {
    if (!sweeping->ended()) return;
    if (sweeping->failure()) suspect();
    // An orphan is freed at its next flush.
    gone_at_ = sweeping->failure() ? 0 : monotonic_now() + arrival_delay;
    process->changed.notify();
  }});
}

void drop_stale_keywords(const AttachmentPtr& attachment) {
  constexpr uint64_t keyword_without_events = 0x400;
  SessionSettings settings = empty_session();
  settings.providers = {
      {std::string(nettrace::runtime_provider), keyword_without_events, config::Level::critical}};
  const auto session = std::make_shared<Session>(attachment, std::move(settings));
  session->stop_after(0);
  session->start({});
}

void EventSourceCheck::observe(const nettrace::Block& block) {
  for (const auto [type_id, count] : block.type_counts) {
    if (state_ != State::on && config::is_event_source((*block.types)[type_id]->provider)) state_ = State::on;
  }
}

void EventSourceCheck::test(const AttachmentPtr& attachment) {
  constexpr uint64_t processor_count_keyword = 0x2;
  if (state_ != State::unknown || attachment->process->facts().major < 8) return;
  state_ = State::being_tested;
  SessionSettings settings = empty_session();
  settings.providers = {{config::provider_name::runtime_counters, processor_count_keyword}};
  auto session = std::make_shared<Session>(attachment, std::move(settings));
  session->stop_after(500 * millisecond);
  session->start({.changed = [this, process = attachment->process, testing = session.get()] {
    if (!testing->ended() || state_ == State::on) return;
    state_ = testing->failure() || process->is_suspected() ? State::unknown : State::off;
    process->changed.notify();
  }});
}

}  // namespace ep::daemon
