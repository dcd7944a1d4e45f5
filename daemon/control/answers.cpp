#include "daemon/control/answers.hpp"

#include "base/text.hpp"
#include "daemon/control/capture_reply.hpp"
#include "daemon/control/logs_reply.hpp"
#include "daemon/control/stacks_reply.hpp"
#include "daemon/control/top_reply.hpp"
#include "daemon/control/trace_access.hpp"
#include "daemon/control/wording.hpp"

namespace ep::daemon {
namespace {

ControlReply reply_with(const Outcome& outcome, const ControlRequest& request) {
  ControlReply reply{outcome.errors.empty() ? 0 : 1, request.json ? to_json(outcome) : "", outcome.errors};
  if (request.json) return reply;
  for (const ProcessRow& row : request.wait ? std::vector<ProcessRow>() : outcome.started)
    reply.output +=
        printable(fmt::format("{} runs on {} (pid {})", request.argument, row.name, row.pid)) + "\n";
  for (const std::string& file : outcome.files) reply.output += printable(file) + "\n";
  return reply;
}

ControlReply reply_with(const Result<Operations::Reloaded>& reloaded, const ControlRequest& request) {
  if (!reloaded) return reply_with(Outcome{.errors = {reloaded.error().message}}, request);
  const ConfigStatus& config = reloaded->config;
  ControlReply reply{config.errors.empty() ? 0 : 2, request.json ? to_json(config) : "", {}};
  for (const config::Problem& error : config.errors) reply.errors.push_back(error.text());
  for (const config::Problem& warning : config.warnings) reply.errors.push_back("warning: " + warning.text());
  if (!config.errors.empty()) reply.errors.emplace_back("the running policies stay in force");
  if (config.errors.empty() && !request.json)
    reply.output = printable("Reloaded: " + reloaded->summary) + "\n";
  return reply;
}

Status begin_tail(Operations& operations, const ControlRequest& request) {
  if (!request.output || !*request.output) return fail("the request came without a pipe to write to");
  Result<TailQuery> query = parse_tail_query(request.argument);
  Result<analysis::EventFilter> filter = query ? analysis::EventFilter::make(query->events) : query.error();
  if (!filter) return filter.error();
  return operations.tail(std::move(query->policies),
                         {std::move(*request.output), std::move(*filter), request.json});
}

}  // namespace

io::Task<ControlReply> answer(Operations& operations, ControlRequest request) {
  using enum ControlRequest::Verb;
  Outcome outcome;
  switch (request.verb) {
    case status: {
      const DaemonStatus now = operations.status();
      co_return ControlReply{0, request.json ? to_json(now) : to_text(now), {}};
    }
    case processes:
      co_return ControlReply{0, to_json(operations.processes()), {}};
    case top:
      co_return ControlReply{0, request.json ? top_json(operations.top()) : top_text(operations.top()), {}};
    case tail:
      if (const Status begun = begin_tail(operations, request); !begun)
        outcome.errors.push_back(begun.error().message);
      co_return ControlReply{outcome.errors.empty() ? 0 : 1, "", outcome.errors};
    case holdings: {
      io::Task<Result<Holdings>> gathering = operations.holdings(request.output);
      const Result<Holdings> held = co_await std::move(gathering);
      if (held) co_return ControlReply{0, encode(*held), {}};
      outcome.errors.push_back(held.error().message);
      break;
    }
    case reload: {
      const Result<Operations::Reloaded> reloaded = co_await operations.reload();
      co_return reply_with(reloaded, request);
    }
    case logs: {
      Result<LogQuery> query = log_query_of(request);
      if (!query) co_return logs_reply(query.error(), request.json);
      io::Task<LogResult> asking = operations.logs(std::move(*query));
      const LogResult result = co_await std::move(asking);
      co_return logs_reply(result, request.json);
    }
    case stacks: {
      io::Task<StacksResult> taking = operations.stacks(request.process);
      const StacksResult taken = co_await std::move(taking);
      co_return stacks_reply(taken, request.json);
    }
    case heap:
    case core: {
      Result<Capture> capture = capture_of(request);
      if (!capture) co_return capture_reply(capture.error());
      io::Task<CaptureResult> taking = operations.capture(std::move(*capture));
      const CaptureResult taken = co_await std::move(taking);
      co_return capture_reply(taken);
    }
    case start:
      outcome = co_await operations.start(request.argument, request.wait);
      break;
    case dump:
      outcome = co_await operations.dump(request.argument);
      break;
    case fire:
      outcome = co_await operations.fire(request.argument);
      break;
  }
  co_return reply_with(outcome, request);
}

}  // namespace ep::daemon
