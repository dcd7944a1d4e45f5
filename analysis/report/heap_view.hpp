// The heap's part of the text, the JSON and the page's data.
#pragma once

#include <nlohmann/json_fwd.hpp>

#include "analysis/aggregates/model.hpp"

namespace ep::report {

// The lines may hold control characters from the trace.
std::vector<std::string> heap_lines(const heap::Summary& summary, size_t max_types);
nlohmann::ordered_json heap_json(const heap::Summary& summary, size_t max_types);
// The heaviest paths, as a list in which a parent comes before its children.
nlohmann::ordered_json heap_tree_json(const heap::Summary& summary, size_t max_paths);

}  // namespace ep::report
