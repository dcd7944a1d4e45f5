// The messages of the diagnostic IPC protocol, without I/O.
//
//   header    = "DOTNET_IPC_V1\0", u16 size with the header, u8 command set, u8 command id, u16 0
//   text      = u32 count of UTF-16 units with the final NUL, the units
//   advertise = "ADVR_V1\0", guid cookie, u64 pid, u16 0
#pragma once

#include <map>
#include <string>
#include <vector>

#include "base/bytes.hpp"
#include "base/result.hpp"

namespace ep::ipc {

constexpr size_t header_size = 20;
constexpr size_t advertise_size = 34;
constexpr int newest_collect_version = 5;
constexpr int lossless_collect_version = 6;  // from .NET 11
constexpr int newest_info_version = 3;

struct ProviderRequest {
  std::string name;
  uint64_t keywords = 0;
  uint32_t level = 4;
  std::string arguments;
  bool only_listed_ids = false;  // otherwise all but them
  std::vector<uint32_t> ids;
};

// Only make() can build one, because a zero buffer size or an empty payload crashes the runtime.
class TracingRequest {
 public:
  static Result<TracingRequest> make(std::vector<ProviderRequest> providers, uint64_t buffer_bytes,
                                     uint64_t rundown_keywords, bool stacks);

  // As CollectTracing 1 to 6. What an older version has no field for is left out.
  Buffer encode(int version) const;
  // The app's threads then wait while the buffer is full. A runtime before .NET 11 refuses the request.
  void make_lossless() { lossless_ = true; }
  bool is_lossless() const { return lossless_; }
  bool stacks() const { return stacks_; }
  uint64_t rundown_keywords() const { return rundown_keywords_; }

 private:
  TracingRequest() = default;

  std::vector<ProviderRequest> providers_;
  uint32_t buffer_mebibytes_ = 1;
  uint64_t rundown_keywords_ = 0;
  bool stacks_ = false;
  bool lossless_ = false;
};

Buffer stop_tracing_request(uint64_t session_id);
Buffer process_info_request(int version);
Buffer resume_request();
Buffer environment_request();
Buffer set_variable_request(std::string_view name, std::string_view value);

// The numbers are the protocol's.
enum class DumpType : uint8_t { mini = 1, heap, triage, full };
constexpr int newest_dump_version = 3;
Buffer dump_request(std::string_view path, DumpType type, int version);

struct ReplyHeader {
  bool success = false;
  size_t payload_size = 0;
};
Result<ReplyHeader> parse_reply_header(Bytes header);
// Parses the payload of a failure reply. The code is ENOSYS for a command that this runtime lacks.
Error parse_failure(Bytes payload);

struct ProcessInfo {
  uint32_t pid = 0;
  Guid cookie;
  std::string command_line;
  std::string entry_assembly;  // empty on .NET 6 until the app has started
  std::string version;
};
Result<ProcessInfo> parse_process_info(Bytes payload, int version);

using Environment = std::map<std::string, std::string>;
// The bytes that follow the reply to environment_request().
Result<Environment> parse_environment(Bytes block);

struct Advertise {
  Guid cookie;
  uint32_t pid = 0;
};
Result<Advertise> parse_advertise(Bytes message);

}  // namespace ep::ipc
