#pragma once

#include "analysis/aggregates/model.hpp"
#include "analysis/aggregates/names.hpp"
#include "nettrace/method_map.hpp"

namespace ep::report {

// A whole stack, as the node of its innermost frame. 0 is the empty stack.
using StackId = uint32_t;

// Time for each stack.
class StackTimes {
 public:
  void add(StackId stack, Nanos time) {
    if (stack >= times_.size()) times_.resize(stack + 1);
    accumulate(times_[stack], time);
  }
  const std::vector<Nanos>& times() const { return times_; }

 private:
  std::vector<Nanos> times_;
};

// All the stacks of a process, by method name. Past its limit a new stack loses its innermost frames.
class CallTree {
 public:
  struct Node {
    StackId parent = 0;
    NameId name = Names::none;
    NameId site = Names::none;     // the innermost app method, else the innermost that is not is_mechanism()
    NameId entry = Names::none;    // what the thread was started to run
    NameId caller = Names::none;   // the app's method above `site`
    Callee callee = Callee::none;  // the outermost known one below `site`
    bool site_is_app = false;
    bool waits = true;  // whether a thread that is sampled here is blocked
    bool waits_outside_managed_code = true;
    bool in_work_item = false;     // of the thread pool
    bool throws_captured = false;  // an exception that is thrown here comes from an await
    bool is_cut = false;           // its outermost frames are missing
  };
  enum class Blame : uint8_t { innermost, site };

  explicit CallTree(Names& names);

  // `source` identifies the namer in the cache, because each file's namer may name an address differently.
  StackId intern(const nettrace::Event& event, nettrace::FrameNamer& namer, const void* source);
  const Node& operator[](StackId stack) const { return nodes_[stack]; }

  // Innermost first, and only the first few.
  std::vector<std::string> frames(StackId stack) const;
  Profile profile(const StackTimes& stacks, Blame self) const;

 private:
  struct Known {
    uint64_t hash = 0;  // of the addresses
    StackId stack = 0;
    Timestamp from = 0;
    Timestamp until = never;
  };

  Known resolve(const nettrace::Event& event, nettrace::FrameNamer& namer);
  std::optional<StackId> child(StackId parent, NameId name, bool managed);
  std::vector<MethodTime> top_methods(const std::vector<Nanos>& times, Blame self) const;

  Names& names_;
  std::vector<Node> nodes_;
  std::unordered_map<uint64_t, StackId> children_;  // by parent and name
  std::vector<Known> known_;                        // a cache, by hash
};

}  // namespace ep::report
