#include "base/pod_fields.hpp"
#include "sinks/network/spool_output.hpp"

namespace ep::sinks {
namespace {

class HttpSender : public FileSender {
 public:
  HttpSender(const config::HttpSink& settings, Ledger& ledger)
      : FileSender(settings.url, ledger), settings_(settings) {}

  Progress send(const SpooledFile& file) override {
    const bool is_put = settings_.method == config::HttpSink::Method::put;
    const HttpRequest request{.method = is_put ? HttpRequest::Method::put : HttpRequest::Method::post,
                              .target = target_of(file),
                              .content_type = file.content_type,
                              .body_file = file.content};
    return progress_of(uploader().send(request), Progress::sent);
  }

 private:
  std::string target_of(const SpooledFile& file) const {
    constexpr std::string_view placeholder = "{file}";
    // One part of a path, so that the server needs no folders.
    const std::string name = percent_encode(file.folder + "-" + file.name);
    std::string target = fill_pod_fields(settings_.url.target, file.pod);
    for (size_t at = target.find(placeholder); at != std::string::npos; at = target.find(placeholder)) {
      target.replace(at, placeholder.size(), name);
    }
    return target;
  }

  config::HttpSink settings_;
};

}  // namespace

template <>
std::unique_ptr<Output> make_output(const config::HttpSink& settings, const OutputContext& context) {
  return make_spool_output(settings.spool, settings.url.target,
                           std::make_unique<HttpSender>(settings, context.ledger), context);
}

}  // namespace ep::sinks
