// Tells the app's methods from the framework's, by their names.
#pragma once

#include <initializer_list>
#include <string_view>

namespace ep::analysis {

bool starts_with_any(std::string_view name, std::initializer_list<std::string_view> starts);

bool is_base_library(std::string_view name);

bool is_part_of_dotnet(std::string_view name);

// Whether a managed method belongs to .NET or to a well-known library, and so not to the app.
bool is_framework(std::string_view name);

// Whether this frame only implements a wait, a throw or the raising of an event. Such a frame does not show
// which code caused it.
bool is_mechanism(std::string_view name);

// Whether this frame only starts, schedules or resumes other methods.
bool is_async_plumbing(std::string_view name);

}  // namespace ep::analysis
