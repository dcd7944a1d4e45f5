#include "daemon/process/thread_table.hpp"

#include <algorithm>

#include "base/text.hpp"
#include "daemon/process/proc_reader.hpp"
#include "ipc/procfs.hpp"

namespace ep::daemon {
namespace {

namespace procfs = ipc::procfs;

constexpr size_t max_known_threads = 8192;
// Samples wait for these reads, and a recording holds its events for a second at most.
constexpr Nanos thread_read_deadline = 500 * millisecond;

std::string read_thread_file(int pid, int outer, std::string_view file) {
  return outer == 0 ? std::string() : procfs::read(pid, fmt::format("task/{}/{}", outer, file));
}

}  // namespace

// Only jobs of read_proc() use this, and those of one process never run at once.
class ThreadTable::Files {
 public:
  uint64_t inner_id(int pid, int outer) {
    if (shares_our_ids(pid)) return static_cast<uint64_t>(outer);
    if (const auto known = inner_ids_.find(outer); known != inner_ids_.end()) return known->second;
    if (inner_ids_.size() >= max_known_threads) {
      inner_ids_.clear();
      outer_ids_.clear();
    }
    const auto inner = static_cast<uint64_t>(procfs::inner_id(read_thread_file(pid, outer, "status"), outer));
    outer_ids_[inner] = outer;
    return inner_ids_[outer] = inner;
  }

  std::string name(int pid, uint64_t inner) {
    return valid_utf8(trim(read_thread_file(pid, outer_id(pid, inner), "comm")));
  }

  void add_cpu_time(int pid, uint64_t inner, CpuTimes& times) {
    const std::string line = read_thread_file(pid, outer_id(pid, inner), "schedstat");
    if (const auto time = static_cast<Nanos>(procfs::leading_number(line)); time > 0) times[inner] = time;
  }

 private:
  bool shares_our_ids(int pid) {
    if (!shares_our_ids_)
      shares_our_ids_ = procfs::status_numbers(procfs::read(pid, "status"), "NSpid").size() <= 1;
    return *shares_our_ids_;
  }

  int outer_id(int pid, uint64_t inner) {
    if (shares_our_ids(pid)) return static_cast<int>(inner);
    if (!outer_ids_.contains(inner) && monotonic_now() >= next_listing_) {
      next_listing_ = monotonic_now() + 50 * millisecond;
      for (const int outer : procfs::list_threads(pid)) inner_id(pid, outer);
    }
    const auto known = outer_ids_.find(inner);
    return known == outer_ids_.end() ? 0 : known->second;
  }

  std::optional<bool> shares_our_ids_;
  std::unordered_map<int, uint64_t> inner_ids_;
  std::unordered_map<uint64_t, int> outer_ids_;
  Timestamp next_listing_ = 0;
};

struct ThreadTable::Names {
  struct Name {
    std::string text;
    Timestamp valid_until = 0;
    bool is_being_read = false;
  };

  io::Task<> read_wanted(std::shared_ptr<Files> files, int pid) {
    while (!wanted.empty()) {
      const std::vector<uint64_t> threads = std::exchange(wanted, {});
      auto read = [files, pid, threads] {
        std::unordered_map<uint64_t, std::string> texts;
        for (const uint64_t thread : threads) texts[thread] = files->name(pid, thread);
        return texts;
      };
      auto texts = co_await read_proc(pid, std::move(read));
      for (const uint64_t thread : threads) {
        Name& name = known[thread];
        name.is_being_read = false;
        if (texts && !(*texts)[thread].empty()) name.text = (*texts)[thread];
      }
    }
    is_reading = false;
    done.notify();
  }

  std::unordered_map<uint64_t, Name> known;
  std::vector<uint64_t> wanted;
  bool is_reading = false;
  io::Signal done;
};

ThreadTable::ThreadTable() : files_(std::make_shared<Files>()), names_(std::make_shared<Names>()) {}

const std::string& ThreadTable::name(int pid, uint64_t inner) {
  if (names_->known.size() >= max_known_threads) names_->known.clear();
  Names::Name& name = names_->known[inner];
  const Timestamp now = monotonic_now();
  if (pid == 0 || now < name.valid_until || names_->wanted.size() >= max_known_threads) return name.text;
  // A thread is often named just after it starts, so its name is read again after a second.
  name.valid_until = now + (name.valid_until == 0 ? second : 30 * second);
  name.is_being_read = true;
  names_->wanted.push_back(inner);
  if (!std::exchange(names_->is_reading, true)) io::spawn(names_, names_->read_wanted(files_, pid));
  return name.text;
}

bool ThreadTable::is_reading_name(uint64_t inner) const {
  const auto name = names_->known.find(inner);
  return name != names_->known.end() && name->second.is_being_read;
}

io::Task<> ThreadTable::wait_for_names(Timestamp deadline) const {
  while (names_->is_reading && monotonic_now() < deadline) co_await names_->done.wait(deadline);
}

io::Task<ThreadTable::CpuTimes> ThreadTable::cpu_times(int pid, const std::vector<uint64_t>& inner) const {
  auto read = [files = files_, pid, inner] {
    CpuTimes times;
    for (const uint64_t thread : inner) files->add_cpu_time(pid, thread, times);
    return times;
  };
  auto found = co_await read_proc(pid, std::move(read), thread_read_deadline);
  co_return found ? std::move(*found) : CpuTimes();
}

io::Task<ThreadTable::CpuTimes> ThreadTable::all_cpu_times(int pid) const {
  auto read = [files = files_, pid] {
    CpuTimes times;
    for (const int outer : procfs::list_threads(pid))
      files->add_cpu_time(pid, files->inner_id(pid, outer), times);
    return times;
  };
  auto found = co_await read_proc(pid, std::move(read));
  co_return found ? std::move(*found) : CpuTimes();
}

io::Task<std::vector<uint64_t>> ThreadTable::inner_ids(int pid, const std::vector<int>& outer) const {
  const std::shared_ptr<InnerIds> known = inner_ids_;
  if (known->size() >= max_known_threads) known->clear();
  if (!std::ranges::all_of(outer, [&](int thread) { return known->contains(thread); })) {
    auto read = [files = files_, pid, outer] {
      InnerIds ids;
      for (const int thread : outer) ids[thread] = files->inner_id(pid, thread);
      return ids;
    };
    auto found = co_await read_proc(pid, std::move(read), thread_read_deadline);
    if (found) known->merge(*found);
  }
  std::vector<uint64_t> ids;
  ids.reserve(outer.size());
  for (const int thread : outer) ids.push_back(known->contains(thread) ? known->at(thread) : thread);
  co_return ids;
}

}  // namespace ep::daemon
