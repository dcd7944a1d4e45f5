// The output of each type of sink. `owner` is from owner_name().
#pragma once

#include "base/file.hpp"
#include "config/config.hpp"
#include "sinks/output.hpp"

namespace ep::sinks {

std::unique_ptr<Output> make_file_output(const config::FileSink& settings, std::string owner, Ledger& ledger);
std::unique_ptr<Output> make_single_file_output(std::string path, Ledger& ledger);
// The same trace, to a pipe or other descriptor. It is closed at the recording's end.
std::unique_ptr<Output> make_single_stream_output(FileDescriptor stream, Ledger& ledger);
// JSON lines to a descriptor that stays open, and that others may share.
std::unique_ptr<Output> make_stdout_output(int descriptor, Ledger& ledger);

}  // namespace ep::sinks
