// The types and members that the C# compiler makes, whose names are "<origin>", a letter for the kind, "__"
// and a suffix.
#pragma once

#include <cstdint>
#include <string_view>

namespace ep::analysis {

struct CompilerName {
  enum class Role : uint8_t { plain, closure, state_machine, inner_function, anonymous_type };
  Role role = Role::plain;
  std::string_view name;  // of a state machine or an inner function, the method that it is written in
  std::string_view local_function;
  bool is_lambda = false;
};

// `part` is one type's or member's name, without its namespace, outer types and arity.
CompilerName read_compiler_name(std::string_view part);

}  // namespace ep::analysis
