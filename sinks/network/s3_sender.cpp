#include <openssl/evp.h>

#include "sinks/network/aws_credentials.hpp"
#include "sinks/network/object_store.hpp"

namespace ep::sinks {
namespace {

// The signature covers this hash, so the server refuses a body that has changed on its way.
Result<std::string> sha256_of_body(const HttpRequest& request, const Ledger& ledger) {
  const std::unique_ptr<EVP_MD_CTX, decltype(&EVP_MD_CTX_free)> hash(EVP_MD_CTX_new(), EVP_MD_CTX_free);
  if (!hash || EVP_DigestInit_ex(hash.get(), EVP_sha256(), nullptr) != 1)
    return fail("OpenSSL has no SHA-256");
  EVP_DigestUpdate(hash.get(), request.body.data(), request.body.size());
  Buffer chunk(64 * kibibyte);
  for (uint64_t position = 0; request.body_file && position < request.length();) {
    if (monotonic_now() >= ledger.network_deadline()) return fail("there was no time left to send it");
    const Result<size_t> count = request.body_file->read(position, chunk);
    if (!count) return count.error();
    EVP_DigestUpdate(hash.get(), chunk.data(), *count);
    position += *count;
  }
  std::array<uint8_t, 32> digest{};
  EVP_DigestFinal_ex(hash.get(), digest.data(), nullptr);
  std::string digits;
  for (const uint8_t byte : digest) digits += fmt::format("{:02x}", byte);
  return digits;
}

std::string s3_reason(const HttpResponse& response) {
  const std::string region = response.header("x-amz-bucket-region");
  return (region.empty() ? "" : "the bucket's region is " + region + "; ") + reason_in_xml(response);
}

// A large object goes as a multipart upload, and appears when that is completed. libcurl 7.88 signs a query
// as it is written, so each here is sorted, and has "=" after every name.
class S3Sender : public FileSender {
 public:
  S3Sender(const config::S3Sink& settings, Ledger& ledger)
      : FileSender(settings.bucket, ledger, s3_reason),
        settings_(settings),
        ledger_(ledger),
        credentials_(settings.credentials, ledger) {}

  Progress send(const SpooledFile& file) override {
    const std::string target = object_target(settings_.bucket, settings_.prefix, file);
    if (file.content.length <= settings_.part_size) {
      const HttpRequest whole{.method = HttpRequest::Method::put,
                              .target = target,
                              .content_type = file.content_type,
                              .body_file = file.content};
      return s3_progress(send_signed(whole), Progress::sent);
    }
    if (!multipart_) return begin_multipart(target, file.content_type);
    const FileRange part = part_of(file.content, settings_.part_size, multipart_->etags.size());
    return part.length > 0 ? send_part(part) : complete_multipart();
  }

  // S3 keeps the parts of an unfinished upload, and charges for them. This has a client of its own, as its
  // outcome says nothing of whether the sink works.
  void abandon() override {
    const std::optional<Multipart> abandoned = std::exchange(multipart_, std::nullopt);
    if (!abandoned) return;
    HttpRequest request{.method = HttpRequest::Method::remove,
                        .target = abandoned->target + "?uploadId=" + abandoned->id};
    if (sign(request)) {
      const Result<HttpResponse> response = HttpClient(settings_.bucket, ledger_).send(request);
      if (response && (response->status / 100 == 2 || response->status == 404)) return;
    }
    if (!leftover_lines_.allows()) return;
    log::warning("sink {}: the parts of an unfinished upload of {} stay until a lifecycle rule deletes them",
                 ledger_.sink_name(), abandoned->target);
  }

 private:
  struct Multipart {
    std::string target;
    std::string id;  // percent-encoded
    std::vector<std::string> etags;
  };

  Progress begin_multipart(const std::string& target, const std::string& content_type) {
    const Uploader::Attempt attempt =
        send_signed({.target = target + "?uploads=", .content_type = content_type},
                    [](const HttpResponse& reply) { return !xml_text(reply.body, "UploadId").empty(); });
    if (attempt.outcome == Uploader::Outcome::accepted)
      multipart_ = {target, percent_encode(xml_text(attempt.response.body, "UploadId"))};
    return s3_progress(attempt, Progress::partly_sent);
  }

  Progress send_part(const FileRange& part) {
    const std::string target = fmt::format("{}?partNumber={}&uploadId={}", multipart_->target,
                                           multipart_->etags.size() + 1, multipart_->id);
    const Uploader::Attempt attempt =
        send_signed({.method = HttpRequest::Method::put, .target = target, .body_file = part},
                    [](const HttpResponse& reply) { return !reply.header("etag").empty(); });
    if (attempt.outcome == Uploader::Outcome::accepted)
      multipart_->etags.push_back(attempt.response.header("etag"));
    return s3_progress(attempt, Progress::partly_sent);
  }

  Progress complete_multipart() {
    std::string list = R"(<CompleteMultipartUpload xmlns="http://s3.amazonaws.com/doc/2006-03-01/">)";
    size_t number = 0;
    for (const std::string& etag : multipart_->etags)
      list +=
          fmt::format("<Part><PartNumber>{}</PartNumber><ETag>{}</ETag></Part>", ++number, xml_escaped(etag));
    list += "</CompleteMultipartUpload>";
    const HttpRequest request{.target = multipart_->target + "?uploadId=" + multipart_->id,
                              .content_type = "application/xml",
                              .body = as_bytes(list),
                              .least_timeout = joining_timeout};
    // S3 sends the status 200 before it knows the outcome, so the body may still hold an error.
    const Uploader::Attempt attempt = send_signed(request, [](const HttpResponse& reply) {
      return reply.body.find("<CompleteMultipartUploadResult") != std::string::npos;
    });
    if (attempt.outcome == Uploader::Outcome::accepted) multipart_.reset();
    return s3_progress(attempt, Progress::sent);
  }

  Progress s3_progress(const Uploader::Attempt& attempt, Progress if_accepted) {
    const Progress progress = progress_of(attempt, if_accepted);
    if (progress != Progress::refused) return progress;
    const std::string code = xml_text(attempt.response.body, "Code");
    const bool stale = code == "ExpiredToken" || code == "TokenRefreshRequired";
    if (stale || code == "InvalidToken" || code == "InvalidAccessKeyId") credentials_.refresh_next_time();
    const bool passing = code == "RequestTimeout" || code == "InternalError" || code == "SlowDown";
    return stale || passing ? Progress::later : Progress::refused;
  }

  Status sign(HttpRequest& request) {
    const Result<AwsCredentials> keys = credentials_.get(utc_now());
    if (!keys) return keys.error();
    const Result<std::string> hash = sha256_of_body(request, ledger_);
    if (!hash) return hash.error();
    request.headers["x-amz-content-sha256"] = *hash;
    if (!keys->session_token.empty()) request.headers["x-amz-security-token"] = keys->session_token;
    request.signing = {settings_.region, keys->access_key_id, keys->secret_access_key};
    request.secrets = {keys->secret_access_key, keys->session_token};
    return {};
  }

  Uploader::Attempt send_signed(HttpRequest request, Uploader::SuccessRule succeeded = nullptr) {
    const Status ready = sign(request);
    return ready ? uploader().send(request, succeeded) : uploader().failed(ready.error());
  }

  config::S3Sink settings_;
  Ledger& ledger_;
  AwsCredentialCache credentials_;
  std::optional<Multipart> multipart_;
  log::Limiter leftover_lines_{1, minute};
};

}  // namespace

template <>
std::unique_ptr<Output> make_output(const config::S3Sink& settings, const OutputContext& context) {
  return make_spool_output(settings.spool, settings.prefix,
                           std::make_unique<S3Sender>(settings, context.ledger), context);
}

}  // namespace ep::sinks
