#pragma once

#include "analysis/aggregates/model.hpp"
#include "analysis/aggregates/names.hpp"
#include "analysis/aggregates/runtime_work.hpp"
#include "analysis/symbols/line_table.hpp"

namespace ep::report {

// A whole stack, as the node of its innermost frame. 0 is the empty stack.
using StackId = uint32_t;

// Time for each stack, and the number of samples or events that it comes from.
class StackTimes {
 public:
  void add(StackId stack, Nanos time) {
    if (stack >= times_.size()) {
      times_.resize(stack + 1);
      counts_.resize(stack + 1);
    }
    accumulate(times_[stack], time);
    ++counts_[stack];
  }
  const std::vector<Nanos>& times() const { return times_; }
  const std::vector<uint64_t>& counts() const { return counts_; }

 private:
  std::vector<Nanos> times_;
  std::vector<uint64_t> counts_;
};

// All the stacks of a process, by method name. Past its limit a new stack loses its innermost frames.
//
// A stack whose frames have lines is a copy of its innermost node, which has no children. So one method at
// two lines is two stacks, and one frame in a profile.
class CallTree {
 public:
  struct Node {
    StackId parent = 0;
    StackId without_lines = 0;  // itself, unless it is such a copy
    analysis::LineId site_line = 0;
    NameId name = Names::none;
    NameId site = Names::none;     // the innermost app method, else the innermost that is not is_mechanism()
    NameId entry = Names::none;    // what the thread was started to run
    NameId caller = Names::none;   // the app's method above `site`
    NameId handler = Names::none;  // ASP.NET's generated caller of a handler, if no frame of that follows
    Callee callee = Callee::none;  // the outermost known one below `site`
    analysis::Owner owner = analysis::Owner::framework;
    RuntimeWork work = RuntimeWork::other;  // by the frames from the innermost managed one down
    bool in_runtime = false;                // one of those is in the runtime's own libraries
    bool site_is_app = false;
    bool waits = true;  // whether a thread that is sampled here is blocked
    bool waits_outside_managed_code = true;
    bool in_work_item = false;     // of the thread pool
    bool in_web_server = false;    // Kestrel's loop over a connection's requests has called it
    bool throws_captured = false;  // an exception that is thrown here comes from an await
    bool is_cut = false;           // its outermost frames are missing
  };
  enum class Blame : uint8_t { innermost, site, app };

  CallTree(Names& names, analysis::OwnCode& own_code, analysis::LineTable& lines);

  // `source` identifies the namer in the cache, because each file's namer may name an address differently.
  StackId intern(const nettrace::Event& event, nettrace::FrameNamer& namer, const void* source);
  const Node& operator[](StackId stack) const { return nodes_[stack]; }

  // If the stack ends in one of the runtime's libraries without a symbol, adds the work to that frame's name.
  StackId with_work(StackId stack, RuntimeWork work);

  // Innermost first. A long stack ends after the last of the app's methods that is not too far out.
  CallStack frames(StackId stack) const;
  Profile profile(const StackTimes& stacks, Blame self) const;

 private:
  struct Known {
    uint64_t hash = 0;  // of the addresses
    StackId stack = 0;
    Timestamp from = 0;
    Timestamp until = never;
  };

  // The lines of a stack's frames that have one, by their distance from the innermost.
  using Lines = std::vector<std::pair<uint32_t, analysis::LineId>>;

  analysis::Owner owner_of(NameId name, const nettrace::Method* method, const nettrace::MethodMap* map);
  Known resolve(const nettrace::Event& event, nettrace::FrameNamer& namer);
  // `method` and `map` may be null.
  std::optional<StackId> child(StackId parent, NameId name, const nettrace::Method* method = nullptr,
                               const nettrace::MethodMap* map = nullptr);
  StackId with_lines(StackId stack, Lines lines);
  Lines lines_of(StackId stack) const;
  std::map<NameId, analysis::LineId> busiest_lines(const StackTimes& stacks) const;
  void describe_managed(Node& node) const;
  void describe_native(Node& node, std::string_view library) const;
  std::vector<MethodTime> top_methods(const StackTimes& stacks, Blame self) const;

  Names& names_;
  analysis::OwnCode& own_code_;
  analysis::LineTable& line_table_;
  std::vector<Node> nodes_;
  std::map<std::pair<StackId, Lines>, StackId> copies_;
  std::unordered_map<StackId, const Lines*> lines_of_copies_;
  std::unordered_map<uint64_t, StackId> children_;      // by parent and name
  std::vector<Known> known_;                            // a cache, by hash
  std::vector<std::optional<analysis::Owner>> owners_;  // a cache, by name
};

// Of the stacks of one call site, picks one whose line has most of the amounts, if any line has.
class LineVote {
 public:
  // True if this stack is to replace the one that was picked so far.
  bool prefers(const CallTree::Node& leaf, double amount) {
    if (leaf.site_line == 0) return false;
    lead_ += leaf.site_line == leader_ ? amount : -amount;
    if (lead_ >= 0) return false;
    lead_ = -lead_;
    leader_ = leaf.site_line;
    return true;
  }
  bool has_picked() const { return leader_ != 0; }

 private:
  analysis::LineId leader_ = 0;
  double lead_ = 0;
};

}  // namespace ep::report
