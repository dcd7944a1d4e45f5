#include <algorithm>

#include "base/log.hpp"
#include "base/text.hpp"
#include "sinks/network/uploader.hpp"
#include "sinks/outputs.hpp"
#include "sinks/segments.hpp"

namespace ep::sinks {
namespace {

// Raise it when a spool's layout changes, so that an older daemon leaves a newer spool alone.
constexpr std::string_view spool_version = "1";

std::string content_type_of(std::string_view name) {
  if (name.ends_with(".zst")) return "application/zstd";
  if (name.ends_with(".gz")) return "application/gzip";
  return name.ends_with(".jsonl") ? "application/x-ndjson" : "application/octet-stream";
}

// A spool is a file sink's directory, whose finished files are deleted once the server has accepted them.
class HttpOutput : public Output {
 public:
  HttpOutput(const config::HttpSink& settings, std::string owner, Ledger& ledger)
      : settings_(settings),
        ledger_(ledger),
        // Every status is retried, as someone may fix the cause of a 403 or a 404 while the files wait.
        uploader_(settings.url, ledger, [](int /*status*/) { return true; }),
        spool_(
            {.store = {settings.spool.directory,
                       std::move(owner),
                       {settings.spool.size, 0},
                       settings.spool.compression,
                       [this](const StoredFile& file) { on_lost(file); },
                       /*keeps_counts=*/true},
             .format = settings.spool.format,
             .rotate = settings.spool.rotate,
             .on_written = [this](uint64_t events, uint64_t /*bytes*/) { set_spooled(spooled_ + events); }},
            ledger) {}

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
    if (ledger_.deadline() != never || next_file() == nullptr) return spool_due;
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
    while (next_file() != nullptr && uploader_.may_try_early() &&
           monotonic_now() < ledger_.network_deadline()) {
      if (!upload(*next_file())) break;
    }
    if (const size_t left = spool_.store().files().size(); left > 0) {
      log::warning("sink {}: {} files stay in {} until the next start", ledger_.sink_name(), left,
                   settings_.spool.directory);
    }
  }

  void discard_unfinished(const Error& /*cause*/) override { spool_.abandon_all(); }

  bool names_at_once() const override { return settings_.spool.format != config::Format::nettrace; }

 private:
  Timestamp due() const { return std::max(uploader_.due(), paused_until_); }

  bool spool_usable() {
    if (version_checked_) return true;
    const Status checked = check_version();
    version_checked_ = static_cast<bool>(checked);
    checked ? ledger_.recovered() : ledger_.problem(checked.error().message);
    return version_checked_;
  }

  Status check_version() const {
    if (Status made = make_directories(settings_.spool.directory); !made) return made;
    const std::string path = settings_.spool.directory + "/.eventpiped-spool-version";
    const auto found = read_file(path, 64);
    if (!found && found.error().code == ENOENT) return replace_file(path, as_bytes(spool_version));
    if (!found) return found.error();
    if (trim(*found) == spool_version) return {};
    return fail("{} was written by another version of eventpiped; move it away, or set spool.directory",
                settings_.spool.directory);
  }

  // The oldest, unless the server has refused that one: a file that it will never take must not block the
  // rest.
  const StoredFile* next_file() {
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

  std::string target_of(const StoredFile& file) const {
    constexpr std::string_view placeholder = "{file}";
    // One part of a path, so that the server needs no folders.
    const std::string name = percent_encode(file.folder + "-" + file.name + file.suffix);
    std::string target = settings_.url.target;
    for (size_t at = target.find(placeholder); at != std::string::npos; at = target.find(placeholder)) {
      target.replace(at, placeholder.size(), name);
    }
    return target;
  }

  // False if it is not worth trying another at once.
  bool upload(const StoredFile& file) {
    const auto descriptor = spool_.store().lock(file);
    if (!descriptor && descriptor.error().code != ENOENT) {
      if (descriptor.error().code != EWOULDBLOCK) ledger_.problem(descriptor.error().message);
      paused_until_ = monotonic_now() + 500 * millisecond;
      ++skipped_;
      return false;
    }
    if (descriptor) {
      const Uploader::Attempt attempt =
          uploader_.send({.method = settings_.method,
                          .target = target_of(file),
                          .content_type = content_type_of(file.name + file.suffix),
                          .body_file = &*descriptor});
      if (attempt.outcome != Uploader::Outcome::accepted) {
        const int status = attempt.response.status;
        if (status != 0 && !Uploader::is_transient(status)) ++skipped_;
        return false;
      }
      ledger_.delivered(file.events, file.bytes);
      unspool(file);
    } else {
      on_gone(file);
    }
    if (const Status removed = spool_.store().remove(file.key()); !removed)
      ledger_.problem(removed.error().message);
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
        ledger_.sink_name(), file.name, files_lost_, format_size(settings_.spool.size));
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

  config::HttpSink settings_;
  Ledger& ledger_;
  Uploader uploader_;
  Segments spool_;
  bool version_checked_ = false;
  uint64_t spooled_ = 0;    // events that this sink wrote
  uint64_t inherited_ = 0;  // and those from before a reload or a restart
  size_t skipped_ = 0;
  Timestamp paused_until_ = 0;
  uint64_t files_lost_ = 0;
  log::Limiter loss_lines_{1, minute};
};

}  // namespace

template <>
std::unique_ptr<Output> make_output(const config::HttpSink& settings, const OutputContext& context) {
  config::HttpSink with_spool = settings;
  if (with_spool.spool.directory.empty())
    with_spool.spool.directory =
        context.state_directory + "/spool/" + path_component(context.ledger.sink_name());
  return std::make_unique<HttpOutput>(with_spool, context.owner, context.ledger);
}

}  // namespace ep::sinks
