// The s3 and azure-blob sinks against real servers.
#include <openssl/evp.h>
#include <openssl/hmac.h>

#include "base/text.hpp"
#include "sinks/network/http_message.hpp"
#include "tests/catch.hpp"
#include "tests/sinks/helpers.hpp"
#include "tests/sinks/receiver.hpp"
#include "tests/support/judge.hpp"
#include "tests/support/net.hpp"
#include "tests/support/seaweedfs.hpp"

namespace ep::test {
namespace {

// One recording of about 12 MB.
void write_large_recording(Feed& feed, const RunningSink& sink) {
  for (int batch = 0; batch < 12; ++batch) feed.write(*sink, 100, 5000);
  feed.end(*sink);
}

std::string base64_of(Bytes bytes) {
  Buffer text(bytes.size() * 2 + 4);
  text.resize(
      static_cast<size_t>(EVP_EncodeBlock(text.data(), bytes.data(), static_cast<int>(bytes.size()))));
  return std::string(as_text(text));
}

// Microsoft's emulator, with one account and its container "traces".
class Azurite {
 public:
  Azurite()
      : process_(
            {tool_path("azurite/node"), tool_path("azurite/node_modules/.bin/azurite-blob"), "--blobHost",
             "127.0.0.1", "--blobPort", std::to_string(port_), "--inMemoryPersistence", "--disableTelemetry"},
            {.environment = {{"AZURITE_ACCOUNTS", "tests:" + base64_of(as_bytes(key))}},
             .directory = folder_.path()}) {}

  void make_container() const {
    REQUIRE(wait_until([&] { return static_cast<bool>(connect_tcp(port_)); }));
    request("PUT", "?restype=container&");
  }

  std::string container() const { return fmt::format("http://127.0.0.1:{}/tests/traces", port_); }

  // A signature of the account, for the blob service.
  static std::string sas(const std::string& permissions) {
    const std::string signed_text =
        "tests\n" + permissions + "\nb\nco\n\n2099-01-01T00:00:00Z\n\n\n2019-12-12\n";
    std::array<uint8_t, 32> signature{};
    HMAC(EVP_sha256(), key.data(), key.size(), as_bytes(signed_text).data(), signed_text.size(),
         signature.data(), nullptr);
    return fmt::format("sv=2019-12-12&ss=b&srt=co&sp={}&se=2099-01-01T00%3A00%3A00Z&sig={}", permissions,
                       sinks::percent_encode(base64_of(signature)));
  }

  std::string request(const std::string& method, const std::string& target) const {
    return run_ok({"curl", "--silent", "--show-error", "--fail", "--noproxy", "*", "--request", method,
                   container() + target + sas("rwlc")});
  }

 private:
  static constexpr std::string_view key = "a key for tests";

  TempDir folder_;
  uint16_t port_ = free_port();
  Subprocess process_;
};

// The cases share one server, which takes seconds to start.
const SeaweedFs& server_with_bucket(const std::string& bucket) {
  static const SeaweedFs server;
  server.make_bucket(bucket);
  return server;
}

std::string s3_keys(const SeaweedFs& server, const std::string& bucket, const std::string& more = "") {
  return fmt::format("type: s3, endpoint: '{}', bucket: {}{}", server.endpoint(), bucket, more);
}

}  // namespace

TEST_CASE("objects arrive under their prefix, through an outage and a restart", "[s3]") {
  if (!require_seaweedfs()) return;
  const SeaweedFs& server = server_with_bucket("outage");
  const TempDir state;
  const config::Sink settings = sink_from_keys(
      s3_keys(server, "outage", ", prefix: 'a b+c=é/{namespace}/{pod}/', timeout: 1s, rotate: {size: 1KiB}"),
      SeaweedFs::credentials());
  server.pause();
  {
    RunningSink first(settings, state.path());
    Feed feed;
    feed.origin->process.labels = {{"namespace", "shop"}, {"pod", "api-1"}};
    for (int batch = 0; batch < 3; ++batch) feed.write(*first, 200);
    first.await_problem("did not answer in time");
    const sinks::Tally tally = first.close();
    CHECK(tally.spooled == 600);
    CHECK(tally.dropped() == 0);
  }
  RunningSink next(settings, state.path());
  server.resume();
  next.await_delivered(600);
  CHECK(next.close().spooled == 0);
  const std::vector<std::string> paths = server.download("outage", state / "copy");
  REQUIRE(paths.size() == 3);
  CHECK(glob_match(state / "copy/a b+c=é/shop/api-1/App-a1/numbers-*Z-1.nettrace", paths[0]));
  CHECK(numbers_in(read_numbers(paths)) == "0-599");
  for (const std::string& path : paths) CHECK(read_trace(path).whole);
  CHECK(find_files(state / "spool", ".nettrace").empty());
}

TEST_CASE("a large file is one object, sent in parts", "[s3]") {
  if (!require_seaweedfs()) return;
  const SeaweedFs& server = server_with_bucket("parts");
  const TempDir state;
  const RunningSink sink(
      sink_from_keys(s3_keys(server, "parts", ", part_size: 5MiB"), SeaweedFs::credentials()), state.path());
  Feed feed;
  write_large_recording(feed, sink);
  sink.await_delivered(feed.produced);
  const std::vector<std::string> paths = server.download("parts", state / "copy");
  REQUIRE(paths.size() == 1);
  CHECK(read_text(paths[0]).size() == sink.tally().bytes);
  CHECK(sink.tally().bytes > 10 * mebibyte);
  CHECK(numbers_in(read_numbers(paths)) == "0-1199");
  CHECK(server.unfinished_uploads("parts") == 0);
}

TEST_CASE("a wrong key loses nothing, and the right one is picked up from its file", "[s3]") {
  if (!require_seaweedfs()) return;
  const SeaweedFs& server = server_with_bucket("keys");
  const TempDir state;
  write_text(state / "key", "not-the-key");
  const std::string keys =
      fmt::format(", credentials: {{access_key_id: {}, secret_access_key: {{file: {}}}}}",
                  SeaweedFs::access_key_id, state / "key");
  const RunningSink sink(sink_from_keys(s3_keys(server, "keys", keys)), state.path());
  Feed feed;
  feed.write(*sink, 10);
  feed.end(*sink);
  sink.await_problem("answered 403: SignatureDoesNotMatch");
  CHECK(server.list("keys").empty());
  write_text(state / "key", SeaweedFs::secret_access_key);
  sink.await_delivered(10);
  CHECK(server.list("keys").size() == 1);
}

TEST_CASE("blobs arrive in Azure's emulator, whole or in blocks, once the signature allows it", "[azure]") {
  if (!require_tool(tool_path("azurite/node")) || !require_tool("curl")) return;
  const Azurite server;
  const TempDir state;
  server.make_container();
  write_text(state / "sas", Azurite::sas("r"));
  const config::Sink settings = sink_from_keys(
      fmt::format("type: azure-blob, url: '{}', sas: {{file: {}}}, prefix: '{{pod}}/', part_size: 5MiB",
                  server.container(), state / "sas"));
  Feed small("a1");
  Feed large("b2");
  large.origin->process.labels = {{"pod", "api-1"}};
  {
    RunningSink first(settings, state.path());
    small.write(*first, 10);
    small.end(*first);
    write_large_recording(large, first);
    CHECK_FALSE(contains(first.await_problem("answered 403: AuthorizationPermissionMismatch"), "sig="));
    CHECK(first.close().spooled == 1210);
  }
  write_text(state / "sas", "?" + Azurite::sas("cw") + "\n");
  const RunningSink next(settings, state.path());
  next.await_delivered(1210);

  const std::vector<std::string> names =
      xml_texts(server.request("GET", "?restype=container&comp=list&"), "Name");
  REQUIRE(names.size() == 2);
  CHECK(names[0].starts_with("_/App-a1/numbers-"));
  CHECK(names[1].starts_with("api-1/App-b2/numbers-"));
  CHECK(numbers_in(read_stream(server.request("GET", "/" + names[0] + "?")).numbers) == "0-9");
  const StreamContent joined = read_stream(server.request("GET", "/" + names[1] + "?"));
  CHECK(joined.whole);
  CHECK(numbers_in(joined.numbers) == "0-1199");
  CHECK(xml_texts(server.request("GET", "/" + names[1] + "?comp=blocklist&"), "Name").size() == 3);
}

}  // namespace ep::test
