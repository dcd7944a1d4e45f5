#include "analysis/names/folding.hpp"

#include <algorithm>

#include "analysis/names/framework.hpp"
#include "analysis/names/spelling.hpp"

namespace ep::analysis {

bool folds_away(std::string_view method, const FramePlace& place) {
  if (place.owner == Owner::app || place.owner == Owner::native) return false;
  return is_async_plumbing(method) || (place.is_on_the_way && !place.is_called_by_app);
}

std::vector<std::string> folded_stack(const std::vector<std::string>& frames, const OwnCode& own_code,
                                      const std::vector<std::string>& suffixes) {
  std::vector<Owner> owners;
  owners.reserve(frames.size());
  for (const std::string& frame : frames) owners.push_back(own_code.owner_of(frame));
  const bool has_app = std::ranges::count(owners, Owner::app) > 0;
  const auto folds = [&](size_t at) {
    return at > 0 &&
           folds_away(frames[at],
                      {owners[at], at + 1 < frames.size() && owners[at + 1] == Owner::app, has_app});
  };

  std::vector<std::string> lines;
  for (size_t at = 0; at < frames.size();) {
    size_t end = at;
    while (end < frames.size() && folds(end)) ++end;
    const size_t run = end - at;
    if (run > 1 || (run == 1 && is_async_plumbing(frames[at]))) {
      lines.push_back(fmt::format("({} framework frame{})", run, run == 1 ? "" : "s"));
      at = end;
    } else {
      lines.push_back(method_display(frames[at]) + (at < suffixes.size() ? suffixes[at] : ""));
      ++at;
    }
  }
  return lines;
}

}  // namespace ep::analysis
