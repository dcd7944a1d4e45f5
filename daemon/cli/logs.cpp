#include <unistd.h>

#include <csignal>
#include <set>

#include "base/file.hpp"
#include "config/log_rules.hpp"
#include "config/names.hpp"
#include "daemon/cli/commands.hpp"
#include "daemon/cli/process_arguments.hpp"
#include "daemon/control/logs_reply.hpp"

namespace ep::cli {
namespace {

struct LogsArguments : ProcessArguments {
  std::string level = "information";
  std::vector<std::string> categories;
  std::string duration;
};

// Prints the replies, and makes the query that follows each.
class LogPrinter {
 public:
  LogPrinter(daemon::LogQuery first, Timestamp until) : query_(std::move(first)), until_(until) {}

  const daemon::LogQuery& query() const { return query_; }

  // Gives false if `reply` is the last one, whose errors are left to the caller.
  bool print(daemon::ControlReply& reply) {
    // Each reply repeats the warnings that still hold.
    std::erase_if(reply.errors, [&](const std::string& error) {
      return error.starts_with("warning: ") && !warned_.insert(error).second;
    });
    const Status written = write_all(STDOUT_FILENO, as_bytes(reply.output));
    reply.output.clear();
    if (!reply.has_more) return false;
    print_reply(reply);
    using enum daemon::LogQuery::Step;
    query_.step = written && monotonic_now() < until_ ? more : finish;
    return true;
  }

 private:
  daemon::LogQuery query_;
  Timestamp until_;
  std::set<std::string> warned_;
};

io::Task<> follow_logs_alone(config::Discovery discovery, LogPrinter& printer, bool as_json,
                             daemon::ControlReply& reply) {
  io::Task<Result<daemon::Service*>> starting =
      daemon::start_own_service(std::move(discovery), printer.query().process);
  const Result<daemon::Service*> service = co_await std::move(starting);
  if (!service) {
    reply = daemon::logs_reply(service.error(), as_json);
    co_return;
  }
  daemon::LogFollowers followers(**service);
  do {
    io::Task<daemon::LogResult> asking = followers.ask(printer.query());
    const daemon::LogResult result = co_await std::move(asking);
    reply = daemon::logs_reply(result, as_json);
  } while (printer.print(reply));
  [[maybe_unused]] const Status stopped = co_await (*service)->stop_collecting();
}

Result<daemon::LogQuery> first_log_query(const LogsArguments& arguments) {
  if (const Status usable = arguments.check_choice(); !usable) return usable.error();
  const Result<size_t> level = config::find_word("log level", arguments.level, config::logger_level_words);
  if (!level) return fail("--level: {}", level.error().message);
  daemon::LogQuery query{.id = fmt::format("{}-{:x}", getpid(), utc_now()),
                         .process = arguments.request.process};
  for (const std::string& glob :
       arguments.categories.empty() ? std::vector<std::string>{"*"} : arguments.categories) {
    if (const Status usable = config::check_log_category(glob); !usable)
      return fail("--category: {}", usable.error().message);
    query.levels[glob] = static_cast<config::LogLevel>(*level);
  }
  return query;
}

int show_logs(LogsArguments arguments) {
  const Result<daemon::LogQuery> query = first_log_query(arguments);
  if (!query) return report_error(query.error(), exit_usage);
  Timestamp until = never;
  if (!arguments.duration.empty()) {
    const Result<Nanos> duration = parse_duration(arguments.duration);
    if (!duration) return report_error(fail("--duration: {}", duration.error().message), exit_usage);
    until = monotonic_now() + std::min(*duration, never / 2);
  }
  // When the reader goes away, the session must be stopped, and not only closed.
  std::signal(SIGPIPE, SIG_IGN);
  LogPrinter printer(*query, until);
  arguments.request.argument = encode(printer.query());
  daemon::ControlReply reply = arguments.ask([&](config::Discovery discovery) {
    daemon::ControlReply last;
    io::run(follow_logs_alone(std::move(discovery), printer, arguments.request.json, last));
    return last;
  });
  const std::string state_directory = arguments.locations.state_directory();
  while (printer.print(reply)) {
    arguments.request.argument = encode(printer.query());
    Result<daemon::ControlReply> next = daemon::ask_daemon(state_directory, arguments.request);
    if (!next) return report_error(next.error());
    reply = std::move(*next);
  }
  return print_reply(reply);
}

}  // namespace

Command logs_command() {
  const auto arguments = std::make_shared<LogsArguments>();
  arguments->request.verb = daemon::ControlRequest::Verb::logs;
  return {
      "logs",
      "Show a process's ILogger records as they come, without changing its configuration",
      {"eventpiped logs -n Shop.Api --level debug --category 'Shop.Checkout*'",
       "eventpiped logs --duration 30s --json"},
      arguments->options(
          {{"--level", "trace, debug, information, warning, error or critical. Default: information",
            &arguments->level, "LEVEL"},
           {"--category", "The start of a category, or a glob; it may be repeated. Default: all",
            &arguments->categories, "GLOB"},
           {"--duration", "As 30s. Default: until Ctrl-C or the process ends", &arguments->duration, "TIME"},
           {"--json", "Print JSON lines", &arguments->request.json}}),
      [arguments] { return show_logs(*arguments); }};
}

}  // namespace ep::cli
