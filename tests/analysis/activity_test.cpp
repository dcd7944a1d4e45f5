#include "analysis/profile/activity_tracker.hpp"
#include "tests/catch.hpp"
#include "tests/nettrace/streams.hpp"

namespace ep::test {
namespace {

class ActivityScript {
 public:
  // An activity's span id is its id.
  void start(uint64_t thread, uint32_t id, std::string_view name, uint32_t parent = 0) {
    send(start_, thread, id,
         packed("Source", name, uint16_t{2}, "SpanId", span(id), "ParentSpanId", span(parent)));
  }
  void stop(uint32_t id) { send(stop_, 1, id, packed("Source", "", uint16_t{1}, "SpanId", span(id))); }
  void move(uint64_t thread, uint32_t id) { send(move_, thread, 0, packed(guid(id))); }
  void tell(uint32_t id, std::string_view name, const Buffer& arguments) {
    send(tell_, 1, id, packed("Microsoft.AspNetCore", name, arguments));
  }

  std::string current(uint64_t thread) const {
    const auto names = tracker_.current(thread);
    return names.root + " > " + names.innermost;
  }

 private:
  static std::string span(uint32_t id) { return fmt::format("{:016x}", id); }
  static Guid guid(uint32_t id) { return Cursor(packed(id, 0, 0, 0)).read<Guid>(); }
  static nettrace::TypePtr diagnostic(std::string_view name) {
    return nettrace::make_event_type({.provider = "Microsoft-Diagnostics-DiagnosticSource", .name = name});
  }
  void send(const nettrace::TypePtr& type, uint64_t thread, uint32_t id, const Buffer& payload) {
    tracker_.observe({.type = type.get(), .thread = thread, .payload = payload, .activity = guid(id)});
  }

  analysis::ActivityTracker tracker_;
  nettrace::TypePtr start_ = diagnostic("ActivityStart");
  nettrace::TypePtr stop_ = diagnostic("ActivityStop");
  nettrace::TypePtr tell_ = diagnostic("Event");
  nettrace::TypePtr move_ = nettrace::make_event_type(
      {.provider = "System.Threading.Tasks.TplEventSource", .name = "SetActivityId"});
};

}  // namespace

TEST_CASE("an activity follows its work from thread to thread") {
  ActivityScript script;
  script.start(1, 10, "checkout");
  script.move(2, 10);
  script.start(2, 11, "step", 10);
  script.start(2, 12, "query", 11);
  CHECK(script.current(1) == "checkout > checkout");
  CHECK(script.current(2) == "checkout > query");
  script.move(2, 0);
  script.start(3, 0, "has no id");
  CHECK(script.current(2) == " > ");

  script.stop(10);
  script.move(2, 11);
  CHECK(script.current(2) == "checkout > step");
}

TEST_CASE("a request is named by its path, then by its template") {
  ActivityScript script;
  script.start(1, 10, "Microsoft.AspNetCore.Hosting.HttpRequestIn", 999);
  script.start(2, 11, "middleware", 10);
  script.tell(11, "Microsoft.AspNetCore.Routing.EndpointMatched",
              packed(uint16_t{3}, "Method", "GET", "Path", "/orders/17", "RV", "[id, 17]"));
  CHECK(script.current(2) == "GET /orders/{id} > middleware");
  script.tell(10, "Microsoft.AspNetCore.Mvc.BeforeAction", packed(uint16_t{1}, "T", "orders/{id:int}"));
  CHECK(script.current(1) == "GET /orders/{id:int} > GET /orders/{id:int}");
}

TEST_CASE("route values are put back as their keys") {
  using analysis::route_of;
  CHECK(route_of("/", "") == "/");
  CHECK(route_of("/v1/orders/1", "[id, 1]") == "/v1/orders/{id}");
  CHECK(route_of("/a/1/b/1", "[x, 1],[y, 1]") == "/a/{x}/b/{y}");
  CHECK(route_of("/users/users", "[name, users]") == "/users/{name}");
  CHECK(route_of("/Home/Index/3", "[controller, Home],[action, Index],[id, 3]") == "/Home/Index/{id}");
  CHECK(route_of("/files/a/b.txt", "[path, a/b.txt]") == "/files/{path}");
  CHECK(route_of("/files/b.txt", "[name, b],[ext, txt]") == "/files/{name}.{ext}");
  CHECK(route_of("/search/a%20b%2Fc", "[term, a b%2Fc]") == "/search/{term}");
  CHECK(route_of("/a%", "],[],[x, ]") == "/a%");
}

TEST_CASE("names and activities are capped") {
  using analysis::ActivityTracker;
  ActivityScript script;
  script.start(2, 1, std::string(1000, 'x'));
  CHECK(script.current(2).size() == 2 * ActivityTracker::max_name_bytes + 3);
  for (uint32_t id = 2; id < 1500; ++id) {
    script.start(1, id, std::to_string(id));
    script.stop(id);
  }
  CHECK(script.current(1) == "(other) > (other)");
  script.move(1, 2);
  CHECK(script.current(1) == " > ");
  CHECK(script.current(2) != " > ");

  for (uint32_t id = 0; id <= ActivityTracker::max_activities; ++id) script.start(1, 10'000 + id, "2");
  CHECK(script.current(1) == "2 > 2");
  CHECK(script.current(2) == " > ");
}

}  // namespace ep::test
