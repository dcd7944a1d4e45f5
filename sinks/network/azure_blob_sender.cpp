#include "sinks/network/object_store.hpp"

namespace ep::sinks {
namespace {

// Ids must be Base64 of one length, which eight digits are.
std::string block_id(size_t index) {
  return fmt::format("{:08}", index);
}

// A large blob goes in blocks, and appears when their list is sent. Azure deletes blocks that no list names.
class AzureBlobSender : public FileSender {
 public:
  AzureBlobSender(const config::AzureBlobSink& settings, Ledger& ledger)
      : FileSender(settings.container, ledger, reason_in_xml), settings_(settings) {}

  Progress send(const SpooledFile& file) override {
    if (file.content.length <= settings_.part_size) {
      const HttpRequest whole{.content_type = file.content_type,
                              .body_file = file.content,
                              .headers = {{"x-ms-blob-type", "BlockBlob"}}};
      return put(file, "", whole, Progress::sent);
    }
    const FileRange block = part_of(file.content, settings_.part_size, blocks_sent_);
    if (block.length == 0) return commit(file);
    const Progress progress = put(file, "&comp=block&blockid=" + block_id(blocks_sent_), {.body_file = block},
                                  Progress::partly_sent);
    if (progress == Progress::partly_sent) ++blocks_sent_;
    return progress;
  }

  void abandon() override { blocks_sent_ = 0; }

 private:
  Progress commit(const SpooledFile& file) {
    std::string list = R"(<?xml version="1.0" encoding="utf-8"?><BlockList>)";
    for (size_t index = 0; index < blocks_sent_; ++index) list += "<Latest>" + block_id(index) + "</Latest>";
    list += "</BlockList>";
    const HttpRequest request{.content_type = "application/xml",
                              .body = as_bytes(list),
                              .headers = {{"x-ms-blob-content-type", file.content_type}},
                              .least_timeout = joining_timeout};
    const Progress progress = put(file, "&comp=blocklist", request, Progress::sent);
    if (progress == Progress::sent) blocks_sent_ = 0;
    return progress;
  }

  Progress put(const SpooledFile& file, const std::string& query, HttpRequest request, Progress if_accepted) {
    Result<std::string> sas = reveal(settings_.sas, "sas");
    if (!sas) return progress_of(uploader().failed(sas.error()), if_accepted);
    if (sas->starts_with('?')) sas->erase(0, 1);
    request.method = HttpRequest::Method::put;
    request.target = object_target(settings_.container, settings_.prefix, file) + "?" + *sas + query;
    request.headers["x-ms-version"] = "2021-08-06";
    request.secrets = {*sas};
    return progress_of(uploader().send(request), if_accepted);
  }

  config::AzureBlobSink settings_;
  size_t blocks_sent_ = 0;
};

}  // namespace

template <>
std::unique_ptr<Output> make_output(const config::AzureBlobSink& settings, const OutputContext& context) {
  return make_spool_output(settings.spool, settings.prefix,
                           std::make_unique<AzureBlobSender>(settings, context.ledger), context);
}

}  // namespace ep::sinks
