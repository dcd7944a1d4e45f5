#include "nettrace/redactor.hpp"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "base/text.hpp"

namespace ep::nettrace {
namespace {

using JsonMembers = std::vector<std::pair<std::string, nlohmann::json>>;

// The members in their order, with every use of a repeated key. Nothing unless the text is an object without
// objects or arrays in it.
std::optional<JsonMembers> flat_json_members(const std::string& text) {
  using Step = nlohmann::json::parse_event_t;
  JsonMembers members;
  bool is_flat = true;
  const auto collect = [&](int depth, Step step, const nlohmann::json& parsed) {
    if (step == Step::array_start || (step == Step::object_start && depth > 0)) is_flat = false;
    if (is_flat && step == Step::key) members.emplace_back(parsed.get<std::string>(), nullptr);
    if (is_flat && step == Step::value && !members.empty()) members.back().second = parsed;
    return true;
  };
  if (!nlohmann::json::parse(text, collect, false).is_object() || !is_flat) return std::nullopt;
  return members;
}

std::string json_object_of(const JsonMembers& members) {
  std::vector<std::string> parts;
  parts.reserve(members.size());
  for (const auto& [key, value] : members) parts.push_back(nlohmann::json(key).dump() + ":" + value.dump());
  return "{" + join(parts, ",") + "}";
}

}  // namespace

Redactor::Redactor(const std::vector<std::string>& globs) {
  for (const std::string& glob : globs) globs_.push_back(lowercase(glob));
}

std::string Redactor::redact_command_line(std::string_view command_line) {
  const size_t space = command_line.find(' ');
  if (space == std::string_view::npos) return std::string(command_line);
  return fmt::format("{} {}", command_line.substr(0, space), redacted_text);
}

bool Redactor::matches(std::string_view name) const {
  if (name.empty()) return false;
  const std::string lowered = lowercase(name);
  return std::ranges::any_of(globs_, [&](const std::string& glob) { return glob_match(glob, lowered); });
}

// Tags arrive in one text, unescaped: "[key, value],[key, value]" from DiagnosticSource and
// "key=value,key=value" from meters.
bool Redactor::holds_secret_tag(const Value& value) const {
  const bool of_meter = value.field->name == "tags" || value.field->name.ends_with("Tags");
  if (value.field->type != FieldType::text || (!of_meter && value.field->name != "Value")) return false;
  const std::string text = value.as_text();
  return std::ranges::any_of(split(text, ','), [&](std::string_view part) {
    return of_meter ? matches(part.substr(0, part.find('=')))
                    : part.starts_with('[') && matches(part.substr(1));
  });
}

// ILogger sends a record's arguments and its exception as JSON objects of texts.
void Redactor::redact_json_fields() {
  json_texts_.clear();
  secrets_.clear();
  for (const Value& value : reader_.values()) {
    if (value.field->type != FieldType::text || !value.field->name.ends_with("Json")) continue;
    std::optional<JsonMembers> members = flat_json_members(value.as_text());
    if (!members) {
      if (value.bytes.empty()) continue;
      json_texts_[value.field] = redacted_text;
      secrets_.push_back(value.as_text());  // a message may repeat any part of it, and so is withheld too
      continue;
    }
    const size_t secrets_before = secrets_.size();
    for (auto& [key, item] : *members) {
      if (!matches(key.substr(key.starts_with('@') ? 1 : 0))) continue;
      secrets_.push_back(item.is_string() ? item.get<std::string>() : item.dump());
      item = redacted_text;
    }
    if (secrets_.size() > secrets_before) json_texts_[value.field] = json_object_of(*members);
  }
}

// A template can format a value in its own way. So if a secret is not found in the message, the whole message
// is redacted.
std::string Redactor::without_secrets(const Value& value) const {
  const std::string message = value.as_text();
  std::vector<bool> is_secret(message.size());
  for (const std::string& secret : secrets_) {
    if (secret.empty()) continue;
    size_t at = message.find(secret);
    if (at == std::string::npos) return std::string(redacted_text);
    for (; at != std::string::npos; at = message.find(secret, at + secret.size()))
      std::fill_n(is_secret.begin() + static_cast<ptrdiff_t>(at), secret.size(), true);
  }
  std::string safe;
  for (size_t i = 0; i < message.size(); ++i) {
    if (!is_secret[i]) safe += message[i];
    if (is_secret[i] && (i == 0 || !is_secret[i - 1])) safe += redacted_text;
  }
  return safe;
}

void Redactor::put_scalar(const Value& value, bool secret) {
  if (value.field->type == FieldType::text) {
    if (secret || holds_secret_tag(value)) return put_text16z(out_, redacted_text);
    if (const auto json = json_texts_.find(value.field); json != json_texts_.end())
      return put_text16z(out_, json->second);
    if (!secrets_.empty() && value.field->name == "FormattedMessage")
      return put_text16z(out_, without_secrets(value));
    if (value.field->name == "CommandLine") return put_text16z(out_, redact_command_line(value.as_text()));
    put_bytes(out_, value.bytes);
    return put<uint16_t>(out_, 0);
  }
  if (value.field->type == FieldType::bytes) {
    put<uint32_t>(out_, secret ? 0 : static_cast<uint32_t>(value.bytes.size()));
    if (secret) return;
  }
  if (secret) return out_.resize(out_.size() + value.bytes.size());
  put_bytes(out_, value.bytes);
}

std::optional<Bytes> Redactor::redact(const Event& event) {
  if (event.payload.empty()) return event.payload;
  if (event.type->fields.empty() || !reader_.read(event)) return std::nullopt;
  out_.clear();
  redact_json_fields();
  const std::span<const Value> values = reader_.values();
  const auto end_of = [&](size_t begin) {
    size_t end = begin + 1;
    while (values[end].field != values[begin].field) ++end;
    return end;
  };
  size_t secret_until = 0;  // values before this index are inside a secret struct, or follow a secret key
  Bytes last_read;
  size_t terminator = 0;
  for (size_t i = 0; i < values.size(); ++i) {
    const Value& value = values[i];
    const bool secret = i < secret_until || matches(value.field->name);
    if (value.shape == Value::Shape::scalar) {
      put_scalar(value, secret);
      last_read = value.bytes;
      terminator = value.field->type == FieldType::text ? 2 : 0;
      const bool is_secret_key = value.field->name == "Key" && value.is_text() && matches(value.as_text());
      if (is_secret_key) secret_until = std::max(secret_until, i + 2);
    } else if (value.shape == Value::Shape::begin_struct ||
               (value.shape == Value::Shape::begin_array && !value.field->count_field.empty())) {
      if (secret) secret_until = std::max(secret_until, end_of(i));
    } else if (value.shape == Value::Shape::begin_array) {
      const size_t end = end_of(i);
      put<uint16_t>(out_, secret ? 0 : Cursor(values[end].bytes).u16());
      if (secret) i = end;
    }
  }
  // A newer runtime may append fields that our table lacks. Those bytes are copied unchanged.
  if (event.type->built_in && !values.empty()) {
    const auto known =
        static_cast<size_t>(last_read.data() - event.payload.data()) + last_read.size() + terminator;
    put_bytes(out_, event.payload.subspan(known));
  }
  return Bytes(out_);
}

}  // namespace ep::nettrace
