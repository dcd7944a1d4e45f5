// Finds the app's method behind an episode: the one that did most more of something than before it.
#pragma once

#include "analysis/findings/finding.hpp"
#include "analysis/findings/trends.hpp"

namespace ep::report {

struct Suspect {
  std::string method;  // empty if there is none
  std::string caller;  // if one has most of the calls
  std::string inner;   // a method that it calls, whose frame the samples may lack
  std::string type;    // that it allocated most of
  CallStack stack;
  double excess = 0;  // over its own past, in the unit of its tracks
  double regex_share = 0;
  Confidence confidence = Confidence::likely;

  explicit operator bool() const { return !method.empty(); }
};

// The method that accounts for much of `excess` CPU time. If several share it, it is their common caller.
Suspect cpu_suspect(const Aggregates& process, const Episode& episode, double excess);

// The method whose samples were in `callee`.
Suspect seen_calling(Callee callee, const Aggregates& process, const Episode& episode);
// The method in the preset origins' events; else the same; else one that began to use the CPU in the episode.
Suspect caller_of(Callee callee, const Aggregates& process, const Episode& episode);

// From allocation events if they have stacks, else from CPU samples.
Suspect allocation_suspect(const Aggregates& process, const Episode& episode, bool only_large = false);
// The same, but not a method that only makes much garbage.
Suspect leak_suspect(const Aggregates& process, const Growth& growth);

// The method that allocated the objects which hold descriptors, or else that began to use files or sockets.
Suspect descriptor_suspect(const Aggregates& process, const Episode& episode);

// "Shop.Cart.Add (called from Shop.Orders.Place)"
std::string describe(const Suspect& suspect);

// Ends a sentence with ", most likely in Shop.Cart.Add.", or with `unknown`, and fills in the culprit.
Finding blame(Finding finding, const Suspect& suspect, std::string_view link, std::string_view unknown);

}  // namespace ep::report
