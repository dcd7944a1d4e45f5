#include "daemon/sources/eventpipe/probes.hpp"

#include "config/providers.hpp"
#include "daemon/sources/eventpipe/session.hpp"

namespace ep::daemon {

void clear_orphans(const AttachmentPtr& attachment) {
  if (!attachment->process->predates_daemon() || attachment->orphans_cleared_at) return;
  auto session = std::make_shared<Session>(attachment, empty_session());
  session->stop_after(0);
  attachment->orphans_cleared_at = never;
  session->start({.changed = [attachment, sweep = session.get()] {
    // The runtime frees an orphaned session at that session's next flush.
    if (sweep->ended()) attachment->orphans_cleared_at = monotonic_now() + arrival_delay;
    attachment->process->changed.notify();
  }});
}

void test_event_sources(const AttachmentPtr& attachment) {
  constexpr uint64_t processor_count_keyword = 0x2;
  if (attachment->event_sources != EventSources::unknown || attachment->process->facts().major < 8) return;
  attachment->event_sources = EventSources::being_tested;
  SessionSettings settings = empty_session();
  settings.providers = {{config::provider_name::runtime_counters, processor_count_keyword}};
  auto session = std::make_shared<Session>(attachment, std::move(settings));
  session->stop_after(500 * millisecond);
  session->start({.block =
                      [attachment](const nettrace::BlockPtr& block) {
                        for (const auto [type_id, count] : block->type_counts) {
                          if ((*block->types)[type_id]->provider == config::provider_name::runtime_counters)
                            attachment->event_sources = EventSources::on;
                        }
                      },
                  .changed =
                      [attachment, test = session.get()] {
                        if (!test->ended() || attachment->event_sources == EventSources::on) return;
                        const bool is_proof = !test->failure() && !attachment->process->is_suspected();
                        attachment->event_sources = is_proof ? EventSources::off : EventSources::unknown;
                        attachment->process->changed.notify();
                      }});
}

}  // namespace ep::daemon
