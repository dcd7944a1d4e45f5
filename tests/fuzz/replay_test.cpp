// inputs/TARGET/ holds a few seeds, and each input with which a fuzzer once found a fault.
#include "base/file.hpp"
#include "daemon/control/control.hpp"
#include "nettrace/decoder.hpp"
#include "tests/catch.hpp"
#include "tests/fuzz/targets.hpp"

namespace ep::fuzz {
namespace {

void replay(const std::string& name, void (*target)(Bytes)) {
  const std::string folder = "tests/fuzz/inputs/" + name + "/";
  const auto files = list_directory(folder);
  REQUIRE(files);
  REQUIRE(!files->empty());
  for (const std::string& file : *files) {
    CAPTURE(file);
    const auto input = read_file(folder + file, size_t{1} << 20);
    REQUIRE(input);
    CHECK_NOTHROW(target(as_bytes(*input)));
  }
}

nettrace::StreamReader reader_of(const std::string& file) {
  const auto input = read_file("tests/fuzz/inputs/trace/" + file, size_t{1} << 20);
  REQUIRE(input);
  nettrace::StreamReader reader;
  reader.feed(as_bytes(*input));
  REQUIRE(reader.next() == nettrace::StreamReader::Step::header);
  return reader;
}

}  // namespace

TEST_CASE("a few bytes cannot claim a table of millions of stacks") {
  nettrace::StreamReader reader = reader_of("skipped-stack-ids.nettrace");
  REQUIRE(reader.next() == nettrace::StreamReader::Step::block);
  CHECK(reader.take_block()->events == 1);
  REQUIRE(reader.next() == nettrace::StreamReader::Step::failed);
  CHECK(reader.error().value_or(Error{}).message.ends_with("skips more than 64 ids"));
}

TEST_CASE("the table of types that a waiting block keeps alive counts as held memory") {
  nettrace::StreamReader reader = reader_of("large-type-tables.nettrace");
  REQUIRE(reader.next() == nettrace::StreamReader::Step::block);
  nettrace::Merger merger;
  merger.push(reader.take_block());
  CHECK(merger.held_bytes() > 16384 * sizeof(nettrace::TypePtr));
}

TEST_CASE("an exit status that no integer can hold is refused") {
  CHECK(!daemon::parse_control_reply(R"({"exit":1e22,"output":"","errors":[]})"));
}

TEST_CASE("stored IPC replies are read or refused") {
  replay("ipc", ipc_target);
}

TEST_CASE("stored traces are repaired, rewritten and reported on") {
  replay("trace", trace_target);
}

TEST_CASE("stored heap snapshots are summarized or refused") {
  replay("heap", heap_target);
}

TEST_CASE("a heap snapshot that is cut anywhere is not whole, and one with any byte changed can be read") {
  const auto input = read_file("tests/fuzz/inputs/heap/one-walk", size_t{1} << 20);
  REQUIRE(input);
  CHECK(is_whole_heap(as_bytes(*input)));
  constexpr size_t last_event_bytes = 12;
  for (size_t at = 0; at <= input->size() - last_event_bytes; ++at) {
    CAPTURE(at);
    CHECK(!is_whole_heap(as_bytes(*input).first(at)));
    std::string changed = *input;
    changed[at] = static_cast<char>(~changed[at]);
    CHECK_NOTHROW(heap_target(as_bytes(changed)));
  }
}

TEST_CASE("stored PDBs are read or refused") {
  replay("pdb", pdb_target);
}

TEST_CASE("a PDB that is cut anywhere, or has any byte changed, is read or refused") {
  const auto input =
      read_file(std::string("tests/fuzz/inputs/pdb/") + GENERATE("portable", "embedded"), size_t{1} << 20);
  REQUIRE(input);
  CHECK(lines_in_pdb(as_bytes(*input)) > 0);
  for (size_t at = 0; at < input->size(); ++at) {
    CAPTURE(at);
    std::string changed = *input;
    changed[at] = static_cast<char>(~changed[at]);
    CHECK_NOTHROW(pdb_target(as_bytes(changed)));
    CHECK_NOTHROW(pdb_target(as_bytes(*input).first(at)));
  }
}

TEST_CASE("stored policy files are planned or refused") {
  replay("policy", policy_target);
}

TEST_CASE("stored control messages read back or are refused") {
  replay("control", control_target);
}

}  // namespace ep::fuzz
