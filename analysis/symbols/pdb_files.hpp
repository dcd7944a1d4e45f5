// Finds each assembly's PDB: beside it, in it, or in the folders that the user has named.
#pragma once

#include <map>

#include "analysis/symbols/portable_pdb.hpp"
#include "nettrace/method.hpp"

namespace ep::analysis {

class PdbFiles {
 public:
  // Lists the PDBs and assemblies at any depth. Its errors have the code EINVAL.
  Status add_folders(const std::vector<std::string>& folders);

  // Null unless one has the id that the runtime gave for the module. Valid until trim().
  const PortablePdb* of(const nettrace::Module& module);
  // Call it between processes, so that what is kept does not grow with their number.
  void trim();

 private:
  Status add_folder(const std::string& folder);
  std::vector<std::string> candidates(const nettrace::Module& module) const;

  std::multimap<std::string, std::string> listed_;  // paths, by the file's name in lower case
  // By the assembly's path and the PDB's id. Nothing where the search has failed.
  std::map<std::pair<std::string, std::string>, std::optional<PortablePdb>> loaded_;
  size_t loaded_bytes_ = 0;
};

}  // namespace ep::analysis
