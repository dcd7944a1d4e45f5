#include "analysis/requests/log_translator.hpp"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "nettrace/payload.hpp"

namespace ep::analysis {

std::optional<LogRecord> read_logger_event(const nettrace::Event& event) {
  nettrace::PayloadReader fields;
  if (event.type->name != "MessageJson" || !fields.read(event)) return std::nullopt;
  const auto exception = nlohmann::json::parse(fields.text("ExceptionJson"), nullptr, false);
  const auto of_exception = [&](const char* key) {
    const auto found = exception.find(key);
    return found != exception.end() && found->is_string() ? found->get<std::string>() : "";
  };
  const nettrace::Value* level = fields.find("Level");
  const nettrace::Value* event_id = fields.find("EventId");
  return LogRecord{
      .level = level == nullptr ? 0 : std::min<size_t>(level->as_unsigned(), log_level_names.size() - 1),
      .category = fields.text("LoggerName"),
      .message = fields.text("FormattedMessage"),
      .event_id = event_id == nullptr ? 0 : static_cast<int32_t>(event_id->as_signed()),
      .arguments = fields.text("ArgumentsJson"),
      .exception_type = of_exception("TypeName"),
      .exception = of_exception("VerboseMessage"),
      .trace_id = fields.text("ActivityTraceId"),
      .span_id = fields.text("ActivitySpanId")};
}

}  // namespace ep::analysis
