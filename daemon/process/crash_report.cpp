#include "daemon/process/crash_report.hpp"

#include <algorithm>
#include <csignal>
#include <nlohmann/json.hpp>

#include "base/text.hpp"

namespace ep::daemon {
namespace {

// createdump's numbers for signals.
uint32_t signal_of_exception_code(std::string_view code) {
  if (code == "0x20000000") return SIGSEGV;
  if (code == "0x30000000") return SIGABRT;
  if (code == "0x50000000") return SIGILL;
  if (code == "0x60000000") return SIGBUS;
  return code == "0x70000000" ? SIGFPE : 0;
}

std::string as_one_line(std::string_view text) {
  std::string line = valid_utf8(text, max_crash_name_bytes);
  std::ranges::replace_if(line, [](char letter) { return letter == '\n' || letter == '\0'; }, ' ');
  return line;
}

// A report has some 10 KB for each thread, so it is read as a stream. All of its values are strings, and each
// key has one meaning wherever it stands.
class CrashReportReader : public nlohmann::json::json_sax_t {
 public:
  explicit CrashReportReader(uint32_t pid) : main_thread_(fmt::format("{:#x}", pid)) {}

  std::optional<CrashedThread> result() const {
    return has_main_thread_ && has_crash_ ? std::optional(thread_) : std::nullopt;
  }

  bool key(string_t& name) override {
    key_ = name;
    return true;
  }
  bool string(string_t& value) override;
  bool end_object() override;

  bool null() override { return true; }
  bool boolean(bool /*value*/) override { return true; }
  bool number_integer(number_integer_t /*value*/) override { return true; }
  bool number_unsigned(number_unsigned_t /*value*/) override { return true; }
  bool number_float(number_float_t /*value*/, const string_t& /*text*/) override { return true; }
  bool binary(binary_t& /*value*/) override { return true; }
  bool start_object(size_t /*size*/) override { return true; }
  bool start_array(size_t /*size*/) override { return true; }
  bool end_array() override { return true; }
  bool parse_error(size_t /*at*/, const std::string& /*token*/,
                   const nlohmann::json::exception& /*error*/) override {
    return false;
  }

 private:
  struct Frame {
    std::string method;
    std::string library;
    std::string symbol;
    std::string address;
    bool is_managed = false;
  };

  std::string main_thread_;
  std::string key_;
  bool has_main_thread_ = false;
  bool has_crash_ = false;
  bool in_crashed_thread_ = false;
  Frame frame_;
  CrashedThread thread_;
};

bool CrashReportReader::string(string_t& value) {
  if (key_ == "crashed") {
    in_crashed_thread_ = value == "true" && !has_crash_;
    has_crash_ = has_crash_ || in_crashed_thread_;
  }
  if (key_ == "native_thread_id" && value == main_thread_) has_main_thread_ = true;
  if (key_ == "ExceptionType") thread_.signal = signal_of_exception_code(value);
  if (!in_crashed_thread_) return true;
  if (key_ == "managed_exception_type") thread_.exception_type = as_one_line(value);
  if (key_ == "method_name") frame_.method = as_one_line(value);
  if (key_ == "is_managed") frame_.is_managed = value == "true";
  if (key_ == "native_address" && value.starts_with("0x")) frame_.address = as_one_line(value);
  if (key_ == "native_module") frame_.library = as_one_line(value);
  if (key_ == "unmanaged_name") frame_.symbol = as_one_line(value);
  return true;
}

// createdump has no name for a method that calls native code without a stub, so its address stands for it. A
// frame that repeats the one before it is left out.
bool CrashReportReader::end_object() {
  const Frame frame = std::exchange(frame_, {});
  std::string text = frame.library.empty() ? frame.method : frame.library + "!" + frame.symbol;
  if (text.empty() && frame.is_managed) text = frame.address;
  std::vector<std::string>& frames = thread_.frames;
  if (!text.empty() && frames.size() < max_crash_frames && (frames.empty() || frames.back() != text))
    frames.push_back(std::move(text));
  return true;
}

}  // namespace

std::optional<CrashedThread> read_crash_report(FILE* file, uint32_t pid) {
  CrashReportReader reader(pid);
  nlohmann::json::sax_parse(file, &reader);
  return reader.result();
}

}  // namespace ep::daemon
