add_custom_target(fuzzers)

# A target that needs only a file or two of a library names them as SOURCES, which saves minutes of compiling.
function(eventpiped_fuzzer name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" SOURCES)
  list(TRANSFORM arg_SOURCES PREPEND ${PROJECT_SOURCE_DIR}/)
  add_executable(fuzz_${name} entry.cpp ../${name}_target.cpp ${arg_SOURCES})
  target_compile_definitions(fuzz_${name} PRIVATE FUZZ_TARGET=${name}_target)
  target_link_libraries(fuzz_${name} PRIVATE ${arg_UNPARSED_ARGUMENTS})
  target_link_options(fuzz_${name} PRIVATE -fsanitize=fuzzer)
  set_target_properties(fuzz_${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
  add_dependencies(fuzzers fuzz_${name})
endfunction()

eventpiped_fuzzer(ipc ep_base SOURCES ipc/messages.cpp)
eventpiped_fuzzer(trace ep_report ep_metrics nlohmann_json::nlohmann_json)
eventpiped_fuzzer(heap ep_report)
eventpiped_fuzzer(pdb ep_base ZLIB::ZLIB SOURCES nettrace/method_offsets.cpp
  analysis/symbols/embedded_pdb.cpp analysis/symbols/portable_pdb.cpp analysis/symbols/statements.cpp)
eventpiped_fuzzer(policy ep_config)
eventpiped_fuzzer(control ep_base Boost::headers nlohmann_json::nlohmann_json
  SOURCES daemon/control/control.cpp daemon/control/status_json.cpp)
# The code for sockets and events in those files is never called here, so what it needs is left out.
target_link_options(fuzz_pdb PRIVATE -Wl,--unresolved-symbols=ignore-all)
target_link_options(fuzz_control PRIVATE -Wl,--unresolved-symbols=ignore-all)
