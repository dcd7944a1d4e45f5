#include "tests/support/seaweedfs.hpp"

#include <unistd.h>

#include <array>
#include <cctype>
#include <csignal>
#include <stdexcept>

#include "tests/support/net.hpp"

namespace ep::test {
namespace {

constexpr std::array weed_services{"s3", "master", "volume", "filer"};

std::string weed_path() {
  return tool_path("seaweedfs/bin/weed");
}

std::string encoded_key(std::string_view key) {
  std::string encoded;
  for (const char c : key) {
    const auto byte = static_cast<unsigned char>(c);
    const bool plain = std::isalnum(byte) != 0 || contains("/-._~", {&c, 1});
    encoded += plain ? std::string(1, c) : fmt::format("%{:02X}", byte);
  }
  return encoded;
}

}  // namespace

bool require_seaweedfs() {
  return require_tool(weed_path()) && require_tool("curl");
}

SeaweedFs::SeaweedFs() {
  write_text(folder_ / "s3.json",
             fmt::format(R"({{"identities": [{{"name": "test", "actions": ["Admin", "Read", "Write", "List"],
                             "credentials": [{{"accessKey": "{}", "secretKey": "{}"}}]}}]}})",
                         access_key_id, secret_access_key));
  Arguments command{weed_path(),
                    "server",
                    "-dir=" + folder_.shared_folder("data"),
                    "-ip=127.0.0.1",
                    "-ip.bind=127.0.0.1",
                    "-master.peers=none",
                    "-master.telemetry=false",
                    "-master.volumeSizeLimitMB=64",
                    "-volume.max=100",
                    "-volume.minFreeSpace=0",
                    "-s3",
                    "-s3.port.iceberg=0",
                    "-s3.config=" + folder_ / "s3.json"};
  // All are held until the last is chosen, so that no two are the same.
  std::vector<FileDescriptor> held;
  for (const char* service : weed_services) {
    for (const char* option : {"port", "port.grpc"}) {
      ports_.push_back(local_port(held.emplace_back(listen_tcp())));
      command.push_back(fmt::format("-{}.{}={}", service, option, ports_.back()));
    }
  }
  held.clear();
  process_ = std::make_unique<Subprocess>(command, SpawnOptions{.directory = folder_.path()});
  const auto answers = [&] { return connect_tcp(ports_[0]) && run(curl_command("GET", "/")).status == 0; };
  if (!wait_until([&] { return !process_->running() || answers(); }) || !process_->running())
    throw std::runtime_error("SeaweedFS did not start: " + process_->errors());
}

// It takes many seconds to stop in good order, so it is killed, and that leaves its sockets behind.
SeaweedFs::~SeaweedFs() {
  process_.reset();
  for (size_t index = 0; index < ports_.size(); ++index) {
    const char* service = weed_services.at(index / 2);
    unlink(fmt::format("/tmp/seaweedfs-{}{}-{}.sock", service, index % 2 == 0 ? "" : "-grpc", ports_[index])
               .c_str());
  }
}

std::string SeaweedFs::endpoint() const {
  return fmt::format("http://127.0.0.1:{}", ports_[0]);
}

Environment SeaweedFs::credentials() {
  return {{"AWS_ACCESS_KEY_ID", access_key_id}, {"AWS_SECRET_ACCESS_KEY", secret_access_key}};
}

Arguments SeaweedFs::curl_command(const std::string& method, const std::string& target) const {
  return {"curl",
          "--silent",
          "--show-error",
          "--fail",
          "--noproxy",
          "*",
          "--aws-sigv4",
          "aws:amz:us-east-1:s3",
          "--user",
          fmt::format("{}:{}", access_key_id, secret_access_key),
          "--header",
          "x-amz-content-sha256: UNSIGNED-PAYLOAD",
          "--request",
          method,
          endpoint() + target};
}

std::string SeaweedFs::request(const std::string& method, const std::string& target) const {
  return run_ok(curl_command(method, target));
}

void SeaweedFs::make_bucket(const std::string& bucket) const {
  request("PUT", "/" + bucket);
}

std::vector<std::string> SeaweedFs::list(const std::string& bucket) const {
  return xml_texts(request("GET", "/" + bucket + "?list-type=2"), "Key");
}

size_t SeaweedFs::unfinished_uploads(const std::string& bucket) const {
  return xml_texts(request("GET", "/" + bucket + "?uploads="), "UploadId").size();
}

std::string SeaweedFs::read(const std::string& bucket, const std::string& key) const {
  return request("GET", "/" + bucket + "/" + encoded_key(key));
}

std::vector<std::string> SeaweedFs::download(const std::string& bucket, const std::string& folder) const {
  std::vector<std::string> paths;
  for (const std::string& key : list(bucket)) {
    const std::string& path = paths.emplace_back(fmt::format("{}/{}", folder, key));
    if (const Status made = make_directories(parent_directory(path)); !made)
      throw std::runtime_error(made.error().message);
    write_text(path, read(bucket, key));
  }
  return paths;
}

void SeaweedFs::pause() const {
  process_->signal(SIGSTOP);
}

void SeaweedFs::resume() const {
  process_->signal(SIGCONT);
}

std::vector<std::string> xml_texts(std::string_view xml, const std::string& name) {
  const std::string opening = "<" + name + ">";
  std::vector<std::string> texts;
  for (size_t at = xml.find(opening); at != std::string_view::npos; at = xml.find(opening, at)) {
    at += opening.size();
    texts.emplace_back(xml.substr(at, xml.find('<', at) - at));
  }
  return texts;
}

}  // namespace ep::test
