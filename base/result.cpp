#include "base/result.hpp"

#include <system_error>

namespace ep {

Error os_error(std::string_view what, int code) {
  return Error{fmt::format("{}: {}", what, std::generic_category().message(code)), code};
}

}  // namespace ep
