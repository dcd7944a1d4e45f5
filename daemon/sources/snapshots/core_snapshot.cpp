#include "daemon/sources/snapshots/core_snapshot.hpp"

#include <sys/stat.h>

#include "daemon/sources/snapshots/core_place.hpp"
#include "nettrace/block_builder.hpp"
#include "nettrace/core_piece.hpp"

namespace ep::daemon {
namespace {

constexpr Nanos longest_core_writing = 10 * minute;
constexpr Nanos longest_wait_for_core_sinks = minute;
constexpr size_t core_piece_bytes = 512 * kibibyte;

// The app's temporary folder has its socket, so the daemon can usually see it.
Result<std::shared_ptr<CorePlace>> find_core_place(const Process& process) {
  const auto variable = process.facts().environment.find("TMPDIR");
  const bool is_set = variable != process.facts().environment.end() && !variable->second.empty();
  const std::string folder = is_set ? variable->second : "/tmp";
  if (const auto& socket = process.client().route().socket())
    return std::make_shared<CorePlace>(folder, parent_directory(socket->path));
  if (process.host_pid() == 0) {
    return fail("eventpiped cannot see its files; share its folder {}, or its PID namespace", folder);
  }
  return std::make_shared<CorePlace>(folder, fmt::format("/proc/{}/{}{}", process.host_pid(),
                                                         folder.starts_with('/') ? "root" : "cwd/", folder));
}

ipc::DumpType dump_type_of(config::CoreType type) {
  using enum ipc::DumpType;
  return std::array{mini, heap, triage, full}.at(static_cast<size_t>(type));
}

class CoreSnapshot : public Source {
 public:
  CoreSnapshot(AttachmentPtr attachment, const config::Policy& policy)
      : Source(attachment->process),
        attachment_(std::move(attachment)),
        type_(policy.core_type),
        force_(policy.force) {}

 private:
  io::Task<Status> run() override;
  void on_abort() override;
  io::Task<Status> take();
  io::Task<Status> write_core(const CorePlace& place, Worker& worker);
  io::Task<Status> send(const FileDescriptor& file, Worker& worker);
  io::Task<Status> wait_for_sinks();

  AttachmentPtr attachment_;
  config::CoreType type_;
  bool force_;
  std::weak_ptr<CorePlace> place_;
};

io::Task<Status> CoreSnapshot::run() {
  co_await wait_out_start_up();
  while (attachment_->is_giving_large_snapshot && !stopping_) co_await process_->changed.wait();
  if (stopping_) co_return Status();

  attachment_->is_giving_large_snapshot = true;
  io::Task<Status> taking = io::caught(take());
  Status taken = co_await std::move(taking);
  attachment_->is_giving_large_snapshot = false;
  process_->changed.notify();
  co_return taken;
}

// eventpiped is about to exit, and would leave the app's secrets in its folder.
void CoreSnapshot::on_abort() {
  if (const std::shared_ptr<CorePlace> place = place_.lock()) place->remove_file();
}

io::Task<Status> CoreSnapshot::take() {
  if (process_->start_up.is_suspended()) co_return fail("it is suspended at its start");
  Result<std::shared_ptr<CorePlace>> place = find_core_place(*process_);
  if (!place) co_return place.error();
  place_ = *place;

  Worker worker;
  Status status = co_await write_core(**place, worker);
  const bool is_written = status && !stopping_;
  Result<FileDescriptor> file = Error{};
  const std::function<void()> take_file = [&, user = process_->uid()] {
    if (is_written) file = (*place)->take_file(user);
    place->reset();
  };
  co_await io::run_on(worker, take_file);
  if (!is_written) co_return status;
  if (!file) co_return file.error();
  status = co_await send(*file, worker);
  // Closing the file frees its space, which can take long.
  const std::function<void()> close_file = [&] { *file = FileDescriptor(); };
  co_await io::run_on(worker, close_file);
  co_return status;
}

io::Task<Status> CoreSnapshot::write_core(const CorePlace& place, Worker& worker) {
  co_await attachment_->room->look();
  const Limits limits = attachment_->room->limits();
  Status status;
  const std::function<void()> check = [&, user = process_->uid()] {
    status = place.check_access(user);
    if (status && !force_) status = place.check_space(estimate_core_bytes(type_, limits), limits);
  };
  co_await io::run_on(worker, check);
  // The runtime takes no command while it writes, so the session of a sweep could not be stopped in time.
  const Timestamp deadline = monotonic_now() + second;
  while (attachment_->orphans.gone_at() == never && monotonic_now() < deadline)
    co_await process_->changed.wait(deadline);
  if (!status || stopping_) co_return status;
  std::string path = place.apps_path();
  const Timestamp began = monotonic_now();
  status = co_await process_->client().write_dump(std::move(path), dump_type_of(type_),
                                                  began + longest_core_writing);
  attachment_->own_collections.note_pause_between(began, monotonic_now());
  co_return status;
}

io::Task<Status> CoreSnapshot::send(const FileDescriptor& file, Worker& worker) {
  struct stat info{};
  if (fstat(file.get(), &info) != 0 || info.st_size == 0) co_return fail("the core that it wrote is empty");
  const auto total = static_cast<uint64_t>(info.st_size);
  nettrace::BlockBuilder builder;
  Buffer piece(core_piece_bytes);
  Result<size_t> count = size_t{0};
  const std::function<void()> read = [&] { count = read_some(file.get(), piece); };
  for (uint64_t offset = 0; offset < total; offset += *count) {
    Status ready = co_await wait_for_sinks();
    if (!ready || stopping_) co_return ready;
    co_await io::run_on(worker, read);
    if (!count) co_return count.error();
    if (*count == 0 || *count > total - offset) co_return fail("its core changed while it was read");
    builder.add(
        nettrace::encode(nettrace::CorePiece{offset, total, Bytes(piece).first(*count)}).at(monotonic_now()));
    emit(std::make_shared<nettrace::Block>(builder.finish()));
  }
  set_streaming();
  co_return Status();
}

io::Task<Status> CoreSnapshot::wait_for_sinks() {
  const Timestamp deadline = monotonic_now() + longest_wait_for_core_sinks;
  while (is_backed_up() && !stopping_) {
    if (monotonic_now() >= deadline)
      co_return fail("a sink took none of the core for {}", format_duration(longest_wait_for_core_sinks));
    co_await io::sleep_for(millisecond);
  }
  co_return Status();
}

}  // namespace

SourcePtr make_core_snapshot(const AttachmentPtr& attachment, const config::Policy& policy) {
  return std::make_shared<CoreSnapshot>(attachment, policy);
}

}  // namespace ep::daemon
