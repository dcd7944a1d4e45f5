// Typed reading of a document. A bad value is reported with its place and reads as absent, so one pass finds
// every error.
#pragma once

#include "config/document.hpp"
#include "config/limits.hpp"
#include "config/names.hpp"

namespace ep::config {

// What one pass over the policy files has found.
struct Reading {
  struct Place {
    std::string file;
    int line = 0;
  };

  Environment environment;
  std::vector<Problem> errors;
  std::vector<Problem> warnings;
  std::map<std::string, Place> places;  // by key, for the checks that follow
  size_t text_bytes = 0;

  // Makes a problem with the file and line of `key`, or of its nearest parent key that is in the files.
  Problem problem_at(const std::string& key, std::string message) const;
};

class Value {
 public:
  Value(Reading& reading, const std::string& file, const Node& root)
      : reading_(&reading), file_(&file), node_(&root), line_(root.line) {}

  // False for a key that is not there. Such a value reads as absent without an error.
  explicit operator bool() const { return node_ != nullptr; }
  bool is(Node::Kind kind) const { return node_ != nullptr && node_->kind == kind; }
  const std::string& name() const { return name_; }
  const std::string& key() const { return key_; }
  std::string place() const;  // file:line
  const Environment& environment() const { return reading_->environment; }

  void error(std::string message) const;
  void warn(std::string message) const;

  // Reports an error for each key that is not in `keys`. False if this value is absent, a scalar or a list.
  bool expect_keys(std::initializer_list<std::string_view> keys) const;
  Value operator[](const std::string& name) const;
  Value required(const std::string& name) const;
  std::vector<Value> entries() const;
  // A single value counts as a list of one.
  std::vector<Value> items() const;

  std::optional<std::string> any_text() const;
  std::optional<std::string> text() const;  // not empty
  std::vector<std::string> texts() const;   // without repeats
  StringMap text_map() const;
  std::optional<bool> boolean() const;
  std::optional<uint64_t> integer(uint64_t lowest, uint64_t highest) const;
  std::optional<uint64_t> size(uint64_t lowest, uint64_t highest = max_size) const;
  std::optional<Nanos> duration(Nanos lowest, Nanos highest = max_time) const;

  // `parser` takes the text and returns a Result, whose error is reported here.
  template <typename Parser>
  auto parsed(Parser parser) const -> std::optional<std::decay_t<decltype(*parser(std::string()))>> {
    const std::optional<std::string> written = text();
    if (!written) return std::nullopt;
    auto result = parser(*written);
    if (result) return std::move(*result);
    error(result.error().message);
    return std::nullopt;
  }

  template <typename Enum>
  std::optional<Enum> choice(std::string_view what, Words words) const {
    const auto index = parsed([&](const std::string& word) { return find_word(what, word, words); });
    return index ? std::optional(static_cast<Enum>(*index)) : std::nullopt;
  }

 private:
  Value child(const std::string& name, std::string key, const Node::Child* found) const;
  std::string key_of(const std::string& name) const;
  bool within_item_limit() const;

  Reading* reading_;
  const std::string* file_;
  const Node* node_;
  int line_;
  std::string name_;
  std::string key_;
};

// Leaves the default in place when there is no value.
template <typename Setting, typename T>
void assign(Setting& setting, std::optional<T> value) {
  if (value) setting = static_cast<Setting>(std::move(*value));
}

}  // namespace ep::config
