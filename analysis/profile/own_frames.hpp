#pragma once

#include "analysis/profile/profile.hpp"

namespace ep::analysis {

// Leaves only the frames that match a glob, so that each is charged with the other code that it calls. A
// stack without any becomes "(other code)". With `keeps_roots`, the outermost frame always stays.
void keep_own_frames(Profiles& profiles, const std::vector<std::string>& globs, bool keeps_roots);

}  // namespace ep::analysis
