// The files of page/, which embed_page.cmake turns into these strings.
#pragma once

#include <string_view>

namespace ep::report {

extern const std::string_view page_html;
extern const std::string_view page_style;
extern const std::string_view page_script;

}  // namespace ep::report
