// From a linker's symbol to the name that its author would recognise.
#pragma once

#include <string>
#include <string_view>

namespace ep::daemon {

struct FunctionName {
  std::string type;
  std::string name;
  std::string parameters;
};

// For C and C++.
FunctionName demangle_native(const std::string& symbol);

// For a method of the Native AOT program whose file is called `program`. The compiler writes
// Assembly_Namespace_Type<Arguments>__Method, with an underscore for every sign, so the result is
// approximate: an underscore in a type's name and the plus of a nested type become dots, and type arguments
// are left out.
FunctionName demangle_aot(std::string_view symbol, std::string_view program);

}  // namespace ep::daemon
