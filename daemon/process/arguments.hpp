#pragma once

#include <string>
#include <vector>

namespace ep::daemon {

// As posix_spawn() takes arguments and variables. The pointers are into `texts`.
inline std::vector<char*> as_c_strings(std::vector<std::string>& texts) {
  std::vector<char*> pointers;
  pointers.reserve(texts.size() + 1);
  for (std::string& text : texts) pointers.push_back(text.data());
  pointers.push_back(nullptr);
  return pointers;
}

}  // namespace ep::daemon
