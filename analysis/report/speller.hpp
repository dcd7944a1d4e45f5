#pragma once

#include "analysis/aggregates/flame.hpp"
#include "analysis/names/folding.hpp"
#include "analysis/names/spelling.hpp"

namespace ep::report {

// Names as people are shown them: as in the source, or with --raw-names as the runtime has them.
class Speller {
 public:
  explicit Speller(bool is_raw = false) : is_raw_(is_raw) {}

  std::string method(const std::string& name) const {
    return is_raw_ ? name : analysis::method_display(name);
  }
  std::string type(const std::string& name) const { return is_raw_ ? name : analysis::type_display(name); }
  FlameGraph flame(const FlameGraph& graph) const { return is_raw_ ? graph : readable(graph); }
  std::vector<std::string> stack(const std::vector<std::string>& frames, const Aggregates& process) const {
    return is_raw_ ? frames : analysis::folded_stack(frames, process.own_code);
  }
  std::vector<std::string> stack_with_lines(const CallStack& stack, const Aggregates& process) const {
    std::vector<std::string> lines;
    lines.reserve(stack.frames.size());
    for (size_t frame = 0; frame < stack.frames.size(); ++frame)
      lines.push_back((is_raw_ ? stack.frames[frame] : "") + in_brackets(stack.line_at(frame)));
    return is_raw_ ? lines : analysis::folded_stack(stack.frames, process.own_code, lines);
  }

 private:
  bool is_raw_;
};

}  // namespace ep::report
