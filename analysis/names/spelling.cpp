#include "analysis/names/spelling.hpp"

#include <algorithm>
#include <array>
#include <charconv>
#include <vector>

#include "analysis/names/compiler_names.hpp"
#include "base/text.hpp"

namespace ep::analysis {
namespace {

constexpr int max_argument_depth = 6;
constexpr size_t max_arity = 32;
constexpr size_t not_found = std::string_view::npos;

// One of the parts that dots and plus signs separate.
struct NamePart {
  std::string_view text;
  size_t arity = 0;
  bool is_nested = false;  // a plus sign comes before it
};

struct SplitName {
  std::vector<NamePart> parts;
  std::vector<std::string_view> arguments;  // one list serves all the parts, the outermost first
  std::string_view suffix;                  // of an array or a pointer
};

std::string spell_type(std::string_view type, bool with_namespace, int depth);

std::vector<std::string_view> split_arguments(std::string_view list) {
  std::vector<std::string_view> arguments;
  // A name that was too long has lost its middle, so what is left of its arguments could be out of place.
  if (list.find("...") != not_found) return arguments;
  int depth = 0;
  size_t start = 0;
  for (size_t at = 0; at <= list.size(); ++at) {
    if (at == list.size() || (list[at] == ',' && depth == 0)) {
      arguments.push_back(list.substr(start, at - start));
      start = at + 1;
    } else if (list[at] == '[' || list[at] == ']') {
      depth += list[at] == '[' ? 1 : -1;
    }
  }
  return arguments;
}

void add_parts(std::string_view text, std::vector<NamePart>& parts) {
  int depth = 0;
  size_t start = 0;
  for (size_t at = 0; at <= text.size(); ++at) {
    if (at < text.size()) {
      if (text[at] == '<') ++depth;
      if (text[at] == '>' && depth > 0) --depth;
      // A dot at the start of a part belongs to it, as in ".ctor".
      if (depth > 0 || at == start || (text[at] != '.' && text[at] != '+')) continue;
    }
    NamePart part{.text = text.substr(start, at - start), .is_nested = start > 0 && text[start - 1] == '+'};
    if (const size_t tick = part.text.rfind('`'); tick != not_found) {
      std::from_chars(part.text.data() + tick + 1, part.text.data() + part.text.size(), part.arity);
      part.arity = std::min(part.arity, max_arity);
      part.text = part.text.substr(0, part.text.find('`'));
    }
    if (at > start) parts.push_back(part);
    start = at + 1;
  }
}

SplitName split_name(std::string_view name) {
  SplitName split;
  size_t end = name.size();
  while (end > 0) {
    const size_t open = name[end - 1] == ']' ? name.find_last_not_of(',', end - 2) : not_found;
    if (name[end - 1] == '*') {
      --end;
    } else if (open < end - 1 && name[open] == '[') {
      end = open;
    } else {
      break;
    }
  }
  split.suffix = name.substr(end);
  name = name.substr(0, end);

  const size_t open = name.find('[');
  const size_t close = name.rfind(']');
  // In a name that is already readable, brackets belong to an array among the arguments.
  if (open == not_found || close == not_found || close < open || name[open + 1] == ']' ||
      name[open + 1] == ',') {
    add_parts(name, split.parts);
    return split;
  }
  add_parts(name.substr(0, open), split.parts);
  split.arguments = split_arguments(name.substr(open + 1, close - open - 1));
  if (close + 2 < name.size()) add_parts(name.substr(close + 2), split.parts);
  // A heap snapshot names a nested type without its outer type, whose arguments it still has.
  const auto is_generic = [](const NamePart& part) { return part.arity > 0; };
  if (close + 1 == name.size() && !split.parts.empty() && std::ranges::none_of(split.parts, is_generic))
    split.parts.back().arity = std::min(split.arguments.size(), max_arity);
  return split;
}

// Gives each part its share of the arguments.
class ArgumentLists {
 public:
  ArgumentLists(const SplitName& name, int depth) : arguments_(name.arguments), depth_(depth) {}

  std::string next(size_t arity) {
    std::vector<std::string> texts;
    for (size_t place = 1; place <= arity; ++place, ++used_) {
      // Code that all reference types share has __Canon in place of each.
      const bool is_known =
          used_ < arguments_.size() && arguments_[used_] != "System.__Canon" && depth_ < max_argument_depth;
      const std::string unknown = arity == 1 ? "T" : "T" + std::to_string(place);
      texts.push_back(is_known ? spell_type(arguments_[used_], false, depth_ + 1) : unknown);
    }
    return texts.empty() ? "" : "<" + join(texts, ", ") + ">";
  }

 private:
  const std::vector<std::string_view>& arguments_;
  int depth_;
  size_t used_ = 0;
};

// What a name says once the compiler's parts are read.
struct Spelled {
  std::string type;
  std::string member;
  std::string member_arguments;
  std::string local_function;
  bool is_lambda = false;
  bool in_closure = false;
  bool in_state_machine = false;
};

void append_part(std::string& path, std::string_view text) {
  path.append(path.empty() ? "" : ".").append(text);
}

Spelled spell_parts(const SplitName& name, size_t first, size_t end, int depth) {
  Spelled spelled;
  ArgumentLists lists(name, depth);
  for (size_t index = 0; index < end; ++index) {
    const std::string arguments = lists.next(name.parts[index].arity);
    if (index < first) continue;
    const CompilerName made = read_compiler_name(name.parts[index].text);
    if (made.role == CompilerName::Role::plain) {
      // After a state machine come only the names of the interfaces that it implements.
      if (!spelled.in_state_machine) append_part(spelled.type, std::string(made.name) + arguments);
      continue;
    }
    if (made.role == CompilerName::Role::anonymous_type) {
      spelled.type = "anonymous type";
      continue;
    }
    spelled.in_closure = spelled.in_closure || made.role == CompilerName::Role::closure;
    spelled.in_state_machine = spelled.in_state_machine || made.role == CompilerName::Role::state_machine;
    spelled.member_arguments += arguments;
    if (made.role == CompilerName::Role::closure) continue;
    spelled.member = made.name;
    spelled.is_lambda = made.is_lambda;
    spelled.local_function = made.local_function;
  }
  return spelled;
}

std::string member_of(const std::string& type, std::string_view member) {
  if (member == ".ctor") return type + " constructor";
  if (member == ".cctor") return type + " static constructor";
  if (member.starts_with("MoveNext"))
    return (type.find("StateMachineBox") == not_found ? "next item of " : "resuming ") + type;
  std::string path = type;
  for (const std::string_view accessor : {"get_", "set_", "add_", "remove_"}) {
    if (!member.starts_with(accessor) || member == accessor) continue;
    append_part(path, member.substr(accessor.size()));
    append_part(path, accessor.substr(0, accessor.size() - 1));
    return path;
  }
  append_part(path, member);
  return path;
}

std::string spell_type(std::string_view type, bool with_namespace, int depth) {
  using Keyword = std::pair<std::string_view, std::string_view>;
  // clang-format off
  constexpr auto keywords = std::to_array<Keyword>({
      {"String", "string"}, {"Object", "object"}, {"Boolean", "bool"}, {"Byte", "byte"}, {"SByte", "sbyte"},
      {"Char", "char"}, {"Int16", "short"}, {"UInt16", "ushort"}, {"Int32", "int"}, {"UInt32", "uint"},
      {"Int64", "long"}, {"UInt64", "ulong"}, {"Single", "float"}, {"Double", "double"}, {"Decimal", "decimal"},
      {"IntPtr", "nint"}, {"__Canon", "T"}});
  // clang-format on
  const SplitName name = split_name(type);
  if (name.parts.empty()) return std::string(type);
  if (name.parts.size() == 2 && name.parts[0].text == "System") {
    const auto* keyword = std::ranges::find(keywords, name.parts[1].text, &Keyword::first);
    if (keyword != keywords.end() && (!with_namespace || keyword->first == "__Canon"))
      return std::string(keyword->second).append(name.suffix);
  }
  const auto nested = std::ranges::find_if(name.parts, &NamePart::is_nested);
  const auto outermost = static_cast<size_t>(std::max<ptrdiff_t>(nested - name.parts.begin() - 1, 0));
  const Spelled spelled = spell_parts(name, with_namespace ? 0 : outermost, name.parts.size(), depth);
  std::string text = spelled.type;
  if (spelled.in_state_machine) {
    text = "state of " + member_of(spelled.type, spelled.member);
  } else if (spelled.in_closure) {
    text = spelled.type.empty() ? "closure" : "closure in " + spelled.type;
  }
  return text.append(name.suffix);
}

// A library, an address, a symbol of C or C++, or a remark in parentheses.
bool is_not_dotnets(std::string_view name) {
  return name.find('.') == not_found || name.find("::") != not_found || name.find('!') != not_found ||
         name.starts_with('(');
}

enum class Wording : bool { only_the_method, with_inner_function };

std::string spell_method(std::string_view method, Wording wording) {
  if (is_not_dotnets(method)) return std::string(method);
  const SplitName name = split_name(method);
  if (name.parts.size() < 2 || !name.suffix.empty()) return std::string(method);
  const CompilerName last = read_compiler_name(name.parts.back().text);
  const bool is_plain = last.role == CompilerName::Role::plain;
  Spelled spelled = spell_parts(name, 0, name.parts.size() - (is_plain ? 1 : 0), 0);
  // Every method of a state machine is a part of the method that it was made from.
  if (spelled.member.empty() && spelled.in_closure) return "closure in " + spelled.type;
  if (spelled.member.empty()) spelled.member = last.name;

  const std::string outer = member_of(spelled.type, spelled.member) + spelled.member_arguments;
  if (wording == Wording::only_the_method)
    return spelled.local_function.empty() ? outer : outer + "." + spelled.local_function;
  if (spelled.is_lambda) return "lambda in " + outer;
  return spelled.local_function.empty() ? outer : "local function " + spelled.local_function + " in " + outer;
}

}  // namespace

std::string method_display(std::string_view method) {
  return spell_method(method, Wording::with_inner_function);
}

std::string as_in_source(std::string_view method) {
  return spell_method(method, Wording::only_the_method);
}

std::string type_display(std::string_view type) {
  return spell_type(type, true, 0);
}

std::string short_type_display(std::string_view type) {
  return spell_type(type, false, 0);
}

}  // namespace ep::analysis
