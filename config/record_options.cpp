#include "config/record_options.hpp"

#include <algorithm>

#include "base/text.hpp"
#include "config/checks.hpp"
#include "config/merge.hpp"
#include "config/providers.hpp"
#include "config/scalars.hpp"

namespace ep::config {
namespace {

enum class Profile : uint8_t { common, sampled_thread_time, gc_verbose, gc_collect, database, cpu_sampling };
constexpr auto profile_words = std::to_array<std::string_view>(
    {"dotnet-common", "dotnet-sampled-thread-time", "gc-verbose", "gc-collect", "database", "cpu-sampling"});

constexpr const char* database_specs =
    "SqlClientDiagnosticListener/System.Data.SqlClient.WriteCommandBefore@Activity1Start:-"
    "Command.CommandText;Command.CommandType;Command.Connection.ConnectionString;ConnectionId;Operation\n"
    "SqlClientDiagnosticListener/System.Data.SqlClient.WriteCommandAfter@Activity1Stop:\n"
    "Microsoft.EntityFrameworkCore/"
    "Microsoft.EntityFrameworkCore.Database.Command.CommandExecuting@Activity2Start:-"
    "Command.CommandText;Command.CommandType;Command.Connection.ConnectionString;ConnectionId;IsAsync\n"
    "Microsoft.EntityFrameworkCore/"
    "Microsoft.EntityFrameworkCore.Database.Command.CommandExecuted@Activity2Stop:";

std::vector<Provider> profile_providers(Profile profile) {
  const Provider sampler{provider_name::sample_profiler, 0};
  switch (profile) {
    case Profile::common:
      return {{provider_name::runtime, 0x100003801D}};
    case Profile::sampled_thread_time:
      return {sampler};
    case Profile::gc_verbose:
      return {{provider_name::runtime, 0x8003, Level::verbose}};
    case Profile::gc_collect:
      return {{provider_name::runtime, keyword::gc}, {provider_name::runtime_private, keyword::gc}};
    case Profile::database:
      return {
          {provider_name::tasks, 0x80},
          {provider_name::diagnostic_source, 0x3, Level::verbose, {{argument_name::specs, database_specs}}}};
    case Profile::cpu_sampling:  // the default of older releases
      return {sampler, {provider_name::runtime, 0x14C14FCCBD}};
  }
  return {};
}

Error in_option(std::string_view option, const Error& error) {
  return fail("{}: {}", option, error.message);
}

Provider* find_named(std::vector<Provider>& providers, const std::string& name) {
  const auto found = std::ranges::find_if(
      providers, [&](const Provider& provider) { return lowercase(provider.name) == lowercase(name); });
  return found == providers.end() ? nullptr : &*found;
}

// If two options name the same provider, the first is kept and the second is ignored, not merged.
void add_unless_named(Policy& policy, const Provider& provider) {
  if (find_named(policy.providers, provider.name) == nullptr) policy.providers.push_back(provider);
}

template <typename Enum>
Result<std::vector<Enum>> parse_word_lists(const std::vector<std::string>& lists, std::string_view what,
                                           Words words) {
  std::vector<Enum> found;
  for (const std::string& list : lists) {
    for (const std::string_view word : split(list, ',')) {
      const Result<size_t> index = find_word(what, word, words);
      if (!index) return index.error();
      const auto value = static_cast<Enum>(*index);
      if (std::ranges::find(found, value) == found.end()) found.push_back(value);
    }
  }
  return found;
}

Status add_listed_providers(Policy& policy, const std::vector<std::string>& lists) {
  for (const std::string& list : lists) {
    const Result<std::vector<Provider>> providers = parse_provider_list(list);
    if (!providers) return providers.error();
    for (const Provider& provider : *providers) {
      Provider* earlier = find_named(policy.providers, provider.name);
      if (earlier == nullptr) {
        policy.providers.push_back(provider);
      } else if (!earlier->arguments.empty() && !provider.arguments.empty()) {
        return fail("{} is given arguments twice", provider.name);
      } else {
        merge_provider(*earlier, provider);
      }
    }
  }
  return {};
}

Status add_clr_events(Policy& policy, const RecordOptions& options) {
  if (options.clrevents.empty()) {
    return options.clreventlevel.empty() ? Status() : fail("--clreventlevel needs --clrevents");
  }
  const Result<uint64_t> keywords = parse_keyword_names(options.clrevents);
  if (!keywords) return in_option("--clrevents", keywords.error());
  const Result<Level> level =
      options.clreventlevel.empty() ? Level::informational : parse_level(options.clreventlevel);
  if (!level) return in_option("--clreventlevel", level.error());
  add_unless_named(policy, {provider_name::runtime, *keywords, *level});
  return {};
}

Result<uint64_t> parse_buffer_size(const std::string& text) {
  const Result<uint64_t> bytes = parse_size(parse_digits(text, 10) ? text + "MiB" : text);
  if (!bytes) return bytes.error();
  if (*bytes == 0 || *bytes > max_buffer) return fail("must be from 1MiB to {}", format_size(max_buffer));
  return (*bytes + mebibyte - 1) / mebibyte * mebibyte;
}

Result<Nanos> parse_record_duration(const std::string& text) {
  const Error bad = fail("'{}' is not a time above zero such as 30s, hh:mm:ss or dd:hh:mm:ss", text);
  std::string with_units = text;
  const std::vector<std::string_view> fields = split(text, ':');
  if (fields.size() == 3 || fields.size() == 4) {
    with_units.clear();
    for (size_t i = 0; i < fields.size(); ++i) {
      if (!parse_real(fields[i])) return bad;
      with_units += fmt::format("{}{}", fields[i], "dhms"[4 - fields.size() + i]);
    }
  }
  const Result<Nanos> length = parse_duration(with_units);
  if (!length || *length == 0 || *length > max_time) return bad;
  return *length;
}

}  // namespace

Result<Policy> record_policy(const RecordOptions& options) {
  Policy policy{.name = "record", .stacks = options.stacks.value_or(true), .buffer = 256 * mebibyte};
  if (options.cpu) policy.cpu = Cpu{};
  const auto presets = parse_word_lists<Preset>(options.presets, "preset", preset_words);
  if (!presets) return in_option("--preset", presets.error());
  policy.presets = *presets;

  if (const Status added = add_listed_providers(policy, options.providers); !added) {
    return in_option("--providers", added.error());
  }
  auto profiles = parse_word_lists<Profile>(options.profiles, "profile", profile_words);
  if (!profiles) return in_option("--profile", profiles.error());
  if (profiles->empty() && policy.providers.empty() && presets->empty() && options.clrevents.empty() &&
      !options.cpu) {
    *profiles = {Profile::common, Profile::sampled_thread_time};
  }
  for (const Profile profile : *profiles) {
    for (const Provider& provider : profile_providers(profile)) add_unless_named(policy, provider);
  }
  if (const Status added = add_clr_events(policy, options); !added) return added.error();

  if (options.rundown.value_or(true)) {
    // gc-collect wants only the collector's settings from the rundown.
    const bool gc_only = !options.rundown && *profiles == std::vector{Profile::gc_collect};
    policy.rundown = {true, gc_only ? keyword::gc : default_rundown_keywords};
  }
  if (!options.buffersize.empty()) {
    const Result<uint64_t> buffer = parse_buffer_size(options.buffersize);
    if (!buffer) return in_option("--buffersize", buffer.error());
    policy.buffer = *buffer;
  }
  if (!options.duration.empty()) {
    const Result<Nanos> duration = parse_record_duration(options.duration);
    if (!duration) return in_option("--duration", duration.error());
    policy.duration = *duration;
  }
  if (const Status fits = check_request_sizes(policy); !fits) return in_option("--providers", fits.error());
  return policy;
}

}  // namespace ep::config
