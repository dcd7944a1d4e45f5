// The sinks that upload finished files share one output, and differ in their FileSender.
#pragma once

#include "sinks/network/uploader.hpp"
#include "sinks/outputs.hpp"

namespace ep::sinks {

struct SpooledFile {
  std::string folder;  // {process}-{instance}
  std::string name;
  std::string content_type;
  config::StringMap pod;  // for fill_pod_fields()
  FileRange content;      // never empty
};

class FileSender {
 public:
  enum class Progress : uint8_t {
    sent,
    partly_sent,
    later,    // the same file is tried again, from where it got to
    refused,  // the file waits until the others have been tried
  };

  // Every status is retried, as someone may fix the cause of a 403 or a 404 while the files wait.
  FileSender(const config::HttpDestination& destination, Ledger& ledger,
             Uploader::ReasonReader reason = nullptr)
      : uploader_(destination, ledger, [](int /*status*/) { return true; }, reason) {}
  virtual ~FileSender() = default;

  // Takes one step, so that the sink can write its queue between the parts of a large file. It gets the same
  // file until that is sent, or abandon() is called.
  virtual Progress send(const SpooledFile& file) = 0;
  virtual void abandon() {}

  Uploader& uploader() { return uploader_; }

 protected:
  static Progress progress_of(const Uploader::Attempt& attempt, Progress if_accepted);

 private:
  Uploader uploader_;
};

// `destination` is the text in which the sender fills in the pod's fields.
std::unique_ptr<Output> make_spool_output(config::Spool spool, std::string_view destination,
                                          std::unique_ptr<FileSender> sender, const OutputContext& context);

}  // namespace ep::sinks
