#pragma once

#include "daemon/cli/command.hpp"

namespace ep::cli {

// For the scripts in packaging/completions. `words` follow the program's name, and the last is being typed.
// With no result, the shell completes a file's name.
std::vector<std::string> completions(const std::vector<Command>& commands,
                                     const std::vector<std::string>& words);

}  // namespace ep::cli
