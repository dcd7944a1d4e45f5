#include "daemon/service/state_directory.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <nlohmann/json.hpp>

#include "base/log.hpp"
#include "base/text.hpp"

namespace ep::daemon {
namespace {

constexpr size_t max_state_file_bytes = 64 * mebibyte;

Status check_state_version(const std::string& path) {
  const std::string file = path + "/version";
  const auto text = read_file(file, 64);
  if (!text && text.error().code == ENOENT)
    return replace_file(file, as_bytes(fmt::format("{}\n", state_format_version)));
  if (!text) return text.error();
  if (trim(*text) == std::to_string(state_format_version)) return {};
  return fail(
      "{} has format version '{}', and this release reads version {}; use the release that wrote it, or "
      "another state directory",
      path, trim(*text), state_format_version);
}

// A policy file may be in UTF-16, which JSON cannot hold as it is.
std::string to_hex(std::string_view bytes) {
  constexpr std::string_view digits = "0123456789abcdef";
  std::string hex;
  for (const uint8_t byte : as_bytes(bytes)) hex += {digits[byte >> 4], digits[byte & 15]};
  return hex;
}

std::string from_hex(const std::string& hex) {
  std::string bytes;
  for (size_t at = 0; at + 1 < hex.size(); at += 2)
    bytes += static_cast<char>(std::stoi(hex.substr(at, 2), nullptr, 16));
  return bytes;
}

template <typename T, typename Convert>
std::vector<T> read_list(const std::string& file, const char* key, Convert convert) {
  const auto text = read_file(file, max_state_file_bytes);
  if (!text) {
    if (text.error().code != ENOENT) log::warning("{}", text.error().message);
    return {};
  }
  try {
    const nlohmann::json document = nlohmann::json::parse(*text);
    std::vector<T> list;
    for (const nlohmann::json& entry : document.at(key)) list.push_back(convert(entry));
    return list;
  } catch (const std::exception& exception) {
    log::warning("{} is damaged, and is ignored: {}", file, exception.what());
    return {};
  }
}

}  // namespace

std::string default_state_directory() {
  if (geteuid() == 0) return "/var/lib/eventpiped";
  const auto state_home = config::process_environment("XDG_STATE_HOME");
  if (state_home && state_home->starts_with('/')) return *state_home + "/eventpiped";
  const auto home = config::process_environment("HOME");
  struct stat info{};
  if (home && stat(home->c_str(), &info) == 0 && info.st_uid == geteuid() &&
      access(home->c_str(), W_OK) == 0) {
    return *home + "/.local/state/eventpiped";
  }
  const std::string temporary = config::process_environment("TMPDIR").value_or("");
  return fmt::format("{}/eventpiped-{}", temporary.empty() ? "/tmp" : temporary, geteuid());
}

std::string control_socket_path(const std::string& state_directory) {
  return state_directory + "/control.sock";
}

Result<std::unique_ptr<StateDirectory>> StateDirectory::open(const std::string& path) {
  const auto unusable = [](const Error& error) {
    return fail("state directory: {}; choose another with --state-directory or state_directory",
                error.message);
  };
  if (const Status made = make_directories(path); !made) return unusable(made.error());
  auto folder = open_file(path, O_RDONLY | O_DIRECTORY);
  if (!folder) return unusable(folder.error());
  // In a folder such as /tmp, anyone could have made it first, and put a policy in it.
  struct stat own{};
  struct stat parent{};
  if (fstat(folder->get(), &own) == 0 && stat(parent_directory(path).c_str(), &parent) == 0 &&
      (parent.st_mode & S_ISVTX) != 0 && own.st_uid != geteuid() && own.st_uid != 0) {
    return unusable(fail("{} belongs to uid {}, in a folder that anyone may write to", path, own.st_uid));
  }
  if (flock(folder->get(), LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) {
    return fail("another eventpiped is already running with the state directory {}", path);
  }
  if (const Status checked = check_state_version(path); !checked) return unusable(checked.error());
  return std::make_unique<StateDirectory>(path, std::move(*folder));
}

void StateDirectory::save(const std::string& name, std::string content) {
  writer_.post([file = path_ + "/" + name, text = std::move(content)] {
    if (const Status saved = replace_file(file, as_bytes(text)); !saved)
      log::warning("{}", saved.error().message);
  });
}

std::vector<StoredRun> StateDirectory::read_runs() const {
  return read_list<StoredRun>(path_ + "/runs.json", "runs", [](const nlohmann::json& run) {
    return StoredRun{run.at("policy"), run.at("fingerprint"), run.at("instance"),
                     std::clamp<UtcTime>(run.at("started_ns"), 0, utc_now())};
  });
}

void StateDirectory::save_runs(const std::vector<StoredRun>& runs) {
  nlohmann::json list = nlohmann::json::array();
  for (const StoredRun& run : runs) {
    list.push_back({{"policy", run.policy},
                    {"fingerprint", run.fingerprint},
                    {"instance", run.instance},
                    {"started_ns", run.started}});
  }
  save("runs.json", nlohmann::json{{"runs", list}}.dump());
}

std::vector<config::PolicyFile> StateDirectory::read_last_good() const {
  return read_list<config::PolicyFile>(path_ + "/last-good.json", "files", [](const nlohmann::json& file) {
    return config::PolicyFile{file.at("path"), from_hex(file.at("hex"))};
  });
}

void StateDirectory::save_last_good(const std::vector<config::PolicyFile>& files) {
  nlohmann::json list = nlohmann::json::array();
  for (const config::PolicyFile& file : files)
    list.push_back({{"path", valid_utf8(file.path)}, {"hex", to_hex(file.text)}});
  save("last-good.json", nlohmann::json{{"files", list}}.dump());
}

}  // namespace ep::daemon
