// Which frames say nothing to someone who looks for the app's own code.
#pragma once

#include "analysis/names/own_code.hpp"

namespace ep::analysis {

struct FramePlace {
  Owner owner = Owner::app;
  bool is_called_by_app = false;
  bool is_on_the_way = false;  // to the app's code, or in a single stack to its innermost frame
};

// The framework's method that the app calls is kept, unless it only starts or resumes other methods.
bool folds_away(std::string_view method, const FramePlace& place);

// Readable names, with one line for each run of frames that fold away. Innermost first. A frame's
// name is followed by its suffix, if there is one at its index.
std::vector<std::string> folded_stack(const std::vector<std::string>& frames, const OwnCode& own_code,
                                      const std::vector<std::string>& suffixes = {});

}  // namespace ep::analysis
