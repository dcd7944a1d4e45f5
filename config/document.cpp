#include "config/document.hpp"

#include <yaml-cpp/eventhandler.h>
#include <yaml-cpp/exceptions.h>
#include <yaml-cpp/parser.h>

#include <algorithm>
#include <sstream>

#include "base/text.hpp"
#include "config/limits.hpp"

namespace ep::config {
namespace {

// An exception is the only way to stop yaml-cpp.
[[noreturn]] void refuse(int line, const std::string& message) {
  YAML::Mark mark;
  mark.line = line - 1;
  throw YAML::Exception(mark, message);
}

std::string too_many_values() {
  return fmt::format("too large: the limit is {} values and {} of text, with aliases written out", max_values,
                     format_size(max_total_bytes));
}

std::string from_any_unicode(std::string text) {
  if (text.size() < 2) return text;
  const bool big_endian = text.starts_with("\xFE\xFF") || (text[0] == 0 && text[1] != 0);
  const bool little_endian = text.starts_with("\xFF\xFE") || (text[0] != 0 && text[1] == 0);
  for (size_t i = 0; big_endian && i + 1 < text.size(); i += 2) std::swap(text[i], text[i + 1]);
  if (big_endian || little_endian) text = to_utf8(as_bytes(text));
  if (text.starts_with("\xEF\xBB\xBF")) text.erase(0, 3);
  return text;
}

// Text pasted from a web page or a word processor has these characters. YAML treats them as ordinary letters.
std::optional<std::string_view> misleading_character(char32_t point) {
  if (point == 0xA0 || point == 0x2007 || point == 0x202F) return "a no-break space";
  if ((point >= 0x2000 && point <= 0x200A) || point == 0x205F || point == 0x3000)
    return "a typographic space";
  if (point == 0xAD || point == 0x200B || point == 0x200E || point == 0x200F || point == 0x2060 ||
      point == 0xFEFF)
    return "an invisible character";
  if (point == 0x85 || point == 0x2028 || point == 0x2029) return "a Unicode line break";
  if (point == 0x2018 || point == 0x2019 || point == 0x201C || point == 0x201D) return "a curly quote";
  if ((point >= 0x2010 && point <= 0x2014) || point == 0x2212) return "a typographic dash";
  if (point == 0xFF1A || point == 0xFF0C) return "full-width punctuation";
  return std::nullopt;
}

// Names the first such character of a line, outside its comment.
std::string misleading_character_in(std::string_view line, int number) {
  line = line.substr(0, line.starts_with('#') ? 0 : line.find(" #"));
  while (!line.empty()) {
    const char32_t point = take_code_point(line);
    if (const auto name = misleading_character(point))
      return fmt::format("line {} has {} (U+{:04X}); type it again in plain ASCII", number, *name,
                         uint32_t{point});
  }
  return {};
}

// UTF-8 with LF line ends, which yaml-cpp can scan in bounded memory.
std::string prepare_text(const std::string& original) {
  if (original.size() > max_file_bytes) refuse(0, "the file is larger than the limit of 1MiB");
  std::string text;
  int line = 1;
  size_t flow_marks = 0;
  char previous = 0;
  for (const char character : from_any_unicode(original)) {
    if (std::exchange(previous, character) == '\r' && character == '\n') continue;
    text += character == '\r' ? '\n' : character;
    if (text.back() == '\n') {
      ++line;
    } else if (static_cast<uint8_t>(character) < ' ' && character != '\t') {
      refuse(line, fmt::format("control character 0x{:02x}; save the file as UTF-8 text", int{character}));
    }
    // yaml-cpp buffers all the tokens of a [...] or {...} before it reports any, so they are limited here.
    if (character == '[' || character == '{' || character == ',') ++flow_marks;
    if (flow_marks > max_values) refuse(line, too_many_values());
  }
  // Without a final comment line, yaml-cpp accepts an unclosed quote and reads the rest of the file as its
  // text.
  return text + (text.ends_with('\n') ? "#" : "\n#");
}

class TreeBuilder : public YAML::EventHandler {
 public:
  TreeBuilder(std::string path, Extent& total, std::vector<Problem>& errors)
      : path_(std::move(path)), total_(&total), errors_(&errors) {}

  std::vector<std::shared_ptr<const Node>> take_documents() { return std::move(documents_); }

  void OnDocumentStart(const YAML::Mark& mark) override {
    // At a stray comma yaml-cpp reports empty documents without end.
    if (std::exchange(document_start_, mark.pos) == mark.pos) refuse(mark.line + 1, "unexpected punctuation");
    if (++document_count_ > max_documents_per_file) {
      refuse(mark.line + 1, fmt::format("more than {} YAML documents", max_documents_per_file));
    }
    anchors_.clear();
  }
  void OnDocumentEnd() override {}

  void OnNull(const YAML::Mark& mark, YAML::anchor_t anchor) override {
    open(Node::Kind::null, mark, "", anchor);
    close();
  }

  void OnScalar(const YAML::Mark& mark, const std::string& tag, YAML::anchor_t anchor,
                const std::string& value) override {
    open(Node::Kind::scalar, mark, tag, anchor);
    open_.back().node.text = value;
    grow({0, value.size()}, mark.line + 1);
    close();
  }

  void OnAlias(const YAML::Mark& mark, YAML::anchor_t anchor) override {
    const auto found = anchors_.find(anchor);
    if (found == anchors_.end()) refuse(mark.line + 1, "an alias stands inside its own anchor");
    grow(found->second.extent, mark.line + 1);
    attach(found->second.node, mark.line + 1);
  }

  void OnSequenceStart(const YAML::Mark& mark, const std::string& tag, YAML::anchor_t anchor,
                       YAML::EmitterStyle::value /*style*/) override {
    open(Node::Kind::list, mark, tag, anchor);
  }
  void OnSequenceEnd() override { close(); }

  void OnMapStart(const YAML::Mark& mark, const std::string& tag, YAML::anchor_t anchor,
                  YAML::EmitterStyle::value /*style*/) override {
    open(Node::Kind::map, mark, tag, anchor);
  }
  void OnMapEnd() override { close(); }

 private:
  struct OpenNode {
    Node node;
    YAML::anchor_t anchor = YAML::NullAnchor;
    Extent total_before;
    std::optional<Node::Child> awaiting_value;
    std::map<std::string, int> key_lines;
    std::vector<std::shared_ptr<const Node>> merged;
  };
  struct Anchored {
    std::shared_ptr<const Node> node;
    Extent extent;
  };

  void grow(Extent extent, int line) {
    total_->values += extent.values;
    total_->bytes += extent.bytes;
    if (total_->values > max_values || total_->bytes > max_total_bytes) refuse(line, too_many_values());
  }

  void open(Node::Kind kind, const YAML::Mark& mark, const std::string& tag, YAML::anchor_t anchor) {
    const int line = mark.line + 1;
    if (open_.size() > max_nesting) refuse(line, fmt::format("nested more than {} deep", max_nesting));
    if (tag.size() > 1 && !tag.starts_with("tag:yaml.org,2002:")) {
      report(line, "YAML tags are not supported; put a value that starts with ! in quotes");
    }
    open_.push_back({.node = {.kind = kind, .line = line}, .anchor = anchor, .total_before = *total_});
    grow({1, 0}, line);
  }

  void close() {
    OpenNode done = std::move(open_.back());
    open_.pop_back();
    // A mapping's own keys win, then those of the first mapping merged into it.
    for (const auto& source : done.merged) {
      for (const Node::Child& child : source->children) {
        if (done.key_lines.emplace(child.key, child.line).second) done.node.children.push_back(child);
      }
    }
    const auto node = std::make_shared<const Node>(std::move(done.node));
    if (done.anchor != YAML::NullAnchor) {
      anchors_[done.anchor] = {
          node, {total_->values - done.total_before.values, total_->bytes - done.total_before.bytes}};
    }
    attach(node, node->line);
  }

  void attach(const std::shared_ptr<const Node>& node, int line) {
    if (open_.empty()) {
      if (node->kind != Node::Kind::null) documents_.push_back(node);
      return;
    }
    OpenNode& parent = open_.back();
    if (parent.node.kind == Node::Kind::list) {
      parent.node.children.push_back({"", line, node});
    } else if (parent.awaiting_value) {
      add_entry(parent, {parent.awaiting_value->key, parent.awaiting_value->line, node});
      parent.awaiting_value.reset();
    } else if (node->kind != Node::Kind::scalar) {
      refuse(line, "a key must be text; put a key or a value that holds { } or is null in quotes");
    } else if (node->text.size() > max_key_bytes) {
      refuse(line, fmt::format("a key is longer than {} bytes", max_key_bytes));
    } else {
      parent.awaiting_value = {node->text, line, nullptr};
    }
  }

  void add_entry(OpenNode& map, Node::Child entry) {
    if (entry.key == "<<") {
      const std::vector sources =
          entry.node->kind == Node::Kind::list ? entry.node->children : std::vector{entry};
      for (const Node::Child& source : sources) {
        if (source.node->kind == Node::Kind::map) {
          map.merged.push_back(source.node);
        } else {
          report(entry.line, "only mappings can be merged");
        }
      }
    } else if (const auto [first, is_new] = map.key_lines.emplace(entry.key, entry.line); is_new) {
      map.node.children.push_back(std::move(entry));
    } else {
      report(entry.line, fmt::format("duplicate key; the first is on line {}", first->second));
    }
  }

  void report(int line, std::string message) {
    if (errors_->size() > max_reported_problems) return;
    std::string key;
    for (const OpenNode& level : open_) {
      if (level.awaiting_value) key += (key.empty() ? "" : ".") + level.awaiting_value->key;
      if (level.node.kind == Node::Kind::list) key += fmt::format("[{}]", level.node.children.size());
    }
    errors_->push_back({path_, line, std::move(key), std::move(message)});
  }

  std::string path_;
  Extent* total_;
  std::vector<Problem>* errors_;
  std::vector<OpenNode> open_;
  std::map<YAML::anchor_t, Anchored> anchors_;
  std::vector<std::shared_ptr<const Node>> documents_;
  size_t document_count_ = 0;
  int document_start_ = -1;
};

// yaml-cpp's message, with the fix for the usual causes. The line is never quoted: it may hold a secret.
Problem syntax_problem(const std::string& path, std::string_view text, const YAML::ParserException& error) {
  const std::vector<std::string_view> lines = split(text, '\n');
  // The last line is the one that prepare_text() added.
  const int number = std::clamp(error.mark.line + 1, 1, std::max(static_cast<int>(lines.size()) - 1, 1));
  const std::string_view line = lines.at(static_cast<size_t>(number) - 1);
  const std::string_view indent = line.substr(0, line.find_first_not_of(" \t"));
  std::string message = "not valid YAML: " + error.msg;
  if (error.msg == YAML::ErrorMsg::EOF_IN_SCALAR) {
    message = "not valid YAML: a quote on or above this line is never closed";
  } else if (line.starts_with("```") || indent.size() == line.find("//")) {
    message += "; remove this line, or make it a comment with #";
  } else if (indent.find('\t') != std::string_view::npos) {
    message += "; indent with spaces, not tabs";
  } else if (error.msg.find("anchor") != std::string::npos || error.msg.find("alias") != std::string::npos) {
    message += "; put a glob that starts with * in quotes";
  } else if (line.find("${") != std::string_view::npos || line.find("{file}") != std::string_view::npos) {
    message += "; inside { } or [ ], put a value that holds braces in quotes";
  }
  return {path, number, "", message};
}

}  // namespace

void name_misleading_characters(const PolicyFile& file, std::vector<Problem>& errors,
                                std::vector<Problem>& warnings) {
  if (file.text.size() > max_file_bytes) return;
  const std::string text = from_any_unicode(file.text);
  const std::vector<std::string_view> lines = split(text, '\n');
  std::map<int, std::string> notes;
  for (int number = 1; const std::string_view line : lines) {
    if (std::string note = misleading_character_in(line, number); !note.empty())
      notes[number] = std::move(note);
    ++number;
  }
  if (notes.empty()) return;
  // Such a character is valid in a value, but is probably a mistake: a name in curly quotes matches nothing.
  if (errors.empty())
    warnings.push_back({file.path, notes.begin()->first, "", notes.begin()->second + ", unless it is meant"});
  // Each error gets the note of its own line. Such a character can also cause an error on another line, so
  // the first error gets the file's first note if its own line has none.
  bool is_first = true;
  for (Problem& error : errors) {
    if (error.file != file.path) continue;
    const auto own = notes.find(error.line);
    if (own != notes.end() || is_first)
      error.message += "; " + (own != notes.end() ? own : notes.begin())->second;
    is_first = false;
  }
}

std::vector<std::shared_ptr<const Node>> read_documents(const PolicyFile& file, Extent& total,
                                                        std::vector<Problem>& errors) {
  std::string text;
  try {
    text = prepare_text(file.text);
    std::istringstream stream(text);
    YAML::Parser parser(stream);
    TreeBuilder builder(file.path, total, errors);
    while (parser.HandleNextDocument(builder)) {
    }
    auto documents = builder.take_documents();
    if (documents.empty()) refuse(0, "the file is empty; to run nothing, write `policies: {}`");
    return documents;
  } catch (const YAML::ParserException& error) {
    errors.push_back(syntax_problem(file.path, text, error));
  } catch (const YAML::Exception& error) {
    errors.push_back({file.path, error.mark.line + 1, "", error.msg});
  }
  return {};
}

}  // namespace ep::config
