// A real S3 server on loopback. It checks the signature of each request.
#pragma once

#include <memory>

#include "tests/support/subprocess.hpp"

namespace ep::test {

// Skips, as require_tool() does, unless SeaweedFS and curl are there.
[[nodiscard]] bool require_seaweedfs();

class SeaweedFs {
 public:
  static constexpr const char* access_key_id = "test-key-id";
  static constexpr const char* secret_access_key = "test-secret-key";

  // It answers when the constructor returns.
  SeaweedFs();
  ~SeaweedFs();

  // http://127.0.0.1:PORT
  std::string endpoint() const;
  // AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY.
  static Environment credentials();

  void make_bucket(const std::string& bucket) const;
  // The first 1,000 keys, sorted.
  std::vector<std::string> list(const std::string& bucket) const;
  size_t unfinished_uploads(const std::string& bucket) const;
  std::string read(const std::string& bucket, const std::string& key) const;
  // Saves each object as `folder`/KEY, and returns the paths.
  std::vector<std::string> download(const std::string& bucket, const std::string& folder) const;

  // While it is paused it accepts connections, and answers nothing.
  void pause() const;
  void resume() const;

 private:
  // Returns the reply's body, and throws unless its status is 2xx.
  std::string request(const std::string& method, const std::string& target) const;
  Arguments curl_command(const std::string& method, const std::string& target) const;

  TempDir folder_;
  std::vector<uint16_t> ports_;  // HTTP and gRPC, of each of its four services
  std::unique_ptr<Subprocess> process_;
};

// The text of each <name> element.
std::vector<std::string> xml_texts(std::string_view xml, const std::string& name);

}  // namespace ep::test
