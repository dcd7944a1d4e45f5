#pragma once

#include "daemon/recording/budget.hpp"
#include "daemon/recording/selection.hpp"
#include "daemon/recording/window_gate.hpp"
#include "daemon/sources/source.hpp"
#include "nettrace/stream_reader.hpp"

namespace ep::daemon {

// A recording's budget, which follows how many cores the app uses.
class ProcessBudget : public Budget {
 public:
  using Budget::Budget;
  void measure_cores(const Process& process, Timestamp now);

 private:
  Timestamp measured_at_ = 0;
  std::optional<Nanos> cpu_time_;
};

// One lane of a recording. It outlasts the sources that serve it.
struct BudgetLane {
  std::shared_ptr<ProcessBudget> budget;
  size_t number = 0;
  Nanos event_cost = 0;
  Selection selection;
  std::function<SourcePtr()> make;
  std::optional<PoolKey> pool;
  bool has_exceptions = false;
  std::shared_ptr<WindowGate> gate = std::make_shared<WindowGate>();
  std::optional<nettrace::TraceHeader> header;  // of its first session
};

// Keeps a source open while its lane is within the budget, and otherwise opens it for one window at a time.
class BudgetedSource : public Source {
 public:
  BudgetedSource(AttachmentPtr attachment, std::shared_ptr<BudgetLane> lane)
      : Source(attachment->process), attachment_(std::move(attachment)), lane_(std::move(lane)) {}

  const std::optional<nettrace::TraceHeader>& header() const { return lane_->header; }
  std::vector<std::string> warnings() const override;
  bool is_mute() const override { return inner_ && !inner_->ended() && inner_->is_mute(); }
  Timestamp complete_until(Timestamp now) const override;

 private:
  io::Task<Status> run() override;
  void on_stop() override;
  void on_abort() override;
  io::Task<> record_whole();
  io::Task<> record_window(Nanos length);
  void open_inner();
  bool is_inner_ready() const;
  void take_block(const nettrace::BlockPtr& block);
  void take_gap(const nettrace::Gap& gap);
  void report_overflow();
  bool is_over_budget() const { return lane_->budget->next_step(lane_->number).has_value(); }
  bool shares_its_session() const;
  bool is_sampled() const { return is_over_budget() && !shares_its_session(); }

  AttachmentPtr attachment_;
  std::shared_ptr<BudgetLane> lane_;
  SourcePtr inner_;
  bool is_in_window_ = false;
  Timestamp held_from_ = never;    // a window's events wait until its weight is final
  Timestamp accounted_until_ = 0;  // the end of the time that the events so far stand for
  uint64_t events_ = 0;            // from the latest inner source
  uint64_t events_in_window_ = 0;
  uint64_t overflow_ = 0;  // events that a storm pushed out of the app's buffer, and that no weight has yet
};

}  // namespace ep::daemon
