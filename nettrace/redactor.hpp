#pragma once

#include <map>

#include "nettrace/payload.hpp"

namespace ep::nettrace {

constexpr std::string_view redacted_text = "[redacted]";

// Blanks the fields whose names match globs, in any letter case, and keeps the payload true to its metadata:
// text becomes "[redacted]", numbers 0 and arrays empty.
class Redactor {
 public:
  explicit Redactor(const std::vector<std::string>& globs);

  // Valid until the next call. Nothing when the payload cannot be decoded, as it might hold anything.
  std::optional<Bytes> redact(const Event& event);

  // The runtime joins arguments without their quotes, so the end of a secret cannot be found. All arguments
  // are therefore redacted.
  static std::string redact_command_line(std::string_view command_line);

 private:
  bool matches(std::string_view name) const;
  bool holds_secret_tag(const Value& value) const;
  void redact_json_fields();
  std::string without_secrets(const Value& value) const;
  void put_scalar(const Value& value, bool secret);

  std::vector<std::string> globs_;
  PayloadReader reader_;
  Buffer out_;
  std::map<const Field*, std::string> json_texts_;  // of the event's JSON fields that held a secret
  std::vector<std::string> secrets_;                // their values, which a formatted message repeats
};

}  // namespace ep::nettrace
