#include "daemon/control/logs_reply.hpp"

#include <nlohmann/json.hpp>

#include "analysis/events/requests.hpp"
#include "analysis/traces/json_lines.hpp"
#include "base/text.hpp"
#include "config/log_rules.hpp"
#include "daemon/control/stacks_reply.hpp"

namespace ep::daemon {
namespace {

std::string log_text(const analysis::LogRecord& record, UtcTime time) {
  std::string text =
      printable(fmt::format("{}Z {:<11} {}: {}", rfc3339(time).substr(0, 23),
                            analysis::log_level_names.at(record.level), record.category, record.message)) +
      "\n";
  if (record.exception.empty()) return text;
  for (const std::string_view line : split(record.exception, '\n')) text += "    " + printable(line) + "\n";
  return text;
}

std::string log_lines(const LogChunk& chunk, bool as_json) {
  if (!chunk.origin) return {};
  analysis::JsonLineWriter writer(chunk.origin->process, nullptr);
  std::string lines;
  for (const nettrace::BatchPtr& batch : chunk.batches) {
    for (nettrace::RowReader rows(batch->block); rows.next();) {
      const nettrace::Event& event = rows.row();
      if (!analysis::is_log_record(*event.type)) continue;
      if (as_json) {
        lines += writer.line(event, batch->utc_offset);
      } else {
        lines += log_text(analysis::decode_log_record(event), event.time + batch->utc_offset);
      }
    }
  }
  return lines;
}

}  // namespace

std::string encode(const LogQuery& query) {
  const nlohmann::json message{{"id", query.id}, {"step", query.step}, {"levels", query.levels}};
  return message.dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
}

Result<LogQuery> log_query_of(const ControlRequest& request) {
  LogQuery query{.process = request.process};
  try {
    const nlohmann::json message = nlohmann::json::parse(request.argument);
    message.at("id").get_to(query.id);
    message.at("step").get_to(query.step);
    message.at("levels").get_to(query.levels);
  } catch (const nlohmann::json::exception& exception) {
    return fail("not a request for logs: {}", exception.what());
  }
  for (const auto& [glob, level] : query.levels) {
    if (const Status usable = config::check_log_category(glob); !usable) return usable.error();
    if (level > config::LogLevel::none) return fail("not a request for logs: a level is unknown");
  }
  return query;
}

ControlReply logs_reply(const LogResult& result, bool as_json) {
  if (const auto* error = std::get_if<Error>(&result)) return {1, "", {error->message}};
  if (const auto* candidates = std::get_if<Candidates>(&result)) return candidates_reply(*candidates);
  const auto& chunk = std::get<LogChunk>(result);
  ControlReply reply{0, log_lines(chunk, as_json), {}, !chunk.is_last};
  for (const std::string& warning : chunk.warnings) reply.errors.push_back("warning: " + warning);
  if (chunk.lost > 0) reply.errors.push_back(fmt::format("{} records were lost", chunk.lost));
  return reply;
}

}  // namespace ep::daemon
