#include "daemon/cli/completion.hpp"

#include <algorithm>

#include "base/text.hpp"

namespace ep::cli {
namespace {

std::vector<std::string> candidates_after(const Command& command, const std::string& previous,
                                          const std::string& typed) {
  std::vector<std::string> flags{"--help"};
  for (const Option& option : command.options) {
    for (std::string_view name : split(option.names, ',')) {
      if (name.starts_with('!')) name.remove_prefix(1);
      if (name == previous && name.starts_with('-') && !option.placeholder.empty()) return option.choices;
      if (name.starts_with("--")) flags.emplace_back(name);
    }
  }
  return typed.starts_with('-') ? flags : std::vector<std::string>();
}

}  // namespace

std::vector<std::string> completions(const std::vector<Command>& commands,
                                     const std::vector<std::string>& words) {
  std::vector<std::string> candidates;
  if (words.empty()) return candidates;
  for (const Command& command : commands) {
    if (words.size() == 1) candidates.push_back(command.name);
    if (words.size() > 1 && command.name == words.front())
      candidates = candidates_after(command, words[words.size() - 2], words.back());
  }
  std::erase_if(candidates,
                [&](const std::string& candidate) { return !candidate.starts_with(words.back()); });
  return candidates;
}

}  // namespace ep::cli
