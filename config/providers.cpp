#include "config/providers.hpp"

#include <algorithm>

#include "base/text.hpp"
#include "config/limits.hpp"
#include "config/names.hpp"
#include "config/scalars.hpp"

namespace ep::config {
namespace {

constexpr auto well_known_providers = std::to_array<std::string_view>({
    provider_name::runtime,
    provider_name::runtime_private,
    provider_name::sample_profiler,
    provider_name::event_pipe,
    provider_name::tasks,
    provider_name::diagnostic_source,
    provider_name::metrics,
    provider_name::runtime_counters,
    provider_name::hosting,
    provider_name::http_client,
    "Microsoft-Windows-DotNETRuntimeRundown",
    "Microsoft-Windows-DotNETRuntimeStress",
    "Microsoft-AspNetCore-Server-Kestrel",
    "Microsoft-Extensions-DependencyInjection",
    provider_name::logging,
    "Microsoft.AspNetCore.Http.Connections",
    "Microsoft.Data.SqlClient.EventSource",
    "Microsoft.EntityFrameworkCore",
    "System.Buffers.ArrayPoolEventSource",
    "System.Net.NameResolution",
    "System.Net.Security",
    "System.Net.Sockets",
});

struct KeywordName {
  std::string_view name;
  uint64_t bit;
};

// The names of dotnet-trace's --clrevents, its misspelling included.
constexpr auto keyword_names = std::to_array<KeywordName>({
    {"gc", keyword::gc},
    {"gchandle", 0x2},
    {"assemblyloader", keyword::binder},
    {"binder", keyword::binder},
    {"fusion", keyword::binder},
    {"loader", keyword::loader},
    {"jit", keyword::jit},
    {"ngen", 0x20},
    {"startenumeration", 0x40},
    {"endenumeration", 0x80},
    {"security", 0x400},
    {"appdomainresourcemanagement", 0x800},
    {"jittracing", 0x1000},
    {"interop", 0x2000},
    {"contention", keyword::contention},
    {"exception", keyword::exception},
    {"threading", keyword::threading},
    {"jittedmethodiltonativemap", 0x20000},
    {"overrideandsuppressngenevents", 0x40000},
    {"type", 0x80000},
    {"gcheapdump", 0x100000},
    {"gcsampledobjectallocationhigh", 0x200000},
    {"gcheapsurvivalandmovement", 0x400000},
    {"gcheapcollect", keyword::force_collection},
    {"managedheapcollect", keyword::force_collection},
    {"managedheadcollect", keyword::force_collection},
    {"gcheapandtypenames", 0x1000000},
    {"gcsampledobjectallocationlow", 0x2000000},
    {"perftrack", 0x20000000},
    {"stack", 0x40000000},
    {"threadtransfer", 0x80000000},
    {"debugger", 0x100000000},
    {"monitoring", 0x200000000},
    {"codesymbols", 0x400000000},
    {"eventsource", 0x800000000},
    {"compilation", keyword::tiering},
    {"compilationdiagnostic", keyword::ready_to_run},
    {"methoddiagnostic", 0x4000000000},
    {"typediagnostic", 0x8000000000},
    {"jitinstrumentationdata", 0x10000000000},
    {"profiler", 0x20000000000},
    {"waithandle", keyword::wait_handle},
    {"allocationsampling", keyword::allocation_sampling},
});

bool looks_like_guid(std::string_view name) {
  return name.size() == 36 && std::ranges::count(name, '-') == 4 &&
         name.find_first_not_of("0123456789abcdefABCDEF-") == std::string_view::npos;
}

std::string expand_escapes(std::string_view text) {
  std::string expanded;
  for (size_t i = 0; i < text.size(); ++i) {
    if (text[i] != '\\' || i + 1 == text.size()) {
      expanded += text[i];
      continue;
    }
    const char escaped = text[++i];
    const size_t control = std::string_view("nrt").find(escaped);
    expanded += control == std::string_view::npos ? escaped : "\n\r\t"[control];
  }
  return expanded;
}

Result<StringMap> parse_argument_list(std::string_view text) {
  StringMap arguments;
  std::string key;
  std::string value;
  bool in_value = false;
  bool quoted = false;
  for (const char character : expand_escapes(text) + ";") {
    if (character == '"') {
      quoted = !quoted;
    } else if (character == '=' && !quoted && !in_value) {
      in_value = true;
    } else if (character != ';' || quoted) {
      (in_value ? value : key) += character;
    } else if (in_value) {
      if (!arguments.emplace(key, value).second) return fail("the argument '{}' is given twice", key);
      key.clear();
      value.clear();
      in_value = false;
    } else if (!key.empty()) {
      return fail("arguments are written key=value;key=value, with double quotes round a value that holds ;");
    }
  }
  if (quoted) return fail("a quote in the arguments is never closed; a comma ends a provider even in quotes");
  return arguments;
}

// Removes the text up to the next colon, and the colon.
std::string_view take_provider_field(std::string_view& text) {
  const std::string_view field = text.substr(0, text.find(':'));
  text.remove_prefix(std::min(field.size() + 1, text.size()));
  return trim(field);
}

Result<Provider> parse_one_provider(std::string_view text) {
  const Result<std::string> name = parse_provider_name(take_provider_field(text));
  if (!name) return name.error();
  Provider provider{.name = *name, .keywords = 0};

  if (const std::string written = lowercase(take_provider_field(text)); !written.empty()) {
    const std::optional<uint64_t> keywords =
        parse_digits(written.substr(written.starts_with("0x") ? 2 : 0), 16);
    if (!keywords) return fail("the keywords '{}' of {} are not a 64-bit hexadecimal number", written, *name);
    if (const Status allowed = check_keyword_mask(*name, *keywords); !allowed) return allowed.error();
    provider.keywords = *keywords;
  }
  if (const std::string_view written = take_provider_field(text); !written.empty()) {
    const Result<Level> level =
        parse_digits(written, 10).value_or(0) > 5 ? Level::verbose : parse_level(written);
    if (!level) return level.error();
    provider.level = *level;
  }
  const Result<StringMap> arguments = parse_argument_list(text);
  if (!arguments) return arguments.error();
  provider.arguments = *arguments;
  if (const Status usable = check_provider(provider); !usable) return usable.error();
  return provider;
}

}  // namespace

bool is_runtime_provider(std::string_view name) {
  return name.starts_with(provider_name::runtime);
}

bool is_event_source(std::string_view name) {
  return !is_runtime_provider(name) && name != provider_name::sample_profiler &&
         name != provider_name::event_pipe;
}

Result<std::string> parse_provider_name(std::string_view text) {
  const std::string name(trim(text));
  if (name.empty()) return fail("a provider needs a name");
  if (name.size() > max_key_bytes || printable(name) != name) {
    return fail("a provider's name must be printable text of at most {} bytes", max_key_bytes);
  }
  if (looks_like_guid(name)) return fail("EventPipe knows providers by name, not by GUID");
  for (const std::string_view known : well_known_providers) {
    if (lowercase(known) == lowercase(name)) return std::string(known);
  }
  return name;
}

Result<Level> parse_level(std::string_view text) {
  if (const std::optional<uint64_t> number = parse_integer(text); number && *number <= 5) {
    return static_cast<Level>(*number);
  }
  const Result<size_t> index = find_word("level", text, level_words);
  if (!index) return index.error();
  return static_cast<Level>(*index);
}

Result<uint64_t> parse_keyword_names(std::string_view text) {
  std::array<std::string_view, keyword_names.size()> words;
  std::ranges::transform(keyword_names, words.begin(), &KeywordName::name);
  uint64_t keywords = 0;
  for (const std::string_view name : split(text, '+')) {
    const Result<size_t> index = find_word("keyword", name, words);
    if (!index) return index.error();
    keywords |= keyword_names.at(*index).bit;
  }
  return keywords;
}

Status check_keyword_mask(std::string_view provider, uint64_t keywords) {
  if (provider != provider_name::runtime || (keywords & keyword::force_collection) == 0) return {};
  return fail(
      "the keywords hold {:#x}, which forces full garbage collections; write {:#x}, or ask for it by "
      "its name, gcheapcollect",
      keyword::force_collection, keywords & ~keyword::force_collection);
}

Status check_provider(const Provider& provider) {
  if (is_runtime_provider(provider.name) && provider.keywords == 0) {
    return fail("{} needs keywords; or use a preset", provider.name);
  }
  if (provider.name == provider_name::event_pipe) return fail("{} has no events to collect", provider.name);
  if (provider.name == "*" &&
      (provider.keywords != keyword::all || effective_level(provider.level) != Level::verbose)) {
    return fail("the provider * enables nothing unless it has all keywords and the level verbose");
  }
  for (const auto& [key, value] : provider.arguments) {
    if (key.empty() || key.find_first_of("=;\"") != std::string::npos) {
      return fail("an argument's name cannot be empty, nor hold = ; or a double quote");
    }
    if (value.find('"') != std::string::npos) {
      return fail("the argument '{}' holds a double quote, which the runtime cannot receive", key);
    }
    const bool is_interval =
        key == argument_name::counter_interval ||
        (key == argument_name::meter_interval && provider.name == provider_name::metrics);
    if (is_interval && parse_real(value).value_or(0) <= 0) {
      return fail("the argument '{}' must be a number of seconds above 0, with no unit", key);
    }
  }
  if (provider.name == provider_name::metrics && !provider.arguments.contains(argument_name::meters)) {
    return fail("{} needs the argument Metrics, which names the meters", provider.name);
  }
  return {};
}

Result<std::vector<Provider>> parse_provider_list(std::string_view text) {
  std::vector<Provider> providers;
  for (const std::string_view part : split(text, ',')) {
    if (trim(part).empty()) continue;
    const Result<Provider> provider = parse_one_provider(trim(part));
    if (!provider) return provider.error();
    providers.push_back(*provider);
  }
  if (providers.empty()) return fail("a provider needs a name");
  return providers;
}

Level effective_level(Level level) {
  return level == Level::log_always ? Level::verbose : level;
}

std::optional<double> numeric_argument(const Provider& provider, const std::string& name) {
  const auto found = provider.arguments.find(name);
  return found == provider.arguments.end() ? std::nullopt : parse_real(found->second);
}

}  // namespace ep::config
