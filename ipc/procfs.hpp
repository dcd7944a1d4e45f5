// What /proc says of a process. Pids are those of our own PID namespace.
#pragma once

#include <optional>

#include "ipc/messages.hpp"

namespace ep::ipc::procfs {

// False when /proc is missing, or is another PID namespace's.
bool is_ours();

// Empty if it cannot be read. This one may block while the process changes its mappings: read `cmdline`,
// `environ` and `maps` on a worker.
std::string read(int pid, std::string_view file);

std::vector<int> list_processes();
std::vector<int> list_threads(int pid);

struct Stat {
  std::string name;
  uint64_t start_ticks = 0;
  bool is_kernel_thread = false;
};
std::optional<Stat> stat(int pid);

// The numbers on one line of a `status` file, such as "NSpid" or "Uid".
std::vector<uint64_t> status_numbers(std::string_view status, std::string_view key);
// The id that a process or thread has in its own PID namespace.
int inner_id(std::string_view status, int outer_id);

std::string command_line(int pid);
Environment environment(int pid);

// 0 if the text does not begin with one.
uint64_t leading_number(std::string_view text, int base = 10);

}  // namespace ep::ipc::procfs
