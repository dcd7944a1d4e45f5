#pragma once

#include "daemon/sources/eventpipe/session_source.hpp"
#include "daemon/sources/names/native_aot.hpp"
#include "nettrace/merger.hpp"
#include "nettrace/method_map.hpp"

namespace ep::daemon {

// Keeps a process's method map current, for as long as any recording uses it.
//
// A session announces each method as it is compiled. Earlier methods come from a snapshot: a session that is
// stopped at once, for its rundown. A ReadyToRun method is announced on first use but without its size, and
// guessing would misname the stubs between methods. So a later snapshot names it. That snapshot is taken only
// if a stack has an unknown address, and sooner if the address lies just after such a method's start.
class NameTracker : public std::enable_shared_from_this<NameTracker> {
 public:
  // Each call needs a leave().
  static std::shared_ptr<NameTracker> join(const AttachmentPtr& attachment);
  void leave();
  explicit NameTracker(AttachmentPtr attachment);

  const std::shared_ptr<nettrace::MethodMap>& map() const { return map_; }
  bool opening() const { return live_ && live_->state() == Source::State::opening; }
  bool has_snapshot() const { return has_snapshot_; }
  bool is_native_aot() const { return has_snapshot_ && native_aot_.is_native_aot(); }
  std::vector<std::string> warnings() const;

  // Asks for a snapshot if one could name more of these stacks. Gives the time by which it should be in the
  // map, or 0 if there is none worth waiting for.
  Timestamp ask_for_names(const nettrace::Block& block);
  // Call this before a recording's last events go out. It waits for any snapshot that could still name their
  // frames.
  io::Task<> catch_up();
  // For events that have already gone out: hurry() asks for a snapshot regardless of the limit on them, and
  // wait_for_snapshots() waits for it.
  void hurry();
  io::Task<> wait_for_snapshots(Timestamp deadline);
  void abort();

 private:
  io::Task<> run();
  void open_live();
  void apply_live_events();
  void note_unsized_method(const nettrace::Event& event);
  bool is_stale() const { return may_lack_any_ || !unsized_.empty(); }
  bool snapshot_could_name(uint64_t address) const;
  io::Task<> take_snapshot();
  Timestamp next_snapshot_allowed() const;
  void notify();

  AttachmentPtr attachment_;
  ProcessPtr process_;
  std::shared_ptr<nettrace::MethodMap> map_ = std::make_shared<nettrace::MethodMap>();
  int users_ = 0;
  bool aborted_ = false;
  io::Signal changed_;

  std::shared_ptr<SessionSource> live_;
  nettrace::Merger live_events_;
  io::Alarm apply_alarm_;

  std::shared_ptr<Session> snapshot_;
  NativeAotDetector native_aot_;
  bool may_lack_any_ = true;    // at the start, and after a loss
  std::set<uint64_t> unsized_;  // where the ReadyToRun methods start that the map lacks
  bool wanted_ = true;          // someone has asked for a snapshot
  bool urgent_ = false;
  bool has_snapshot_ = false;
  uint64_t snapshots_ = 0;
  uint64_t snapshots_awaited_ = 0;
  Timestamp last_snapshot_at_ = 0;
  Timestamp allowance_full_at_ = 0;  // when a whole burst of snapshots is allowed again
  Nanos snapshot_spacing_ = 0;       // in the long run
};

}  // namespace ep::daemon
