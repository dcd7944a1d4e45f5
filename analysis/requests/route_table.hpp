#pragma once

#include <set>
#include <string>
#include <string_view>

namespace ep::analysis {

// Names requests by their routes. ASP.NET Core tells a listener only the path and the route's values, so the
// template is worked out from those.
class RouteTable {
 public:
  static constexpr size_t max_routes = 200;  // later ones are all "(other)"

  // `route_values` are as in "[id, 17]". The result is as in "GET /orders/{id}".
  std::string name(std::string_view method, std::string_view path, std::string_view route_values,
                   unsigned status);

 private:
  std::set<std::string> known_;
};

}  // namespace ep::analysis
