#include "sinks/network/spool_output.hpp"

#include <sys/stat.h>

#include <algorithm>

#include "base/log.hpp"
#include "base/pod_fields.hpp"
#include "base/text.hpp"
#include "sinks/segments.hpp"

namespace ep::sinks {
namespace {

// Add a version when a spool's layout changes, so that an older daemon leaves a newer spool alone.
constexpr std::string_view flat_spool_version = "1";
// A spool gets this one only once its sink needs to know each file's pod.
constexpr std::string_view pod_spool_version = "2";
constexpr std::string_view pod_subfolders = "/{namespace}/{pod}/{container}";

config::StringMap pod_of(const StoredFile& file) {
  const std::vector<std::string_view> names = split(file.subfolder, '/');
  config::StringMap pod;
  if (names.size() != pod_labels.size()) return pod;
  for (size_t index = 0; index < names.size(); ++index) pod[pod_labels.at(index)] = names[index];
  return pod;
}

std::string content_type_of(std::string_view name) {
  if (name.ends_with(".zst")) return "application/zstd";
  if (name.ends_with(".gz")) return "application/gzip";
  return name.ends_with(".jsonl") ? "application/x-ndjson" : "application/octet-stream";
}

// A spool is a file sink's directory, whose finished files are deleted once the server has accepted them.
class SpoolOutput : public Output {
 public:
  SpoolOutput(const config::Spool& settings, bool by_pod, std::unique_ptr<FileSender> sender,
              const OutputContext& context)
      : settings_(settings),
        by_pod_(by_pod),
        ledger_(context.ledger),
        sender_(std::move(sender)),
        spool_(
            {.store = {settings.directory + std::string(by_pod ? pod_subfolders : ""),
                       context.owner,
                       {settings.size, 0},
                       settings.compression,
                       [this](const StoredFile& file) { on_lost(file); },
                       /*keeps_counts=*/true},
             .format = settings.format,
             .rotate = settings.rotate,
             .on_written = [this](uint64_t events, uint64_t /*bytes*/) { set_spooled(spooled_ + events); }},
            context.ledger) {}

  Delivery deliver(const Parcel& parcel) override {
    if (!spool_usable()) return Delivery::retry();
    spool_.write(parcel);
    return {};
  }

  std::vector<std::string> end(const nettrace::OriginPtr& origin, nettrace::Ending ending) override {
    spool_.end(origin, ending);
    return {};
  }

  Timestamp tick(Timestamp now) override {
    if (!spool_usable()) return now + 5 * second;
    // While the sink is closing, uploads wait for finish(), so that the queue is written to disk first.
    const Timestamp spool_due = spool_.tick(now);
    count_inherited();
    if (ledger_.deadline() != never) return spool_due;
    if (next_file() == nullptr) {
      abandon_upload();
      return spool_due;
    }
    if (now >= due()) {
      upload(*next_file());
      // The pause lets the queue be written, which a long spool and a slow server would otherwise prevent.
      const Timestamp done = monotonic_now();
      paused_until_ = std::max(paused_until_, done + (done - now) / 10);
    }
    return next_file() == nullptr ? spool_due : std::min(spool_due, due());
  }

  void finish() override {
    spool_.end_all();
    count_inherited();
    while (next_file() != nullptr && sender_->uploader().may_try_early() &&
           monotonic_now() < ledger_.network_deadline()) {
      if (!upload(*next_file())) break;
    }
    abandon_upload();
    if (const size_t left = spool_.store().files().size(); left > 0) {
      log::warning("sink {}: {} files stay in {} until the next start", ledger_.sink_name(), left,
                   settings_.directory);
    }
  }

  void discard_unfinished(const Error& /*cause*/) override { spool_.abandon_all(); }

  bool names_at_once() const override { return settings_.format != config::Format::nettrace; }

 private:
  // The file that is being sent. Its lock keeps the other sink of a reload from sending it too.
  struct Upload {
    std::string key;
    FileDescriptor locked;
    SpooledFile file;
    bool partly_sent = false;
  };

  Timestamp due() const { return std::max(sender_->uploader().due(), paused_until_); }

  bool spool_usable() {
    if (version_checked_) return true;
    const Status checked = check_version();
    version_checked_ = static_cast<bool>(checked);
    checked ? ledger_.recovered() : ledger_.problem(checked.error().message);
    return version_checked_;
  }

  Status check_version() const {
    if (Status made = make_directories(settings_.directory); !made) return made;
    const std::string path = settings_.directory + "/.eventpiped-spool-version";
    const auto found = read_file(path, 64);
    const std::string_view needed = by_pod_ ? pod_spool_version : flat_spool_version;
    if (!found && found.error().code == ENOENT) return replace_file(path, as_bytes(needed));
    if (!found) return found.error();
    if (trim(*found) == needed || trim(*found) == pod_spool_version) return {};
    if (trim(*found) == flat_spool_version) return replace_file(path, as_bytes(needed));
    return fail("{} was written by another version of eventpiped; move it away, or set spool.directory",
                settings_.directory);
  }

  // The oldest, unless the server has refused that one: a file that it will never take must not block the
  // rest.
  const StoredFile* next_file() {
    if (upload_) {
      const auto& files = spool_.store().files();
      if (const auto begun = std::ranges::find(files, upload_->key, &StoredFile::key); begun != files.end())
        return &*begun;
    }
    const StoredFile* first = nullptr;
    size_t to_skip = skipped_;
    for (const StoredFile& file : spool_.store().files()) {
      if (!file.whole()) continue;
      if (to_skip-- == 0) return &file;
      if (first == nullptr) first = &file;
    }
    skipped_ = 0;
    return first;
  }

  void abandon_upload() {
    if (std::exchange(upload_, std::nullopt)) sender_->abandon();
  }

  // Fails with ENOENT if the file has gone or has been emptied.
  Status begin_upload(const StoredFile& file) {
    if (upload_ && upload_->key == file.key()) return {};
    abandon_upload();
    auto locked = spool_.store().lock(file);
    if (!locked) return locked.error();
    struct stat info{};
    if (fstat(locked->get(), &info) != 0) return os_error("cannot read the file to upload", errno);
    if (info.st_size == 0) return Error{"it is empty", ENOENT};
    const std::string name = file.name + file.suffix;
    const FileRange content{locked->get(), 0, static_cast<uint64_t>(info.st_size)};
    upload_ = {
        file.key(), std::move(*locked), {file.folder, name, content_type_of(name), pod_of(file), content}};
    return {};
  }

  // Takes one step. False if it is not worth taking another at once.
  bool upload(const StoredFile& file) {
    const Status begun = begin_upload(file);
    if (!begun && begun.error().code != ENOENT) {
      if (begun.error().code != EWOULDBLOCK) ledger_.problem(begun.error().message);
      paused_until_ = monotonic_now() + 500 * millisecond;
      ++skipped_;
      return false;
    }
    if (begun) {
      const FileSender::Progress progress = sender_->send(upload_->file);
      if (progress == FileSender::Progress::partly_sent) upload_->partly_sent = true;
      if (progress == FileSender::Progress::refused) {
        // Accepted parts end the uploader's back-off, so a file that always fails at its end needs its own.
        if (upload_->partly_sent) paused_until_ = monotonic_now() + restarts_.next();
        abandon_upload();
        ++skipped_;
      }
      if (progress != FileSender::Progress::sent) return progress == FileSender::Progress::partly_sent;
      if (upload_->partly_sent) restarts_.reset();
      ledger_.delivered(file.events, file.bytes);
      unspool(file);
    } else {
      on_gone(file);
    }
    if (const Status removed = spool_.store().remove(file.key()); !removed)
      ledger_.problem(removed.error().message);
    upload_.reset();
    count_inherited();
    return true;
  }

  // During a reload the old and the new sink share the spool, so the other one has sent a missing file. At
  // any other time the file is lost.
  void on_gone(const StoredFile& file) {
    if (ledger_.deadline() == never && !file.inherited && file.events > 0) on_lost(file);
  }

  void on_lost(const StoredFile& file) {
    ledger_.dropped(file.events);
    unspool(file);
    ++files_lost_;
    if (!loss_lines_.allows()) return;
    log::warning(
        "sink {}: {} was deleted from the spool before it was sent ({} files lost so far); spool.size is {}",
        ledger_.sink_name(), file.name, files_lost_, format_size(settings_.size));
  }

  void set_spooled(uint64_t events) {
    spooled_ = events;
    ledger_.set_spooled(spooled_ + inherited_);
  }

  void unspool(const StoredFile& file) {
    if (file.inherited) inherited_ -= std::min(inherited_, file.events);
    set_spooled(file.inherited ? spooled_ : spooled_ - file.events);
  }

  void count_inherited() {
    inherited_ = 0;
    for (const StoredFile& file : spool_.store().files()) inherited_ += file.inherited ? file.events : 0;
    set_spooled(spooled_);
  }

  config::Spool settings_;
  bool by_pod_;
  Ledger& ledger_;
  std::unique_ptr<FileSender> sender_;
  Segments spool_;
  std::optional<Upload> upload_;
  bool version_checked_ = false;
  uint64_t spooled_ = 0;    // events that this sink wrote
  uint64_t inherited_ = 0;  // and those from before a reload or a restart
  size_t skipped_ = 0;
  Timestamp paused_until_ = 0;
  Backoff restarts_{500 * millisecond, minute};
  uint64_t files_lost_ = 0;
  log::Limiter loss_lines_{1, minute};
};

}  // namespace

FileSender::Progress FileSender::progress_of(const Uploader::Attempt& attempt, Progress if_accepted) {
  if (attempt.outcome == Uploader::Outcome::accepted) return if_accepted;
  const int status = attempt.response.status;
  return status == 0 || Uploader::is_transient(status) ? Progress::later : Progress::refused;
}

std::unique_ptr<Output> make_spool_output(config::Spool spool, std::string_view destination,
                                          std::unique_ptr<FileSender> sender, const OutputContext& context) {
  if (spool.directory.empty())
    spool.directory = context.state_directory + "/spool/" + path_component(context.ledger.sink_name());
  const bool by_pod = find_pod_field(destination) != std::string_view::npos;
  return std::make_unique<SpoolOutput>(spool, by_pod, std::move(sender), context);
}

}  // namespace ep::sinks
