#include "daemon/control/control.hpp"
#include "daemon/control/wording.hpp"
#include "tests/fuzz/targets.hpp"

namespace ep::fuzz {
namespace {

bool is_one_line(std::string_view text) {
  return !text.empty() && text.find('\n') == text.size() - 1;
}

}  // namespace

void control_target(Bytes input) {
  const std::string_view line = as_text(input);
  if (const auto request = daemon::parse_control_request(line)) {
    const std::string sent = daemon::encode(*request);
    const auto again = daemon::parse_control_request(sent);
    expect(is_one_line(sent) && again && daemon::encode(*again) == sent, "a request reads back");
  } else {
    // The refusal quotes the client's bytes.
    const std::string refusal = daemon::encode(daemon::ControlReply{1, "", {request.error().message}});
    expect(is_one_line(refusal) && daemon::parse_control_reply(refusal), "a refusal reads back");
  }
  if (const auto reply = daemon::parse_control_reply(line)) {
    const auto again = daemon::parse_control_reply(daemon::encode(*reply));
    expect(again && again->exit_status == reply->exit_status && again->output == reply->output &&
               again->errors == reply->errors,
           "a reply reads back");
  }
  if (const auto list = daemon::parse_process_list(line)) {
    const std::string json = daemon::to_json(*list);
    const auto again = daemon::parse_process_list(json);
    expect(again && daemon::to_json(*again) == json, "a list of processes reads back");
  }
}

}  // namespace ep::fuzz
