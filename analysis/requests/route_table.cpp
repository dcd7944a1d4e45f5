#include "analysis/requests/route_table.hpp"

#include <algorithm>
#include <array>

#include "analysis/profile/activity_tracker.hpp"
#include "base/text.hpp"

namespace ep::analysis {
namespace {

constexpr size_t max_route_name_bytes = 200;
constexpr auto http_methods = std::to_array<std::string_view>(
    {"GET", "POST", "PUT", "DELETE", "PATCH", "HEAD", "OPTIONS", "CONNECT", "TRACE", "QUERY"});

bool looks_like_id(std::string_view segment) {
  const auto digits = static_cast<size_t>(
      std::ranges::count_if(segment, [](char byte) { return byte >= '0' && byte <= '9'; }));
  return 2 * digits > segment.size() || digits >= 4 || segment.find('@') != std::string_view::npos;
}

// Middleware can serve a path that has no route, and so no values.
std::string without_ids(std::string_view path) {
  std::vector<std::string> segments;
  for (const std::string_view segment : split(path, '/'))
    segments.emplace_back(looks_like_id(segment) ? "{id}" : segment);
  return join(segments, "/");
}

bool fits_template(std::string_view name, std::string_view pattern) {
  return std::ranges::equal(split(name, '/'), split(pattern, '/'),
                            [](std::string_view part, std::string_view wanted) {
                              return part == wanted || wanted.starts_with('{');
                            });
}

}  // namespace

std::string RouteTable::name(std::string_view method, std::string_view path, std::string_view route_values,
                             unsigned status) {
  const std::string verb = std::ranges::count(http_methods, method) > 0 ? std::string(method) : "_OTHER";
  std::string name = valid_utf8(verb + ' ' + without_ids(route_of(path, route_values)), max_route_name_bytes);
  if (known_.contains(name)) return name;
  // An exception handler clears the route's values, and a path that is refused may never have had any.
  if (route_values.empty() && status >= 400) {
    const auto fitting =
        std::ranges::find_if(known_, [&](const std::string& known) { return fits_template(name, known); });
    if (fitting != known_.end()) return *fitting;
    if (status < 500) return verb + " (unmatched)";
  }
  if (known_.size() >= max_routes) return verb + " (other)";
  known_.insert(name);
  return name;
}

}  // namespace ep::analysis
