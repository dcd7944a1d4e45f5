#include "daemon/service/reloader.hpp"

#include <algorithm>

#include "base/log.hpp"

namespace ep::daemon {
namespace {

bool looks_in_fewer_places(const config::Discovery& now, const config::Discovery& before) {
  const auto is_dropped = [&](const std::string& folder) {
    return std::ranges::count(now.directories, folder) == 0;
  };
  return (before.host && !now.host) || std::ranges::any_of(before.directories, is_dropped);
}

}  // namespace

Reloader::Reloader(Options options, Handlers handlers)
    : options_(std::move(options)), handlers_(std::move(handlers)) {
  status_.path = options_.policy_path.empty() ? config::builtin_default().path : options_.policy_path;
}

config::Loaded Reloader::load() const {
  const std::string& path = options_.policy_path;
  config::Loaded loaded = path.empty() ? config::parse({config::builtin_default()}) : config::load(path);
  if (loaded.config) handlers_.look_up_names(*loaded.config);
  return loaded;
}

bool Reloader::read_first() {
  // The watch begins before the first read, so that no edit falls between the two.
  if (!options_.policy_path.empty()) {
    watch_.emplace(options_.policy_path, [this](bool was_touched) {
      // A valid file that could not be applied, as when its port was taken, is tried again when it is
      // touched.
      if (was_touched && status_.errors != latest_read_.errors) latest_read_ = {};
      io::spawn(reload(false));
    });
  }
  first_ = load();
  latest_read_ = {first_.files, first_.errors};
  note_problems(first_);
  return first_.config.has_value();
}

Status Reloader::apply_first(StateDirectory* state) {
  state_ = state;
  const config::Loaded loaded = std::exchange(first_, {});
  config::Config config = loaded.config ? *loaded.config : fallback_config();
  Status applied = apply(config, false);
  if (applied && loaded.config && state_ != nullptr) state_->save_last_good(loaded.files);
  if (!applied) log::error("{}", applied.error().message);
  if (!applied && options_.keep_going) {
    status_.errors.push_back({status_.path, 0, "", applied.error().message});
    config.http_listen.reset();  // the rest may work without it
    std::ignore = apply(config, false);
    applied = {};
  }
  return applied;
}

config::Config Reloader::fallback_config() const {
  std::vector<config::PolicyFile> files =
      state_ != nullptr ? state_->read_last_good() : std::vector<config::PolicyFile>();
  const config::Loaded last_good = files.empty() ? config::Loaded() : config::parse(std::move(files));
  log::warning("going on with {}", last_good.config ? "the last good policies" : "no policies");
  config::Config config = last_good.config.value_or(config::Config());
  // Apps that were started for the new file wait on its listener.
  if (auto listen = config::peek_listener(options_.policy_path)) config.discovery.listen = std::move(listen);
  handlers_.look_up_names(config);
  return config;
}

Status Reloader::apply(const config::Config& config, bool is_reload) {
  Status applied = handlers_.apply(config, is_reload);
  if (applied) {
    in_force_ = config;
    status_.loaded = utc_now();
  }
  return applied;
}

void Reloader::note_problems(const config::Loaded& loaded) {
  for (const config::Problem& error : loaded.errors) log::error("{}", error.text());
  for (const config::Problem& warning : loaded.warnings) log::warning("{}", warning.text());
  status_.errors = loaded.errors;
  status_.warnings = loaded.warnings;
}

io::Task<> Reloader::reload(bool even_if_unchanged) {
  while (busy_ && !stopped_) co_await idle_.wait();
  if (stopped_) co_return;
  busy_ = true;
  io::Task<Status> reloading = io::caught(read_and_apply(even_if_unchanged));
  const Status reloaded = co_await std::move(reloading);
  if (!reloaded) {
    ++status_.failed_reloads;
    note_problems({.errors = {{status_.path, 0, "", reloaded.error().message}}});
  }
  busy_ = false;
  idle_.notify();
}

io::Task<Status> Reloader::read_and_apply(bool even_if_unchanged) {
  config::Loaded loaded;
  const std::function<void()> read = [&] { loaded = load(); };
  co_await io::run_on(reader_, read);
  if (stopped_) co_return Status();
  Read latest{loaded.files, loaded.errors};
  if (!even_if_unchanged && (latest == latest_read_ || watch_->is_changing())) co_return Status();
  latest_read_ = std::move(latest);

  handlers_.reloading();
  if (loaded.config) {
    warn_of_delayed_changes(loaded);
    const Status applied = apply(*loaded.config, true);
    if (!applied) loaded.errors.push_back({status_.path, 0, "", applied.error().message});
  }
  note_problems(loaded);
  if (status_.errors.empty()) {
    ++status_.reloads;
    if (state_ != nullptr && !options_.policy_path.empty()) state_->save_last_good(loaded.files);
    log::info("reloaded: {}", summary());
  } else {
    ++status_.failed_reloads;
    log::error("the policy file was refused; the running policies stay in force");
  }
  handlers_.reloaded();
  co_return Status();
}

void Reloader::warn_of_delayed_changes(config::Loaded& loaded) const {
  if (!options_.state_directory_is_fixed && loaded.config->state_directory != in_force_.state_directory) {
    loaded.warnings.push_back(
        {status_.path, 0, "state_directory",
         "a change takes effect only at the next start; until then it is " + options_.state_directory});
  }
  if (looks_in_fewer_places(loaded.config->discovery, in_force_.discovery)) {
    loaded.warnings.push_back(
        {status_.path, 0, "discovery",
         "processes already found stay traced; to leave one, narrow `match` or restart"});
  }
}

void Reloader::stop() {
  stopped_ = true;
  watch_.reset();
  idle_.notify();
}

std::string Reloader::summary() const {
  const auto count = [](size_t number, std::string_view one, std::string_view several) {
    return fmt::format("{} {}", number, number == 1 ? one : several);
  };
  return fmt::format("{}, {} and {} from {}{}", count(in_force_.policies.size(), "policy", "policies"),
                     count(in_force_.sinks.size(), "sink", "sinks"),
                     count(in_force_.triggers.size(), "trigger", "triggers"), status_.path,
                     status_.errors.empty() ? "" : ", whose latest version has errors");
}

}  // namespace ep::daemon
