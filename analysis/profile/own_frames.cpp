#include "analysis/profile/own_frames.hpp"

#include "analysis/names/own_code.hpp"

namespace ep::analysis {

void keep_own_frames(Profiles& profiles, const std::vector<std::string>& globs, bool keeps_roots) {
  const OwnCode own_code("", globs);
  std::vector<bool> is_own;
  is_own.reserve(profiles.texts.size());
  for (const std::string& text : profiles.texts) is_own.push_back(own_code.has(text));
  const auto other = static_cast<TextId>(profiles.texts.size());
  profiles.texts.emplace_back("(other code)");

  for (Profile& profile : profiles.kinds) {
    for (ProfileEntry& entry : profile.entries) {
      const TextId root = entry.frames.back();
      if (keeps_roots) entry.frames.pop_back();
      std::erase_if(entry.frames, [&](TextId frame) { return !is_own[frame]; });
      if (entry.frames.empty()) entry.frames.push_back(other);
      if (keeps_roots) entry.frames.push_back(root);
    }
  }
}

}  // namespace ep::analysis
