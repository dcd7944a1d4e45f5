#include "ipc/messages.hpp"

#include <algorithm>
#include <cerrno>

#include "base/text.hpp"
#include "base/units.hpp"

namespace ep::ipc {
namespace {

constexpr std::string_view ipc_magic{"DOTNET_IPC_V1\0", 14};
constexpr std::string_view advertise_magic{"ADVR_V1\0", 8};
constexpr size_t max_message_size = 65535;
constexpr size_t max_command_line_bytes = 8192;
constexpr size_t max_info_name_bytes = 256;
constexpr size_t max_failure_message_bytes = 2048;

enum class CommandSet : uint8_t { dump = 0x01, tracing = 0x02, process = 0x04, reply = 0xFF };

Buffer message(CommandSet set, uint8_t id, Bytes payload = {}) {
  Buffer out;
  put_bytes(out, as_bytes(ipc_magic));
  put<uint16_t>(out, static_cast<uint16_t>(header_size + payload.size()));
  put<CommandSet>(out, set);
  put<uint8_t>(out, id);
  put<uint16_t>(out, 0);
  put_bytes(out, payload);
  return out;
}

void put_counted_text(Buffer& out, std::string_view text) {
  Buffer units;
  put_text16z(units, text);
  put<uint32_t>(out, static_cast<uint32_t>(units.size() / 2));
  put_bytes(out, units);
}

std::string read_counted_text(Cursor& in, size_t max_bytes = std::string::npos) {
  const std::string text = to_utf8(in.take(size_t{in.u32()} * 2));
  return valid_utf8(std::string_view(text).substr(0, text.find('\0')), max_bytes);
}

void put_provider(Buffer& out, const ProviderRequest& provider, int version) {
  put<uint64_t>(out, provider.keywords);
  put<uint32_t>(out, provider.level);
  put_counted_text(out, provider.name);
  if (provider.arguments.empty()) {
    put<uint32_t>(out, 0);
  } else {
    put_counted_text(out, provider.arguments);
  }
  if (version < 5) return;
  put<bool>(out, provider.only_listed_ids);
  put<uint32_t>(out, static_cast<uint32_t>(provider.ids.size()));
  for (const uint32_t id : provider.ids) put<uint32_t>(out, id);
}

}  // namespace

Result<TracingRequest> TracingRequest::make(std::vector<ProviderRequest> providers, uint64_t buffer_bytes,
                                            uint64_t rundown_keywords, bool stacks) {
  if (providers.empty()) return fail("a session needs a provider");
  for (const ProviderRequest& provider : providers) {
    if (trim(provider.name).empty()) return fail("a provider needs a name");
    if (provider.level > 5)
      return fail("provider {} has level {}; the highest is 5", provider.name, provider.level);
  }
  TracingRequest request;
  request.providers_ = std::move(providers);
  const uint64_t mebibytes = buffer_bytes / mebibyte + (buffer_bytes % mebibyte != 0 ? 1 : 0);
  request.buffer_mebibytes_ = static_cast<uint32_t>(std::clamp<uint64_t>(mebibytes, 1, 65536));
  request.rundown_keywords_ = rundown_keywords;
  request.stacks_ = stacks;
  if (const size_t size = request.encode(newest_collect_version).size(); size > max_message_size) {
    return fail("the providers take {} bytes, and the runtime accepts at most {}", size, max_message_size);
  }
  return request;
}

Buffer TracingRequest::encode(int version) const {
  constexpr uint32_t streaming_session = 0;
  constexpr uint32_t nettrace_format = 1;
  Buffer out;
  if (version >= 5) put<uint32_t>(out, streaming_session);
  put<uint32_t>(out, buffer_mebibytes_);
  put<uint32_t>(out, nettrace_format);
  if (version >= 4) {
    put<uint64_t>(out, rundown_keywords_);
  } else if (version >= 2) {
    put<bool>(out, rundown_keywords_ != 0);
  }
  if (version >= 3) put<bool>(out, stacks_);
  put<uint32_t>(out, static_cast<uint32_t>(providers_.size()));
  for (const ProviderRequest& provider : providers_) put_provider(out, provider, version);
  if (version >= lossless_collect_version) put<uint32_t>(out, lossless_ ? 1 : 0);
  return message(CommandSet::tracing, static_cast<uint8_t>(version + 1), out);
}

Buffer stop_tracing_request(uint64_t session_id) {
  Buffer payload;
  put<uint64_t>(payload, session_id);
  return message(CommandSet::tracing, 0x01, payload);
}

Buffer process_info_request(int version) {
  return message(CommandSet::process, version == 1 ? 0x00 : version == 2 ? 0x04 : 0x08);
}

Buffer resume_request() {
  return message(CommandSet::process, 0x01);
}

Buffer environment_request() {
  return message(CommandSet::process, 0x02);
}

Buffer set_variable_request(std::string_view name, std::string_view value) {
  Buffer payload;
  put_counted_text(payload, name);
  put_counted_text(payload, value);
  return message(CommandSet::process, 0x03, payload);
}

Buffer dump_request(std::string_view path, DumpType type, int version) {
  Buffer payload;
  put_counted_text(payload, path);
  put<uint32_t>(payload, static_cast<uint32_t>(type));
  put<uint32_t>(payload, 0);  // no logging
  return message(CommandSet::dump, static_cast<uint8_t>(version), payload);
}

Result<ReplyHeader> parse_reply_header(Bytes header) {
  Cursor in(header);
  const std::string_view magic = as_text(in.take(ipc_magic.size()));
  const size_t size = in.u16();
  const auto set = in.read<CommandSet>();
  const uint8_t id = in.u8();
  if (!in.ok() || magic != ipc_magic || size < header_size || set != CommandSet::reply) {
    return Error{"the answer is not in the .NET diagnostic protocol", EPROTO};
  }
  return ReplyHeader{id == 0, size - header_size};
}

Error parse_failure(Bytes payload) {
  Cursor in(payload);
  const uint32_t result = in.u32();
  // Only a failed dump has a message.
  const std::string said = in.at_end() ? "" : read_counted_text(in, max_failure_message_bytes);
  if (!trim(said).empty()) return {fmt::format("the runtime says: {}", trim(said)), EIO};
  switch (result) {
    case 0x80131385:
      return {"the runtime does not know this command", ENOSYS};
    case 0x80131384:
      return {"the runtime rejected the request as malformed (0x80131384)", EINVAL};
    case 0x80004005:
      return {
          "the runtime failed without giving a cause (0x80004005); it may be exiting, short of memory or "
          "threads, "
          "or at its limit of 64 sessions, other tools' included",
          EBUSY};
    default:
      return {fmt::format("the runtime refused with error {:#010x}", result), EIO};
  }
}

Result<ProcessInfo> parse_process_info(Bytes payload, int version) {
  Cursor in(payload);
  if (version >= 3) in.u32();  // layout version; later ones only add fields
  ProcessInfo info;
  info.pid = static_cast<uint32_t>(in.u64());
  info.cookie = in.read<Guid>();
  info.command_line = read_counted_text(in, max_command_line_bytes);
  read_counted_text(in);  // operating system
  read_counted_text(in);  // architecture
  if (version >= 2) {
    info.entry_assembly = read_counted_text(in, max_info_name_bytes);
    info.version = read_counted_text(in, max_info_name_bytes);
  }
  if (!in.ok()) return Error{"the answer to ProcessInfo is cut short", EPROTO};
  return info;
}

Result<Environment> parse_environment(Bytes block) {
  Cursor in(block);
  Environment environment;
  for (uint32_t count = in.u32(); count > 0 && in.ok(); --count) {
    const std::string entry = read_counted_text(in);
    const size_t equals = entry.find('=');
    if (equals != std::string::npos) environment.emplace(entry.substr(0, equals), entry.substr(equals + 1));
  }
  if (!in.ok()) return Error{"the answer to ProcessEnvironment is cut short", EPROTO};
  return environment;
}

Result<Advertise> parse_advertise(Bytes message) {
  Cursor in(message);
  const std::string_view magic = as_text(in.take(advertise_magic.size()));
  const Advertise advertise{in.read<Guid>(), static_cast<uint32_t>(in.u64())};
  if (!in.ok() || magic != advertise_magic) return Error{"its greeting is not a .NET runtime's", EPROTO};
  return advertise;
}

}  // namespace ep::ipc
