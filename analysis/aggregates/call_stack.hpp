#pragma once

#include <string>
#include <vector>

#include "analysis/symbols/source_line.hpp"

namespace ep::report {

// Innermost first.
struct CallStack {
  std::vector<std::string> frames;
  std::vector<analysis::SourceLine> lines;  // one for each frame, or none if no frame has a line

  analysis::SourceLine line_at(size_t frame) const {
    return frame < lines.size() ? lines[frame] : analysis::SourceLine();
  }
};

}  // namespace ep::report
