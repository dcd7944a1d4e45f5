#include "sinks/metrics/otlp_encoding.hpp"

#include <algorithm>
#include <charconv>
#include <protozero/pbf_reader.hpp>
#include <protozero/pbf_writer.hpp>

#include "analysis/events/log_arguments.hpp"
#include "analysis/events/requests.hpp"
#include "analysis/events/stack_depth.hpp"
#include "analysis/metrics/app_text.hpp"
#include "base/text.hpp"

namespace ep::sinks::otlp {
namespace {

using metrics::Instrument;
using metrics::Series;
using protozero::pbf_writer;
using Tag = protozero::pbf_tag_type;

// Field numbers, by message. Logs and metrics share those of the outer ones.
// clang-format off
namespace request { constexpr Tag resources = 1; }
namespace reply { constexpr Tag partial_success = 1, rejected = 1, message = 2; }
namespace rpc_status { constexpr Tag message = 2; }
namespace by_resource { constexpr Tag resource = 1, attributes = 1, scopes = 2; }
namespace by_scope { constexpr Tag scope = 1, name = 1, items = 2; }
namespace key_value { constexpr Tag key = 1, value = 2; }
namespace any { constexpr Tag text = 1, boolean = 2, integer = 3, real = 4, array = 5, list = 6, bytes = 7, items = 1; }
namespace record { constexpr Tag time = 1, severity = 2, severity_text = 3, body = 5, attributes = 6, trace_id = 9, span_id = 10, observed = 11, event_name = 12; }
namespace metric { constexpr Tag name = 1, description = 2, unit = 3, gauge = 5, sum = 7, histogram = 9; }
namespace data { constexpr Tag points = 1, temporality = 2, monotonic = 3; }
namespace point { constexpr Tag start = 2, time = 3, value = 4, count = 4, sum = 5, buckets = 6, bounds = 7, attributes = 7, histogram_attributes = 9; }
// clang-format on

constexpr int cumulative = 2;
constexpr const char* own_scope = "eventpiped";

using Severity = std::pair<int, const char*>;

// By EventSource's level.
constexpr auto severities = std::to_array<Severity>({{9, "LogAlways"},
                                                     {21, "Critical"},
                                                     {17, "Error"},
                                                     {13, "Warning"},
                                                     {9, "Informational"},
                                                     {5, "Verbose"}});

// By ILogger's LogLevel.
constexpr auto logger_severities = std::to_array<Severity>(
    {{1, "Trace"}, {5, "Debug"}, {9, "Information"}, {13, "Warning"}, {17, "Error"}, {21, "Critical"}});
constexpr std::string_view logger_provider = "Microsoft-Extensions-Logging";

Severity severity_of(const nettrace::EventType& type, const nettrace::PayloadReader& payload) {
  if (analysis::is_log_record(type)) {
    const auto level = std::ranges::find(analysis::log_level_names, payload.text("level")) -
                       analysis::log_level_names.data();
    return logger_severities.at(static_cast<size_t>(level) % logger_severities.size());
  }
  // ILogger sends every message at the level LogAlways, with its own level as a field.
  const nettrace::Value* own_level = type.provider == logger_provider ? payload.find("Level") : nullptr;
  if (own_level != nullptr && own_level->as_unsigned() < logger_severities.size())
    return logger_severities.at(own_level->as_unsigned());
  const uint32_t level = type.kind == nettrace::Kind::own_gap ? 3 : type.level;
  return severities.at(std::min<size_t>(level, severities.size() - 1));
}

// Empty where the event has no message of its own.
std::string message_of(const nettrace::EventType& type, const nettrace::PayloadReader& payload) {
  if (analysis::is_log_record(type)) return payload.text("message");
  if (type.provider == logger_provider) return payload.text("FormattedMessage");
  if (type.kind != nettrace::Kind::exception_thrown || payload.values().empty()) return {};
  return payload.text("ExceptionType") + ": " + payload.text("ExceptionMessage");
}

template <typename Write>
void add_attribute(pbf_writer& parent, Tag tag, std::string_view key, const Write& write_value) {
  pbf_writer pair(parent, tag);
  pair.add_string(key_value::key, valid_utf8(key));
  pbf_writer value(pair, key_value::value);
  write_value(value);
}

// Receivers refuse a whole request for one string that is not UTF-8.
void add_text(pbf_writer& parent, Tag tag, std::string_view key, std::string_view text) {
  add_attribute(parent, tag, key, [&](pbf_writer& value) { value.add_string(any::text, valid_utf8(text)); });
}

void add_integer(pbf_writer& parent, Tag tag, std::string_view key, int64_t number) {
  add_attribute(parent, tag, key, [&](pbf_writer& value) { value.add_int64(any::integer, number); });
}

// Receivers refuse an id of any other size.
void add_hex_id(pbf_writer& out, Tag tag, std::string_view hex, size_t size) {
  if (hex.size() != 2 * size) return;
  std::string bytes;
  for (size_t at = 0; at < hex.size(); at += 2) {
    uint8_t byte = 0;
    std::from_chars(hex.data() + at, hex.data() + at + 2, byte, 16);
    bytes += static_cast<char>(byte);
  }
  out.add_bytes(tag, bytes);
}

void add_log_fields(pbf_writer& out, const analysis::LogRecord& log) {
  add_hex_id(out, record::trace_id, log.trace_id, 16);
  add_hex_id(out, record::span_id, log.span_id, 8);
  add_text(out, record::attributes, "category", log.category);
  add_integer(out, record::attributes, "event_id", log.event_id);
  for (const auto& [name, text] : analysis::parse_log_arguments(log.arguments))
    add_text(out, record::attributes, "arguments." + name, text);
  if (log.exception_type.empty()) return;
  add_text(out, record::attributes, "exception.type", log.exception_type);
  add_text(out, record::attributes, "exception.stacktrace", log.exception);
}

void add_labels(pbf_writer& parent, Tag tag, const metrics::Labels& labels) {
  for (const auto& [key, text] : labels) {
    if (key == "process.pid" && !text.empty() && text.size() < 11 &&
        text.find_first_not_of("0123456789") == std::string::npos) {
      add_integer(parent, tag, key, std::stoll(text));
    } else {
      add_text(parent, tag, key, text);
    }
  }
}

void add_resource(pbf_writer& parent, const metrics::Labels& attributes) {
  pbf_writer resource(parent, by_resource::resource);
  add_labels(resource, by_resource::attributes, attributes);
}

void add_point(pbf_writer& parent, const Series& series, UtcTime now) {
  const Instrument instrument = series.metric->instrument;
  pbf_writer out(parent, data::points);
  out.add_fixed64(point::start, static_cast<uint64_t>(std::min(series.started, now)));
  out.add_fixed64(point::time, static_cast<uint64_t>(now));
  add_labels(out, instrument == Instrument::histogram ? point::histogram_attributes : point::attributes,
             series.labels);
  if (instrument != Instrument::histogram) return out.add_double(point::value, series.value);
  out.add_fixed64(point::count, series.count.value_or(0));
  out.add_double(point::sum, series.value);
  out.add_packed_fixed64(point::buckets, series.buckets.begin(), series.buckets.end());
  out.add_packed_double(point::bounds, metrics::histogram_bounds.begin(), metrics::histogram_bounds.end());
}

void add_metric(pbf_writer& scope, std::span<const Series> series, UtcTime now) {
  const metrics::Metric& described = *series.front().metric;
  pbf_writer out(scope, by_scope::items);
  out.add_string(metric::name, described.name);
  out.add_string(metric::description, described.description);
  out.add_string(metric::unit, described.unit);
  // In the order of Instrument.
  constexpr std::array kinds{metric::sum, metric::sum, metric::gauge, metric::histogram};
  const Tag kind = kinds.at(static_cast<size_t>(described.instrument));
  pbf_writer points(out, kind);
  for (const Series& each : series) add_point(points, each, now);
  if (kind == metric::sum || kind == metric::histogram) points.add_enum(data::temporality, cumulative);
  if (described.instrument == Instrument::counter) points.add_bool(data::monotonic, true);
}

// OTLP's own summary is a legacy type that receivers such as the Aspire dashboard reject, so one goes as
// three plain metrics.
void add_summary(pbf_writer& scope, std::span<const Series> series, UtcTime now) {
  const metrics::Metric& whole = *series.front().metric;
  const auto part = [&](const char* ending, Instrument instrument, const std::string& unit) {
    return std::make_shared<metrics::Metric>(
        metrics::Metric{whole.name + ending, instrument, unit, whole.description});
  };
  const metrics::MetricPtr quantile = part(".quantile", Instrument::gauge, whole.unit);
  const metrics::MetricPtr count = part(".count", Instrument::counter, "");
  const metrics::MetricPtr sum = part(".sum", Instrument::up_down, whole.unit);  // values can be negative
  std::vector<Series> quantiles, counts, sums;
  for (const Series& each : series) {
    for (const metrics::Quantile& at : each.quantiles) {
      quantiles.push_back({quantile, each.labels, each.started, at.value});
      quantiles.back().labels.emplace_back("quantile", fmt::format("{}", at.quantile));
    }
    if (!each.count) continue;
    counts.push_back({count, each.labels, each.started, static_cast<double>(*each.count)});
    sums.push_back({sum, each.labels, each.started, each.value});
  }
  for (const std::vector<Series>* parts : {&quantiles, &counts, &sums}) {
    if (!parts->empty()) add_metric(scope, *parts, now);
  }
}

using ValueIterator = std::span<const nettrace::Value>::iterator;
using Shape = nettrace::Value::Shape;

// A text field of a meter or a counter, with secrets hidden in the same way as in metrics.
std::string masked_text(const nettrace::Value& value) {
  const std::string& name = value.field->name;
  const std::string text = value.as_text();
  const bool is_metadata = name == "Metadata";
  if (!is_metadata && name != "tags" && !name.ends_with("Tags")) return metrics::without_secrets(text);
  std::string joined;
  for (const auto& [key, tag] : is_metadata ? metrics::parse_metadata(text) : metrics::parse_tags(text))
    joined.append(joined.empty() ? "" : ",").append(key).append(is_metadata ? ":" : "=").append(tag);
  return joined;
}

void write_scalar(pbf_writer& out, const nettrace::Value& value, bool mask) {
  using enum nettrace::FieldType;
  const nettrace::FieldType type = value.field->type;
  if (type == boolean || type == boolean8) return out.add_bool(any::boolean, value.as_unsigned() != 0);
  if (type == bytes) return out.add_bytes(any::bytes, std::string(as_text(value.bytes)));
  if (value.is_real()) return out.add_double(any::real, value.as_number());
  if (mask && value.is_text()) return out.add_string(any::text, masked_text(value));
  // OTLP's integers are signed, so a larger one goes as its digits.
  if (value.is_text() || type == guid || type == date || (type == u64 && value.as_signed() < 0))
    return out.add_string(any::text, value.as_text());
  out.add_int64(any::integer,
                value.is_signed() ? value.as_signed() : static_cast<int64_t>(value.as_unsigned()));
}

void write_fields(pbf_writer& parent, Tag tag, ValueIterator& at, ValueIterator end, bool mask);

void write_value(pbf_writer& out, ValueIterator& at, ValueIterator end, bool mask) {
  const nettrace::Value& first = *at++;
  if (first.shape == Shape::scalar) return write_scalar(out, first, mask);
  const Tag kind = first.shape == Shape::begin_struct ? any::list : any::array;
  if (at->shape == Shape::end_struct || at->shape == Shape::end_array) {
    out.add_message(kind, "", 0);  // a nested writer leaves out a message that is empty
  } else if (pbf_writer inner(out, kind); kind == any::list) {
    write_fields(inner, any::items, at, end, mask);
  } else {
    while (at->shape != Shape::end_array) {
      pbf_writer element(inner, any::items);
      write_value(element, at, end, mask);
    }
  }
  ++at;
}

// Up to the end of the enclosing struct. The fields of a struct with no name count as its parent's.
void write_fields(pbf_writer& parent, Tag tag, ValueIterator& at, ValueIterator end, bool mask) {
  while (at != end && at->shape != Shape::end_struct) {
    const std::string& name = at->field->name;
    if (at->shape == Shape::begin_struct && name.empty()) {
      write_fields(parent, tag, ++at, end, mask);
      ++at;
    } else {
      add_attribute(parent, tag, name.empty() ? "unnamed" : name,
                    [&](pbf_writer& value) { write_value(value, at, end, mask); });
    }
  }
}

metrics::Labels with_labels(metrics::Labels own, const std::map<std::string, std::string>& labels) {
  for (const auto& [key, value] : labels) {
    if (value.empty()) continue;
    std::erase_if(own, [&name = key](const auto& label) { return label.first == name; });
    own.emplace_back(key, value);
  }
  return own;
}

}  // namespace

metrics::Labels process_resource(const nettrace::ProcessIdentity& process,
                                 const std::map<std::string, std::string>& defaults) {
  std::map<std::string, std::string> labels = process.labels;
  labels.insert(defaults.begin(), defaults.end());
  return with_labels({{"service.name", metrics::publishable(process.name)},
                      {"service.instance.id", process.instance},
                      {"process.pid", std::to_string(process.pid)},
                      {"process.runtime.name", ".NET"},
                      {"process.runtime.version", process.runtime_version}},
                     labels);
}

metrics::Labels daemon_resource(const std::map<std::string, std::string>& labels,
                                const std::string& instance) {
  std::map<std::string, std::string> others = labels;
  // The service.* labels name the app, not the daemon.
  std::erase_if(others, [](const auto& label) { return label.first.starts_with("service."); });
  return with_labels({{"service.name", own_scope}, {"service.instance.id", instance}}, others);
}

std::string resource_metrics(const metrics::Labels& resource, const std::vector<Series>& series,
                             UtcTime now) {
  std::map<std::string, std::vector<std::span<const Series>>> scopes;
  for (auto first = series.begin(); first != series.end();) {
    const metrics::Metric& described = *first->metric;
    const auto last =
        std::find_if(first, series.end(), [&](const Series& each) { return each.metric != first->metric; });
    const char* unnamed = described.built_in ? "System.Runtime" : own_scope;
    scopes[described.meter.empty() ? unnamed : described.meter].emplace_back(first, last);
    first = last;
  }
  std::string bytes;
  pbf_writer whole(bytes);
  pbf_writer out(whole, request::resources);
  add_resource(out, resource);
  for (const auto& [name, families] : scopes) {
    pbf_writer scope(out, by_resource::scopes);
    pbf_writer(scope, by_scope::scope).add_string(by_scope::name, name);
    for (const std::span<const Series> family : families) {
      const auto add = family.front().metric->instrument == Instrument::summary ? add_summary : add_metric;
      add(scope, family, now);
    }
  }
  out.commit();
  return bytes;
}

void LogEncoder::add(const nettrace::Event& event, Nanos utc_offset, std::string& records) {
  const nettrace::EventType& type = *event.type;
  const bool decoded = payload_.read(event);
  const bool exception = type.kind == nettrace::Kind::exception_thrown && decoded;
  const std::string name = valid_utf8(type.provider + "/" + type.name);
  const std::string message = message_of(type, payload_);
  const auto [severity, severity_text] = severity_of(type, payload_);

  pbf_writer scope(records);
  pbf_writer out(scope, by_scope::items);
  out.add_fixed64(record::time, static_cast<uint64_t>(event.time + utc_offset));
  out.add_fixed64(record::observed, static_cast<uint64_t>(utc_now()));
  out.add_enum(record::severity, severity);
  out.add_string(record::severity_text, severity_text);
  out.add_string(record::event_name, name);
  pbf_writer(out, record::body).add_string(any::text, message.empty() ? name : message);

  add_text(out, record::attributes, "eventpiped.policy", policy_);
  add_text(out, record::attributes, "eventpiped.provider", type.provider);
  add_integer(out, record::attributes, "eventpiped.id", type.id);
  add_integer(out, record::attributes, "thread.id", static_cast<int64_t>(event.thread));
  if (!event.activity.is_zero())
    add_text(out, record::attributes, "eventpiped.activity", event.activity.text());
  if (!event.stack.empty())
    add_text(out, record::attributes, exception ? "exception.stacktrace" : "code.stacktrace",
             stack_text(event));
  if (analysis::is_log_record(type)) return add_log_fields(out, analysis::decode_log_record(event));
  if (exception) {
    add_text(out, record::attributes, "exception.type", payload_.text("ExceptionType"));
    add_text(out, record::attributes, "exception.message", payload_.text("ExceptionMessage"));
  }
  if (!decoded) {
    payload_.read_leading(event);
    add_attribute(out, record::attributes, "eventpiped.undecoded", [&](pbf_writer& value) {
      value.add_bytes(any::bytes, std::string(as_text(event.payload)));
    });
  }
  auto at = payload_.values().begin();
  const bool mask = type.kind == nettrace::Kind::metrics || type.kind == nettrace::Kind::event_counters;
  write_fields(out, record::attributes, at, payload_.values().end(), mask);
}

std::string LogEncoder::stack_text(const nettrace::Event& event) {
  std::string text;
  for (const uint64_t address : event.stack)
    text.append(text.empty() ? "   at " : "\n   at ").append(namer_.frame(address, event.time).text);
  if (analysis::is_cut(event.stack)) text.append("\n   at ").append(analysis::cut_stack_frame);
  return text;
}

std::string resource_logs(const metrics::Labels& resource, const std::string& records) {
  std::string scope;
  {
    pbf_writer fields(scope);
    pbf_writer(fields, by_scope::scope).add_string(by_scope::name, own_scope);
  }
  std::string bytes;
  pbf_writer whole(bytes);
  pbf_writer out(whole, request::resources);
  add_resource(out, resource);
  out.add_bytes_vectored(by_resource::scopes, scope, records);
  out.commit();
  return bytes;
}

PartialSuccess partial_success_in(std::string_view reply_bytes) {
  using protozero::pbf_wire_type;
  try {
    protozero::pbf_reader in(reply_bytes.data(), reply_bytes.size());
    if (!in.next(reply::partial_success, pbf_wire_type::length_delimited)) return {};
    const protozero::pbf_reader fields = in.get_message();
    PartialSuccess partial;
    if (protozero::pbf_reader count = fields; count.next(reply::rejected, pbf_wire_type::varint))
      partial.rejected = static_cast<uint64_t>(std::max<int64_t>(count.get_int64(), 0));
    if (protozero::pbf_reader text = fields; text.next(reply::message, pbf_wire_type::length_delimited))
      partial.message = text.get_string();
    return partial;
  } catch (const protozero::exception&) {
    return {};
  }
}

std::string status_message_in(std::string_view reply_bytes) {
  try {
    protozero::pbf_reader in(reply_bytes.data(), reply_bytes.size());
    return in.next(rpc_status::message, protozero::pbf_wire_type::length_delimited) ? in.get_string() : "";
  } catch (const protozero::exception&) {
    return {};
  }
}

}  // namespace ep::sinks::otlp
