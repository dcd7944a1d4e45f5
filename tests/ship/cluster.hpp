#pragma once

#include <memory>

#include "tests/support/subprocess.hpp"

namespace ep::test {

// Skips unless scripts/prepare-tests has fetched the programs.
[[nodiscard]] bool require_kubernetes();

// A real kube-apiserver and its etcd, on loopback. It validates and admits objects, and has no node to run
// them.
class Cluster {
 public:
  Cluster();

  // The namespace is named after the Pod Security level that it enforces.
  void add_namespace(const std::string& level) const;
  Outcome kubectl(Arguments arguments) const;
  Outcome helm(Arguments arguments) const;

 private:
  Outcome run_client(const std::string& name, Arguments arguments) const;

  TempDir folder_;
  std::unique_ptr<Subprocess> etcd_, server_;
};

}  // namespace ep::test
