#pragma once

#include "analysis/aggregates/call_tree.hpp"

namespace ep::report {

// Adds up amounts over time, for each of the app's own methods.
class SiteTracks {
 public:
  SiteTracks(const CallTree& tree, const Names& names, Track empty)
      : tree_(tree), names_(names), empty_(std::move(empty)) {}

  // Does nothing for a stack that has none of the app's methods.
  void add(Timestamp time, double amount, StackId stack, Callee callee, NameId type = Names::none);
  // Those with the highest peaks, so that a short incident is kept beside long, steady work.
  std::vector<SiteTrack> take();

 private:
  struct Site {
    StackId stack = 0;
    Callee callee = Callee::none;
    NameId type = Names::none;
    Track amounts;
    LineVote vote;
  };

  const CallTree& tree_;
  const Names& names_;
  Track empty_;
  std::vector<Site> sites_;
  std::unordered_map<uint64_t, size_t> places_;  // by method, caller, type and callee
};

}  // namespace ep::report
