#include "config/value.hpp"

#include <algorithm>

#include "base/text.hpp"
#include "config/scalars.hpp"

namespace ep::config {

Problem Reading::problem_at(const std::string& key, std::string message) const {
  for (size_t length = key.size(); length != std::string::npos && length > 0;
       length = key.find_last_of(".[", length - 1)) {
    const auto found = places.find(key.substr(0, length));
    if (found != places.end()) return {found->second.file, found->second.line, key, std::move(message)};
  }
  return {"", 0, key, std::move(message)};
}

std::string Value::place() const {
  return fmt::format("{}:{}", *file_, line_);
}

void Value::error(std::string message) const {
  reading_->errors.push_back({*file_, line_, key_, std::move(message)});
}

void Value::warn(std::string message) const {
  reading_->warnings.push_back({*file_, line_, key_, std::move(message)});
}

std::string Value::key_of(const std::string& name) const {
  return key_.empty() ? name : key_ + "." + name;
}

Value Value::child(const std::string& name, std::string key, const Node::Child* found) const {
  Value value = *this;
  value.name_ = name;
  value.key_ = std::move(key);
  value.node_ = found != nullptr ? found->node.get() : nullptr;
  if (found != nullptr) {
    value.line_ = found->line;
    reading_->places.try_emplace(value.key_, Reading::Place{*file_, found->line});
  }
  return value;
}

bool Value::within_item_limit() const {
  if (node_->children.size() <= max_list_items) return true;
  error(fmt::format("has more than the limit of {} entries", max_list_items));
  return false;
}

bool Value::expect_keys(std::initializer_list<std::string_view> keys) const {
  for (const Value& entry : entries()) {
    const bool holds_anchors = key_.empty() && entry.name().starts_with("x-");
    if (holds_anchors || std::ranges::find(keys, entry.name()) != keys.end()) continue;
    entry.error(unknown_word("key", entry.name(), keys));
  }
  return is(Node::Kind::map) || is(Node::Kind::null);
}

Value Value::operator[](const std::string& name) const {
  if (!is(Node::Kind::map)) return child(name, key_of(name), nullptr);
  const auto found = std::ranges::find(node_->children, name, &Node::Child::key);
  return child(name, key_of(name), found == node_->children.end() ? nullptr : &*found);
}

Value Value::required(const std::string& name) const {
  Value value = (*this)[name];
  if (!value) value.error("is required");
  return value;
}

std::vector<Value> Value::entries() const {
  std::vector<Value> values;
  if (is(Node::Kind::scalar) || is(Node::Kind::list)) error("must be a mapping of `key: value` pairs");
  if (!is(Node::Kind::map) || !within_item_limit()) return values;
  for (const Node::Child& entry : node_->children)
    values.push_back(child(entry.key, key_of(entry.key), &entry));
  return values;
}

std::vector<Value> Value::items() const {
  std::vector<Value> values;
  if (is(Node::Kind::scalar) || is(Node::Kind::map)) values.push_back(*this);
  if (!is(Node::Kind::list) || !within_item_limit()) return values;
  for (const Node::Child& item : node_->children) {
    values.push_back(child(name_, fmt::format("{}[{}]", key_, values.size()), &item));
  }
  return values;
}

std::optional<std::string> Value::any_text() const {
  if (node_ == nullptr) return std::nullopt;
  if (!is(Node::Kind::scalar)) {
    error(is(Node::Kind::null) ? "needs a value" : "must be a single value, not a list or a mapping");
    return std::nullopt;
  }
  Result<std::string> expanded = expand_variables(node_->text, reading_->environment);
  if (!expanded) {
    error(expanded.error().message);
  } else if (reading_->text_bytes += expanded->size(); reading_->text_bytes > max_total_bytes) {
    error(fmt::format("with their variables, the values pass the limit of {}", format_size(max_total_bytes)));
  } else if (expanded->find('\0') != std::string::npos) {
    error("holds a NUL character");
  } else if (valid_utf8(*expanded) != *expanded) {
    error("is not valid UTF-8; save the file as UTF-8");
  } else {
    return std::move(*expanded);
  }
  return std::nullopt;
}

std::optional<std::string> Value::text() const {
  std::optional<std::string> written = any_text();
  if (!written || !trim(*written).empty()) return written;
  error("must not be empty");
  return std::nullopt;
}

std::vector<std::string> Value::texts() const {
  std::vector<std::string> all;
  for (const Value& item : items()) {
    const std::optional<std::string> written = item.text();
    if (written && std::ranges::find(all, *written) == all.end()) all.push_back(*written);
  }
  return all;
}

StringMap Value::text_map() const {
  StringMap map;
  for (const Value& entry : entries()) {
    if (entry.name().empty() || printable(entry.name()) != entry.name()) {
      entry.error("a key must be printable UTF-8 text");
    } else if (const std::optional<std::string> written = entry.any_text()) {
      map[entry.name()] = *written;
    }
  }
  return map;
}

std::optional<bool> Value::boolean() const {
  return parsed([](const std::string& written) -> Result<bool> {
    if (written == "0" || written == "1") return written == "1";
    if (const std::optional<bool> flag = parse_boolean(written)) return *flag;
    return fail("'{}' is neither true nor false", written);
  });
}

std::optional<uint64_t> Value::integer(uint64_t lowest, uint64_t highest) const {
  return parsed([&](const std::string& written) -> Result<uint64_t> {
    const std::optional<uint64_t> number = parse_integer(written);
    if (number && *number >= lowest && *number <= highest) return *number;
    return fail("'{}' is not a whole number from {} to {}", written, lowest, highest);
  });
}

std::optional<uint64_t> Value::size(uint64_t lowest, uint64_t highest) const {
  return parsed([&](const std::string& written) -> Result<uint64_t> {
    Result<uint64_t> bytes = parse_size(written);
    if (bytes && *bytes < lowest) return fail("must be at least {}", format_size(lowest));
    if (bytes && *bytes > highest) return fail("must be at most {}", format_size(highest));
    return bytes;
  });
}

std::optional<Nanos> Value::duration(Nanos lowest, Nanos highest) const {
  return parsed([&](const std::string& written) -> Result<Nanos> {
    Result<Nanos> length = parse_duration(written);
    if (length && *length < lowest) return fail("must be at least {}", format_duration(lowest));
    if (length && *length > highest) return fail("must be at most {}", format_duration(highest));
    return length;
  });
}

}  // namespace ep::config
