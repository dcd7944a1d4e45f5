#include "daemon/cli/command.hpp"

#include "base/text.hpp"

namespace ep::cli {

int report_error(const Error& error, int status) {
  fmt::print(stderr, "eventpiped: {}\n", printable(error.message));
  return status;
}

}  // namespace ep::cli
