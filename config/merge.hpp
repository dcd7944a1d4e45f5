// A session names each provider once, so requests for one provider have to be joined.
#pragma once

#include "config/config.hpp"

namespace ep::config {

// Widens `into` so that it also brings all that `other` asks for. Specs and meters are united and the shorter
// interval wins; of any other argument, `into` keeps its own value.
void merge_provider(Provider& into, const Provider& other);
// One provider for each name, in the order of the names.
std::vector<Provider> merge_by_name(const std::vector<Provider>& providers);

// The lines of a DiagnosticSource provider's FilterAndPayloadSpecs.
std::vector<std::string> specs_of(const Provider& provider);
// The entries of a Metrics provider's list.
std::vector<std::string> meters_of(const Provider& provider);

}  // namespace ep::config
