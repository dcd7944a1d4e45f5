// Stacks with weights, and the formats that they are written in. profile_builder.hpp makes them.
#pragma once

#include "analysis/symbols/source_line.hpp"
#include "analysis/traces/time_range.hpp"
#include "nettrace/own_events.hpp"

namespace ep::analysis {

enum class ProfileKind : uint8_t { cpu, wall, allocations, contention, exceptions };
constexpr std::array<std::string_view, 5> profile_kind_names{"cpu", "wall", "allocations", "contention",
                                                             "exceptions"};

inline std::string_view name_of(ProfileKind kind) {
  return profile_kind_names[static_cast<size_t>(kind)];
}

// An index into Profiles::texts, where 0 is the empty text.
using TextId = uint32_t;

struct ProfileEntry {
  uint32_t process = 0;  // an index into Profiles::processes
  TextId thread = 0;
  TextId activity = 0;
  TextId root_activity = 0;
  std::vector<TextId> frames;  // innermost first; never empty
  int64_t count = 0;
  int64_t value = 0;  // nanoseconds; bytes for allocations; the count again for exceptions
};

struct Profile {
  ProfileKind kind = ProfileKind::cpu;
  bool estimated = false;  // waiting threads were recognised by their frames, not by a CPU clock
  std::vector<ProfileEntry> entries;
  bool scaled = false;  // some events were recorded in windows under a budget, and stand for several
};

struct Profiles {
  std::vector<Profile> kinds;  // those that have entries, in the order of ProfileKind
  std::vector<std::string> texts;
  std::vector<nettrace::ProcessIdentity> processes;
  TimeRange span;
  uint64_t lost = 0;
  std::map<TextId, SourceLine> lines;  // a method's name is in `texts` once more for each of its lines
};

// Whether each sample says which process it is from, with that process's labels.
enum class ProcessLabels : bool { omit, include };

// Gzipped. `kinds` are one or more of profiles.kinds: each gets sample types of its own, and viewers open the
// first. Pyroscope needs one kind at a time.
Buffer to_pprof(const Profiles& profiles, std::span<const Profile> kinds, ProcessLabels process_labels);

struct PprofLimits {
  size_t samples = 0;
  size_t bytes = 0;  // before compression
};
struct PprofPart {
  Buffer gzipped;
  uint64_t count = 0;  // the sum of its entries' counts
};
// One kind, without process labels, as pprofs that add up to it. Each is within the limits, unless it has
// only one stack.
std::vector<PprofPart> to_pprof_parts(const Profiles& profiles, const Profile& profile, PprofLimits limits);

// In milliseconds for cpu and wall, and microseconds for contention.
std::string to_folded(const Profiles& profiles, const Profile& profile);
std::string to_speedscope(const Profiles& profiles, const Profile& profile);

}  // namespace ep::analysis
