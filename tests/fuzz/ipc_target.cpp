#include "ipc/messages.hpp"
#include "tests/fuzz/targets.hpp"

namespace ep::fuzz {

// The input is what a peer sends: a greeting, or a reply's header and then any kind of payload.
void ipc_target(Bytes input) {
  if (ipc::parse_advertise(input))
    expect(input.size() > ipc::header_size, "a greeting holds a cookie and a pid");

  const Bytes header = input.first(std::min(input.size(), ipc::header_size));
  if (const auto reply = ipc::parse_reply_header(header))
    expect(reply->payload_size <= UINT16_MAX - ipc::header_size, "a reply's size fits 16 bits");

  const Bytes payload = input.subspan(header.size());
  expect(!ipc::parse_failure(payload).message.empty(), "a failure has a message");
  for (int version = 1; version <= ipc::newest_info_version; ++version) {
    if (const auto info = ipc::parse_process_info(payload, version))
      expect(info->command_line.size() <= 2 * payload.size(), "text is bounded by the bytes that came");
  }
  if (const auto environment = ipc::parse_environment(payload))
    expect(environment->size() <= payload.size(), "variables are bounded by the bytes that came");
}

}  // namespace ep::fuzz
