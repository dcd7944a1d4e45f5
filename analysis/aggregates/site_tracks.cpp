#include "analysis/aggregates/site_tracks.hpp"

#include "analysis/aggregates/ranking.hpp"

namespace ep::report {

void SiteTracks::add(Timestamp time, double amount, StackId stack, Callee callee, NameId type) {
  constexpr size_t max_sites = 4000;
  constexpr unsigned name_bits = 18;  // enough for every NameId
  const CallTree::Node& leaf = tree_[stack];
  const bool is_inlined = leaf.handler != Names::none;
  if (!leaf.site_is_app && !is_inlined) return;
  auto key = static_cast<uint64_t>(callee);
  for (const NameId name :
       {is_inlined ? leaf.handler : leaf.site, is_inlined ? Names::none : leaf.caller, type})
    key = key << name_bits | name;
  auto place = places_.find(key);
  if (place == places_.end()) {
    if (sites_.size() == max_sites) return;
    place = places_.emplace(key, sites_.size()).first;
    sites_.push_back({stack, callee, type, empty_});
  }
  Site& site = sites_[place->second];
  site.amounts.add(time, amount);
  if (site.vote.prefers(leaf, amount)) site.stack = stack;
}

std::vector<SiteTrack> SiteTracks::take() {
  std::vector<std::pair<double, Site*>> peaks;
  peaks.reserve(sites_.size());
  for (Site& site : sites_) peaks.emplace_back(site.amounts.highest(), &site);
  keep_largest(peaks, [](const auto& entry) { return entry.first; });
  std::vector<SiteTrack> tracks;
  tracks.reserve(peaks.size());
  for (const auto& [peak, site] : peaks) {
    const CallTree::Node& leaf = tree_[site->stack];
    SiteTrack track{
        as_in_source(names_[leaf.site]), as_in_source(names_[leaf.caller]), names_[site->type], site->callee,
        tree_.frames(site->stack),       std::move(site->amounts)};
    if (leaf.handler != Names::none) {
      const std::string& generated = names_[leaf.handler];
      track.method =
          "ASP.NET's " + generated.substr(generated.find('.') + 1) + " (probably an inlined handler)";
      track.caller.clear();
    }
    tracks.push_back(std::move(track));
  }
  return tracks;
}

}  // namespace ep::report
