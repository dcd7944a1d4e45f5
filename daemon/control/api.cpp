#include "daemon/control/api.hpp"

#include <algorithm>
#include <charconv>

#include "analysis/traces/json_text.hpp"
#include "base/text.hpp"
#include "daemon/control/answers.hpp"
#include "daemon/control/api_access.hpp"
#include "daemon/control/command_output.hpp"

namespace ep::daemon {

struct Api::Route {
  enum class Name : uint8_t { status, processes, policies, stacks, report, archive, pprof, start, fire };

  Name name;
  std::string_view method;
  std::string_view path;        // a star stands for the name of a policy or a trigger
  std::string_view parameters;  // those that it takes
};

namespace {

constexpr long max_running_commands = 2;
constexpr int longest_profile_seconds = 300;
constexpr const char* json_type = "application/json";

struct RunningCommand {
  RunningCommand(std::shared_ptr<bool> count_, const std::vector<std::string>& arguments)
      : count(std::move(count_)), output(arguments) {}

  std::shared_ptr<bool> count;
  CommandOutput output;
};

http::Response refusal_with(unsigned status, const std::string& message) {
  return {status, printable(message) + "\n"};
}

http::Response page_response() {
  // The reports that the page opens are framed without an origin, so they cannot read the token.
  return {
      200,
      std::string(api_page),
      "text/html; charset=utf-8",
      {{"Content-Security-Policy",
        "default-src 'none'; script-src 'unsafe-inline'; style-src 'unsafe-inline'; img-src data:; "
        "connect-src 'self'; frame-src blob:; frame-ancestors 'none'; form-action 'none'; base-uri 'none'"},
       {"Referrer-Policy", "no-referrer"}}};
}

// The NAME of /v1/policies/NAME/start.
std::string name_in_path(const std::string& path) {
  const size_t start = path.find('/', std::string_view("/v1/").size()) + 1;
  return path.substr(start, path.rfind('/') - start);
}

template <typename Map>
std::string json_list_of_keys(const Map& map) {
  std::vector<std::string> names;
  names.reserve(map.size());
  for (const auto& entry : map) names.push_back(analysis::json_string(entry.first));
  return "[" + join(names, ",") + "]";
}

}  // namespace

io::Task<http::Response> Api::answer(http::Request request) {
  using enum Route::Name;
  static constexpr auto routes = std::to_array<Route>({
      {status, "GET", "/v1/status", ""},
      {processes, "GET", "/v1/processes", ""},
      {policies, "GET", "/v1/policies", ""},
      {stacks, "GET", "/v1/stacks", "instance format"},
      {report, "GET", "/v1/report", "instance since until format"},
      {archive, "GET", "/v1/export", "since until"},
      {pprof, "GET", "/debug/pprof/profile", "instance seconds"},
      {start, "POST", "/v1/policies/*/start", ""},
      {fire, "POST", "/v1/triggers/*/fire", ""},
  });
  if (request.method == "HEAD") request.method = "GET";
  if (request.path == "/" && request.method == "GET") co_return page_response();
  const Route* route =
      std::ranges::find_if(routes, [&](const Route& one) { return glob_match(one.path, request.path); });

  const std::optional<config::HttpApi> settings = operations_.config().http_api;
  if (!settings) co_return refusal_with(503, "the API is not ready");
  std::optional<http::Response> refusal;
  // `go tool pprof` can send a token only as a password.
  const std::function<void()> check = [&] {
    refusal = refusal_of(request, settings->token, route != routes.end() && route->name == pprof);
  };
  co_await io::run_on(token_reader_, check);
  if (refusal) co_return std::move(*refusal);

  if (route == routes.end())
    co_return refusal_with(404, "there is no such route; openapi.yaml in the manual lists them");
  if (route->method != request.method) {
    http::Response wrong_method = refusal_with(405, fmt::format("this route takes {}", route->method));
    wrong_method.headers.emplace_back("Allow", route->method);
    co_return wrong_method;
  }
  for (const auto& [name, value] : request.query) {
    if (name.empty() || std::ranges::count(split(route->parameters, ' '), name) == 0)
      co_return refusal_with(400, fmt::format("this route has no parameter '{}'", name));
    if (value != printable(value))
      co_return refusal_with(400, fmt::format("the parameter '{}' is not plain text", name));
  }
  http::Response response = co_await serve(*route, request);
  co_return response;
}

io::Task<http::Response> Api::serve(const Route& route, const http::Request& request) {
  using Verb = ControlRequest::Verb;
  const config::Config& config = operations_.config();
  const std::string format = request.query.contains("format") ? request.query.at("format") : "json";
  if (format != "json" && format != "text" && (format != "html" || route.name != Route::Name::report))
    co_return refusal_with(400, fmt::format("this route has no format '{}'", format));
  ControlRequest control{.json = format == "json", .process = {.instance = request.parameter("instance")}};
  io::Task<http::Response> answering;
  switch (route.name) {
    case Route::Name::status:
      control.verb = Verb::status;
      break;
    case Route::Name::processes:
      control.verb = Verb::top;
      break;
    case Route::Name::stacks:
      control.verb = Verb::stacks;
      break;
    case Route::Name::start:
      control.verb = Verb::start;
      control.argument = name_in_path(request.path);
      if (!config.policies.contains(control.argument))
        co_return refusal_with(404, "the policy file has no such policy");
      break;
    case Route::Name::fire:
      control.verb = Verb::fire;
      control.argument = name_in_path(request.path);
      if (!config.triggers.contains(control.argument))
        co_return refusal_with(404, "the policy file has no such trigger");
      break;
    case Route::Name::policies:
      co_return http::Response{
          200,
          fmt::format("{{\"policies\":{},\"triggers\":{}}}\n", json_list_of_keys(config.policies),
                      json_list_of_keys(config.triggers)),
          json_type};
    case Route::Name::report:
      answering = run_command({"report", "--format", format}, request,
                              format == "json"   ? json_type
                              : format == "html" ? "text/html; charset=utf-8"
                                                 : "text/plain; charset=utf-8");
      break;
    case Route::Name::archive:
      answering = run_command({"export"}, request, "application/x-tar");
      break;
    case Route::Name::pprof:
      answering = profile(request);
      break;
  }
  if (!answering.valid()) answering = ask_operations(std::move(control));
  http::Response response = co_await std::move(answering);
  co_return response;
}

io::Task<http::Response> Api::ask_operations(ControlRequest request) {
  const bool is_json = request.json;
  io::Task<ControlReply> answering = daemon::answer(operations_, std::move(request));
  ControlReply reply = co_await std::move(answering);
  if (reply.exit_status == 0)
    co_return http::Response{200, std::move(reply.output), is_json ? json_type : http::Response().type};
  http::Response failure{reply.exit_status == 2 ? 400U : 409U};
  for (const std::string& error : reply.errors) failure.body += printable(error) + "\n";
  co_return failure;
}

io::Task<http::Response> Api::profile(const http::Request& request) {
  const std::string text = request.query.contains("seconds") ? request.query.at("seconds") : "30";
  int seconds = 0;
  std::from_chars(text.data(), text.data() + text.size(), seconds);
  if (seconds < 1 || seconds > longest_profile_seconds || std::to_string(seconds) != text)
    co_return refusal_with(
        400, fmt::format("seconds must be a whole number from 1 to {}", longest_profile_seconds));
  const Result<Candidates> candidates = operations_.candidates({.instance = request.parameter("instance")});
  if (!candidates) co_return refusal_with(409, candidates.error().message);
  http::Request stretch = request;
  stretch.query["since"] = rfc3339(utc_now());
  co_await io::sleep_for(seconds * second);
  stretch.query["until"] = rfc3339(utc_now());
  // A sampler hands over its samples a little late.
  co_await io::sleep_for(second);
  // A client that has waited for its samples is not refused just because others ended at the same time.
  const Timestamp patience = monotonic_now() + 2 * minute;
  while (commands_.use_count() > max_running_commands && monotonic_now() < patience)
    co_await io::sleep_for(100 * millisecond);
  std::vector<std::string> arguments(1, "convert");
  arguments.emplace_back("--to=pprof");
  arguments.emplace_back("--profile=cpu");
  io::Task<http::Response> converting =
      run_command(std::move(arguments), stretch, "application/octet-stream");
  http::Response response = co_await std::move(converting);
  co_return response;
}

io::Task<http::Response> Api::run_command(std::vector<std::string> arguments, const http::Request& request,
                                          std::string type) {
  if (commands_.use_count() > max_running_commands)
    co_return refusal_with(429, fmt::format("the API is making its limit of {} reports, exports and profiles",
                                            max_running_commands));
  arguments.insert(arguments.begin(), "eventpiped");
  arguments.push_back("--state-directory=" + state_directory_);
  for (const char* name : {"since", "until", "instance"}) {
    if (!request.parameter(name).empty())
      arguments.push_back(fmt::format("--{}={}", name, request.parameter(name)));
  }
  http::Response response{.type = std::move(type)};
  // A report that is opened by its address must not run with the origin of the API's page.
  response.headers.emplace_back("Content-Security-Policy", "sandbox allow-scripts");
  std::shared_ptr<bool> count = commands_;
  Worker worker;
  const std::function<void()> begin = [&] {
    const auto command = std::make_shared<RunningCommand>(std::move(count), arguments);
    Result<std::string> first = command->output.read();
    if (!first) {
      const int code = first.error().code;
      response = refusal_with(code == EINVAL ? 400 : code == ENODATA ? 409 : 500, first.error().message);
    } else if (!first->empty()) {
      response.body = std::move(*first);
      response.more = [command] { return command->output.read(); };
    }
  };
  co_await io::run_on(worker, begin);
  co_return response;
}

}  // namespace ep::daemon
