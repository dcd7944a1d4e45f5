#include "daemon/control/capture_reply.hpp"

#include <algorithm>

#include "config/names.hpp"
#include "daemon/control/stacks_reply.hpp"

namespace ep::daemon {

Result<Capture> capture_of(const ControlRequest& request) {
  Capture capture{.process = request.process, .force = request.force, .output = request.output};
  if (request.verb == ControlRequest::Verb::heap) return capture;
  const auto* type = std::ranges::find(config::core_type_words, request.argument);
  if (type == config::core_type_words.end()) return fail("there is no type of core '{}'", request.argument);
  capture.core = static_cast<config::CoreType>(type - config::core_type_words.data());
  return capture;
}

ControlReply capture_reply(const CaptureResult& result) {
  if (const auto* error = std::get_if<Error>(&result)) return {1, "", {error->message}};
  if (const auto* candidates = std::get_if<Candidates>(&result)) return candidates_reply(*candidates);
  ControlReply reply;
  for (const std::string& warning : std::get<Captured>(result).warnings)
    reply.errors.push_back("warning: " + warning);
  return reply;
}

}  // namespace ep::daemon
