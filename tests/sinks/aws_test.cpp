// Amazon's sources of credentials, and the faults of S3 that SeaweedFS will not produce.
#include "sinks/network/aws_credentials.hpp"
#include "tests/catch.hpp"
#include "tests/sinks/helpers.hpp"
#include "tests/sinks/receiver.hpp"

namespace ep::test {
namespace {

using AwsRequest = SinkReceiver::Request;

std::string aws_reply(int status, const std::string& body, const std::string& headers = "") {
  return fmt::format("HTTP/1.1 {} X\r\n{}Content-Length: {}\r\n\r\n{}", status, headers, body.size(), body);
}

std::string aws_error(int status, const std::string& code, const std::string& message = "No") {
  return aws_reply(status, "<Error><Code>" + code + "</Code><Message>" + message + "</Message></Error>");
}

std::string url_of(const SinkReceiver& server) {
  return fmt::format("http://127.0.0.1:{}", server.address().port);
}

config::Sink s3_sink_at(const SinkReceiver& server, const config::StringMap& variables) {
  config::Sink sink =
      sink_from_keys("type: s3, bucket: b, region: eu-west-1, endpoint: " + url_of(server), variables);
  std::get<config::S3Sink>(sink.settings).part_size = 64 * kibibyte;
  return sink;
}

// Its credentials are numbered from 1, and last an hour.
void act_as_container_agent(SinkReceiver& server) {
  server.answer_with([number = 0](const AwsRequest& /*request*/) mutable {
    return aws_reply(200, fmt::format(R"({{"AccessKeyId": "id-{0}", "SecretAccessKey": "key-{0}",
                                           "Token": "token-{0}", "Expiration": "{1}"}})",
                                      ++number, rfc3339(utc_now() + hour)));
  });
}

// Such as "POST ?uploads=" or "PUT ?partNumber=1&uploadId=u1".
std::string step_of(const AwsRequest& request) {
  const std::string line = request.head.substr(0, request.head.find(" HTTP/"));
  return line.substr(0, line.find(' ') + 1) + line.substr(std::min(line.find('?'), line.size()));
}

}  // namespace

TEST_CASE("a web identity token is exchanged, and read again for each renewal") {
  const TempDir folder;
  SinkReceiver sts(SinkReceiver::Protocol::http);
  const UtcTime now = utc_now();
  sts.answer_with([now, number = 0](const AwsRequest& /*request*/) mutable {
    ++number;
    return aws_reply(200, fmt::format("<Credentials><AccessKeyId>id-{0}</AccessKeyId><SecretAccessKey>key"
                                      "</SecretAccessKey><SessionToken>a&amp;b</SessionToken>"
                                      "<Expiration>{1}</Expiration></Credentials>",
                                      number, rfc3339(now + number * hour)));
  });
  const config::Sink settings = s3_sink_at(sts, {{"AWS_WEB_IDENTITY_TOKEN_FILE", folder / "token"},
                                                 {"AWS_ROLE_ARN", "arn:aws:iam::1:role/r"},
                                                 {"AWS_ENDPOINT_URL_STS", url_of(sts)}});
  sinks::Ledger ledger("out");
  sinks::AwsCredentialCache cache(std::get<config::S3Sink>(settings.settings).credentials, ledger);
  CHECK(contains(cache.get(now).error().message, folder / "token"));
  write_text(folder / "token", "first-jwt\n");
  CHECK(cache.get(now)->session_token == "a&b");
  CHECK(sts.requests().at(0).body ==
        "Action=AssumeRoleWithWebIdentity&Version=2011-06-15&RoleArn=arn%3Aaws%3Aiam%3A%3A1%3Arole%2Fr"
        "&RoleSessionName=eventpiped&WebIdentityToken=first-jwt");
  write_text(folder / "token", "second-jwt");
  CHECK(cache.get(now + 50 * minute)->access_key_id == "id-1");
  CHECK(cache.get(now + 56 * minute)->access_key_id == "id-2");
  CHECK(sts.requests().at(1).body.ends_with("=second-jwt"));

  sts.script(aws_error(400, "InvalidIdentityToken", "second-jwt is bad"));
  CHECK(cache.get(now + 118 * minute)->access_key_id == "id-2");
  CHECK(contains(cache.get(now + 121 * minute).error().message, "400: InvalidIdentityToken (*** is bad)"));
  sts.script(aws_reply(200, "<html>"));
  CHECK(contains(cache.get(now + 122 * minute).error().message, "no usable keys"));
}

TEST_CASE("a container's credentials sign the uploads, and are renewed when S3 calls them expired") {
  const TempDir state;
  SinkReceiver agent(SinkReceiver::Protocol::http, SinkReceiver::Mode::down);
  SinkReceiver s3(SinkReceiver::Protocol::http);
  s3.answer_with([](const AwsRequest& request) {
    return contains(request.head, "token-1") ? aws_error(400, "ExpiredToken") : aws_reply(200, "");
  });
  write_text(state / "token", "let-me-in");
  const RunningSink sink(
      s3_sink_at(s3, {{"AWS_CONTAINER_CREDENTIALS_FULL_URI", url_of(agent) + "/v1/credentials"},
                      {"AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE", state / "token"}}),
      state.path());
  Feed feed;
  feed.write(*sink, 10);
  feed.end(*sink);
  sink.await_problem("no AWS credentials: cannot connect");
  act_as_container_agent(agent);
  sink.await_delivered(10);
  REQUIRE(agent.requests().size() == 2);
  CHECK(agent.requests()[0].head.starts_with("GET /v1/credentials "));
  CHECK(contains(agent.requests()[0].head, "\r\nAuthorization: let-me-in\r\n"));
  const std::string head = s3.requests().back().head;
  CHECK(contains(head, "Credential=id-2/"));
  CHECK(contains(head, "/eu-west-1/s3/aws4_request"));
  CHECK(contains(head, "x-amz-content-sha256;x-amz-date;x-amz-security-token"));
  CHECK(contains(head, "\r\nx-amz-security-token: token-2\r\n"));
}

TEST_CASE("without credentials nothing is sent, and the files wait") {
  const TempDir state;
  const SinkReceiver s3(SinkReceiver::Protocol::http);
  RunningSink sink(s3_sink_at(s3, {}), state.path());
  Feed feed;
  feed.write(*sink, 10);
  const sinks::Tally tally = sink.close();
  CHECK(contains(tally.problem, "no AWS credentials"));
  CHECK(tally.spooled == 10);
  CHECK(s3.connections() == 0);
}

TEST_CASE("a multipart upload outlasts faults, and counts only once it is confirmed") {
  const std::string begin = "POST ?uploads=";
  const auto part = [](int number, int upload) {
    return fmt::format("PUT ?partNumber={}&uploadId=u{}", number, upload);
  };
  struct Case {
    std::string faulty_step;
    std::string fault;
    std::vector<std::string> steps;
  };
  const Case tried =
      GENERATE_COPY(values<Case>({{part(2, 1),
                                   aws_error(503, "SlowDown"),
                                   {begin, part(1, 1), part(2, 1), part(2, 1), "POST ?uploadId=u1"}},
                                  {"POST ?uploadId=u1",
                                   aws_error(200, "InternalError"),
                                   {begin, part(1, 1), part(2, 1), "POST ?uploadId=u1", "POST ?uploadId=u1"}},
                                  {part(2, 1),
                                   aws_error(404, "NoSuchUpload"),
                                   {begin, part(1, 1), part(2, 1), "DELETE ?uploadId=u1", begin, part(1, 2),
                                    part(2, 2), "POST ?uploadId=u2"}}}));
  const TempDir state;
  SinkReceiver s3(SinkReceiver::Protocol::http);
  s3.answer_with([&, uploads = 0, failed = false](const AwsRequest& request) mutable {
    const std::string step = step_of(request);
    if (step == tried.faulty_step && !std::exchange(failed, true)) return tried.fault;
    if (step == begin) return aws_reply(200, fmt::format("<UploadId>u{}</UploadId>", ++uploads));
    return aws_reply(200, "<CompleteMultipartUploadResult/>", "ETag: \"e\"\r\n");
  });
  const RunningSink sink(s3_sink_at(s3, {{"AWS_ACCESS_KEY_ID", "id"}, {"AWS_SECRET_ACCESS_KEY", "key"}}),
                         state.path());
  Feed feed;
  feed.write(*sink, 10, 5000);
  feed.end(*sink);
  sink.await_delivered(10);
  std::vector<std::string> steps;
  for (const AwsRequest& request : s3.requests()) steps.push_back(step_of(request));
  CHECK(steps == tried.steps);
  // SeaweedFS does not check the hash. This is that of an empty body.
  CHECK(contains(s3.requests().at(0).head,
                 "x-amz-content-sha256: e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855"));
}

}  // namespace ep::test
