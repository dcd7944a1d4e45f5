#pragma once

#include "analysis/events/rethrows.hpp"
#include "analysis/events/windows.hpp"
#include "analysis/profile/activity_tracker.hpp"
#include "analysis/profile/profile.hpp"
#include "analysis/symbols/line_table.hpp"
#include "nettrace/batch.hpp"
#include "nettrace/method_map.hpp"

namespace ep::analysis {

// What goes at the root of each stack.
enum class GroupBy : uint8_t { nothing, activity, thread };

struct ProfileOptions {
  std::optional<ProfileKind> only;
  GroupBy by = GroupBy::nothing;
  TimeRange range;  // earlier events still tell which activity a thread is in, and where it began to wait
  // Past this a new stack keeps only its innermost frame, under "(other stacks)". The totals stay true.
  size_t max_bytes = size_t{8} << 20;
  PdbFiles* pdbs = nullptr;  // gives frames their lines, which only pprof can hold
};

// Adds up samples, allocations, lock waits and exceptions by stack. Allocations and exceptions have their
// type as the innermost frame.
class ProfileBuilder {
 public:
  struct Source {
    nettrace::FrameNamer& namer;
    const std::unordered_map<uint64_t, std::string>& thread_names;
    Nanos utc_offset = 0;
    Nanos sampling_interval = millisecond;  // the nominal time between samples that carry no weight
    std::string_view policy = {};           // where events of several are mixed
  };

  explicit ProfileBuilder(const ProfileOptions& options = {});

  // Before each process's events, which come in time order.
  void begin_process(const nettrace::ProcessIdentity& process);
  void add(const nettrace::Event& event, const Source& source);
  void add_lost(uint64_t events) { lost_ += events; }
  // Tries again with the frames that had no name.
  void name_late(nettrace::FrameNamer& namer);
  // Gives the profiles and empties the builder. It keeps the current process and its unfinished waits.
  Profiles take();

 private:
  struct Totals {
    int64_t count = 0;
    int64_t value = 0;
  };
  struct Wait {
    Timestamp since = 0;
    std::vector<uint64_t> stack;
  };
  struct Unnamed {
    uint64_t address;
    Timestamp time;
  };
  struct Observation {
    ProfileKind kind;
    int64_t value = 0;
    nettrace::Stack stack;
    std::string leaf;
    ActivityTracker::Names activity;
  };
  // The process, thread, activity and root activity, then the frames.
  using Key = std::u32string;

  void add_sample(const nettrace::Event& event, const Source& source);
  void add_allocation(const nettrace::Event& event, const Source& source);
  void add_exception(const nettrace::Event& event, const Source& source);
  void add_wait(const nettrace::Event& event, const Source& source);
  void record(Observation seen, const nettrace::Event& event, const Source& source);
  void append_frames(nettrace::Stack stack, const nettrace::Event& event, nettrace::FrameNamer& namer);
  TextId at_line(TextId method, LineId line);
  TextId intern(const std::string& text);
  bool wants(ProfileKind kind) const { return !options_.only || options_.only == kind; }
  bool full() const { return bytes_ >= options_.max_bytes; }

  ProfileOptions options_;
  std::vector<nettrace::ProcessIdentity> processes_;
  ActivityTracker activities_;
  std::unordered_map<uint64_t, Wait> waits_;
  std::unordered_map<uint64_t, Timestamp> last_samples_;
  RethrowDetector rethrows_;
  WindowWeights weights_;
  Weight weight_;  // of the event that is being added
  Key key_;

  std::array<std::unordered_map<Key, Totals>, profile_kind_names.size()> totals_;
  std::vector<std::string> texts_;
  std::unordered_map<std::string, TextId> text_ids_;
  std::unordered_map<TextId, Unnamed> unnamed_;
  std::optional<LineTable> line_table_;  // of the current process
  std::map<std::pair<TextId, SourceLine>, TextId> texts_at_lines_;
  size_t bytes_ = 0;
  bool estimated_ = false;
  std::array<bool, profile_kind_names.size()> scaled_{};
  TimeRange span_{never, -never};
  uint64_t lost_ = 0;
};

// The profiles of a live recording.
class RecordingProfiler {
 public:
  explicit RecordingProfiler(const nettrace::Origin& origin);

  void add(const nettrace::Batch& batch, std::span<const nettrace::Gap> earlier_gaps);
  // The profiles of the events added since the last call.
  Profiles take();

 private:
  nettrace::FrameNamer namer_;
  std::unordered_map<uint64_t, std::string> thread_names_;
  ProfileBuilder builder_;
};

}  // namespace ep::analysis
