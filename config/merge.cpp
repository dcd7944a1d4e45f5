#include "config/merge.hpp"

#include <algorithm>
#include <iterator>
#include <set>

#include "base/text.hpp"
#include "config/providers.hpp"
#include "config/scalars.hpp"

namespace ep::config {
namespace {

// In order, without repeats.
std::vector<std::string> distinct_parts(std::string_view text, std::string_view separators) {
  std::vector<std::string> parts;
  std::set<std::string_view> seen;
  while (!text.empty()) {
    const size_t end = std::min(text.find_first_of(separators), text.size());
    const std::string_view part = trim(text.substr(0, end));
    if (!part.empty() && seen.insert(part).second) parts.emplace_back(part);
    text.remove_prefix(std::min(end + 1, text.size()));
  }
  return parts;
}

std::vector<std::string> argument_parts(const Provider& provider, const char* name, const char* separators) {
  const auto found = provider.arguments.find(name);
  if (found == provider.arguments.end()) return {};
  return distinct_parts(found->second, separators);
}

constexpr const char* spec_separators = "\r\n";
constexpr const char* meter_separators = ",;\r\n";

EventFilter either_filter(const EventFilter& first, const EventFilter& other) {
  using Mode = EventFilter::Mode;
  if (first.mode == Mode::include && other.mode == Mode::exclude) return either_filter(other, first);
  EventFilter merged{.mode = first.mode};
  const auto out = std::back_inserter(merged.ids);
  if (first.mode == Mode::include) {
    std::ranges::set_union(first.ids, other.ids, out);
  } else if (other.mode == Mode::include) {
    std::ranges::set_difference(first.ids, other.ids, out);
  } else {
    std::ranges::set_intersection(first.ids, other.ids, out);
  }
  return merged;
}

std::string merged_argument(const std::string& provider, const std::string& name, const std::string& own,
                            const std::string& other) {
  const bool metrics = provider == provider_name::metrics;
  if (provider == provider_name::diagnostic_source && name == argument_name::specs) {
    return join(distinct_parts(own + "\n" + other, spec_separators), "\n");
  }
  if (metrics && name == argument_name::meters)
    return join(distinct_parts(own + "," + other, meter_separators), ",");
  if (name == argument_name::counter_interval || (metrics && name == argument_name::meter_interval)) {
    return parse_real(other) < parse_real(own) ? other : own;
  }
  if (metrics && name.starts_with("Max")) return parse_real(other) > parse_real(own) ? other : own;
  return own;
}

}  // namespace

void merge_provider(Provider& into, const Provider& other) {
  into.keywords |= other.keywords;
  into.level = std::max(effective_level(into.level), effective_level(other.level));
  into.events = either_filter(into.events, other.events);
  for (const auto& [name, value] : other.arguments) {
    const auto [own, is_new] = into.arguments.emplace(name, value);
    if (!is_new) own->second = merged_argument(into.name, name, own->second, value);
  }
}

std::vector<Provider> merge_by_name(const std::vector<Provider>& providers) {
  std::vector<Provider> merged;
  for (const Provider& provider : providers) {
    const auto place = std::ranges::lower_bound(merged, provider.name, {}, &Provider::name);
    if (place != merged.end() && place->name == provider.name) {
      merge_provider(*place, provider);
    } else {
      merged.insert(place, provider);
    }
  }
  return merged;
}

std::vector<std::string> specs_of(const Provider& provider) {
  return argument_parts(provider, argument_name::specs, spec_separators);
}

std::vector<std::string> meters_of(const Provider& provider) {
  return argument_parts(provider, argument_name::meters, meter_separators);
}

}  // namespace ep::config
