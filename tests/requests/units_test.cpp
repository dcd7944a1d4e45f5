#include "analysis/requests/route_table.hpp"
#include "analysis/requests/statements.hpp"
#include "tests/catch.hpp"

namespace ep::test {

TEST_CASE("a statement loses its literals and comments, and keeps its names and parameters") {
  const std::vector<std::pair<std::string, std::string>> cases{
      {"SELECT a1 FROM \"t 2\"\n  WHERE b = 'it''s' AND c = -1.5e3",
       "SELECT a1 FROM \"t 2\" WHERE b = ? AND c = -?"},
      {"SELECT * FROM t WHERE id IN (1, 2,3) -- for Ada\n/* and Bob */ LIMIT $1",
       "SELECT * FROM t WHERE id IN (?) LIMIT $1"},
      {"UPDATE t SET a = @p0, b = N'x', c = 0xFF", "UPDATE t SET a = @p0, b = N?, c = ?"},
      {"SELECT $tag$ it's $$ secret $tag$ || $$more$$", "SELECT ? || ?"},
      {"SELECT 'a\\' secret' FROM t", "SELECT ?"},
      {"SELECT 'never ends", "SELECT ?"},
      {"", ""}};
  for (const auto& [sql, expected] : cases) CHECK(analysis::without_literals(sql) == expected);

  const std::string wide = analysis::without_literals("SELECT " + std::string(5000, 'c') + " FROM orders");
  CHECK(wide.size() <= 280);
  CHECK(wide.ends_with("FROM orders"));
}

TEST_CASE("a request is named by its route, and never by an id in its path") {
  analysis::RouteTable routes;
  CHECK(routes.name("GET", "/v1/users/ada", "[name, ada]", 200) == "GET /v1/users/{name}");
  CHECK(routes.name("GET", "/v1/users/bob", "", 500) == "GET /v1/users/{name}");
  CHECK(routes.name("GET", "/files/81723/ada@example.org", "", 200) == "GET /files/{id}/{id}");
  CHECK(routes.name("GET", "/wp-admin", "", 404) == "GET (unmatched)");
  CHECK(routes.name("BREW", "/pot", "", 200) == "_OTHER /pot");
  CHECK(routes.name("POST", "/shop.v1.Orders/Place", "", 200) == "POST /shop.v1.Orders/Place");

  for (size_t i = 0; i < analysis::RouteTable::max_routes; ++i)
    routes.name("GET", "/" + std::string(i / 20 + 1, static_cast<char>('a' + i % 20)), "", 200);
  CHECK(routes.name("GET", "/new", "", 200) == "GET (other)");
  CHECK(routes.name("GET", "/v1/users/eve", "[name, eve]", 200) == "GET /v1/users/{name}");
}

}  // namespace ep::test
