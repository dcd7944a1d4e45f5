#pragma once

#include "base/file.hpp"

namespace ep::cli {

// Where a command's result goes: a file that gets its name only once it is whole, or standard output. A
// program has one at a time.
class OutputFile {
 public:
  enum class Content : bool { text, binary };

  OutputFile() = default;
  OutputFile(const OutputFile&) = delete;
  OutputFile& operator=(const OutputFile&) = delete;
  ~OutputFile();

  // An empty path, or "-", is standard output. Refuses to write over one of `inputs`, and to send binary to a
  // terminal: those errors have the code EINVAL.
  Status open(const std::string& path, Content content, const std::vector<std::string>& inputs);
  bool is_terminal() const;
  // For a writer other than write().
  int descriptor() const { return fd_; }
  // Where a regular file is until finish(). Empty for any other output.
  const std::string& unfinished_path() const { return temporary_; }
  // open() has done this. Call it again after something else has taken the signals.
  static void remove_on_signals();
  // False once a write has failed or the reader has closed its pipe.
  bool write(Bytes bytes) {
    put_bytes(held_, bytes);
    return held_.size() < write_size || flush();
  }
  // A reader that has closed its pipe is no failure.
  Status finish();

 private:
  static constexpr size_t write_size = size_t{256} << 10;

  Status open_named(const std::string& path);
  bool flush();

  std::string name_ = "standard output";
  std::string temporary_;
  FileDescriptor file_;
  int fd_ = 1;
  Buffer held_;
  Status status_;
};

}  // namespace ep::cli
