#pragma once

#include "analysis/profile/activity_tracker.hpp"
#include "daemon/recording/selection.hpp"
#include "daemon/recording/translation.hpp"
#include "daemon/recording/window_gate.hpp"
#include "nettrace/batch.hpp"
#include "nettrace/block_builder.hpp"
#include "nettrace/merger.hpp"
#include "nettrace/method_map.hpp"
#include "nettrace/redactor.hpp"

namespace ep::daemon {

// Turns the blocks of a recording's sources into its batches: in time order, with only what the policy asked
// for, and redacted.
class Pipeline {
 public:
  struct Totals {
    uint64_t events = 0;
    uint64_t bytes = 0;
    std::array<uint64_t, nettrace::gap_reason_count> lost{};
    // time without recording, whose events are not counted
    std::array<Nanos, nettrace::gap_reason_count> missed{};

    uint64_t all_lost() const;
  };
  using Emit = std::function<void(const nettrace::BatchPtr&)>;

  Pipeline(AttachmentPtr attachment, const config::Policy& policy, Emit emit);

  // A batch then ends where an address is reused for another method.
  void use_names(std::shared_ptr<const nettrace::MethodMap> names) { names_ = std::move(names); }

  // Returns the `input` number to pass to push(). An input under a budget has a gate.
  uint32_t add_input(Selection selection, std::shared_ptr<WindowGate> gate = nullptr);
  void push(uint32_t input, const nettrace::BlockPtr& block);
  uint64_t events_caused(uint32_t input, const nettrace::Block& block) {
    return inputs_[input].events_caused(block);
  }
  void add_gap(const nettrace::Gap& gap);
  // For a time without a session, which ended at `until`. Readers count a gap's length back from its place in
  // the trace, so it is held like an event of that time.
  void add_outage(const nettrace::Gap& gap, Timestamp until);
  // Sends on all events up to this time.
  void release(Timestamp until);

  bool holds_anything() const {
    return !merger_.empty() || !gaps_.empty() || !outages_.empty() || next_closing() != never;
  }
  size_t held_bytes() const { return merger_.held_bytes(); }
  const Totals& totals() const { return totals_; }

 private:
  void take(const nettrace::Event& event, Timestamp until);
  void mark_own_pause(Timestamp before);
  bool rewrite_payload(nettrace::Event& event);
  void ask_for_thread_names(const nettrace::Block& block);
  Timestamp next_closing() const;
  void close_windows(Timestamp until);
  void send_outages(Timestamp until);
  Timestamp next_outage() const { return outages_.empty() ? never : outages_.front().first; }
  void flush();
  // A batch without events is dated `time`.
  void flush_at(Timestamp time);

  AttachmentPtr attachment_;
  ProcessPtr process_;
  bool stacks_;
  std::shared_ptr<const nettrace::MethodMap> names_;
  Emit emit_;
  std::optional<OwnCollectionFilter> own_collections_;  // absent in a heap snapshot's own recording
  Timestamp pauses_marked_until_ = never;
  Translation translation_;
  std::optional<nettrace::Redactor> redactor_;
  std::optional<analysis::ActivityTracker> activities_;
  nettrace::EncodedEvent sample_;

  std::vector<Selection> inputs_;
  std::map<uint32_t, std::shared_ptr<WindowGate>> gates_;  // by input
  nettrace::Merger merger_;
  nettrace::BlockBuilder builder_;
  std::vector<nettrace::Gap> gaps_;
  std::vector<std::pair<Timestamp, nettrace::Gap>> outages_;  // by their ends
  std::unordered_set<uint64_t> threads_;
  uint64_t last_thread_ = 0;
  Timestamp cut_at_ = never;
  Timestamp latest_ = 0;
  Totals totals_;
};

}  // namespace ep::daemon
