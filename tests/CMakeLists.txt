find_package(Catch2 CONFIG REQUIRED)

add_library(test_main STATIC catch_main.cpp)
target_link_libraries(test_main PUBLIC Catch2::Catch2 ep_base)
target_compile_definitions(test_main PUBLIC CATCH_CONFIG_FAST_COMPILE)

# Real runtimes, the judge and the daemon, for the tests that need them.
file(GLOB support_sources CONFIGURE_DEPENDS support/*.cpp)
add_library(test_support STATIC ${support_sources})
target_link_libraries(test_support PUBLIC ep_base PRIVATE test_main nlohmann_json::nlohmann_json)

# One program per folder of tests, made of every .cpp file in it. Each tag after GROUPS becomes a test of its
# own, so that ctest can run them side by side; the test named after the program takes the other cases.
function(eventpiped_tests folder)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" GROUPS)
  string(REPLACE "/" "_" name "${folder}_tests")
  file(GLOB sources CONFIGURE_DEPENDS ${folder}/*.cpp)
  add_executable(${name} ${sources})
  target_link_libraries(${name} PRIVATE test_main ${arg_UNPARSED_ARGUMENTS})
  set(others "~[.]") # a filter that only excludes would also select the hidden cases
  foreach(group IN LISTS arg_GROUPS)
    add_test(NAME ${name}.${group} COMMAND ${name} [${group}] WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
    string(APPEND others ~[${group}])
  endforeach()
  add_test(NAME ${name} COMMAND ${name} ${others} WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
endfunction()

eventpiped_tests(base)
eventpiped_tests(config ep_config)
eventpiped_tests(nettrace ep_nettrace test_support)
eventpiped_tests(analysis ep_profile test_support nlohmann_json::nlohmann_json GROUPS traces)
add_dependencies(analysis_tests eventpiped)
eventpiped_tests(snapshots ep_snapshots)
eventpiped_tests(heap test_support ep_findings ep_sources OpenSSL::SSL nlohmann_json::nlohmann_json
  GROUPS beside core judge leaks limits)
target_sources(heap_tests PRIVATE daemon/helpers.cpp sinks/receiver.cpp)
add_dependencies(heap_tests eventpiped)
eventpiped_tests(fixtures test_support)
eventpiped_tests(fuzz ep_daemon ep_report nlohmann_json::nlohmann_json)
eventpiped_tests(daemon test_support nlohmann_json::nlohmann_json
  GROUPS churn cycles disk files harm outputs providers reach record reload room schedule sessions stacks stall)
add_dependencies(daemon_tests eventpiped)
eventpiped_tests(on_call test_support nlohmann_json::nlohmann_json yaml-cpp::yaml-cpp GROUPS api browser live)
target_sources(on_call_tests PRIVATE daemon/helpers.cpp)
add_dependencies(on_call_tests eventpiped)
eventpiped_tests(daemon_units ep_daemon test_support)
eventpiped_tests(budget ep_recording ep_metrics test_support nlohmann_json::nlohmann_json GROUPS storms)
target_sources(budget_tests PRIVATE daemon/helpers.cpp report/helpers.cpp)
add_dependencies(budget_tests eventpiped)
eventpiped_tests(requests ep_requests test_support OpenSSL::SSL nlohmann_json::nlohmann_json
  GROUPS causes gateway headers logs parts pool sampled unlogged)
target_sources(requests_tests PRIVATE daemon/helpers.cpp report/helpers.cpp report/made_trace.cpp sinks/receiver.cpp)
add_dependencies(requests_tests eventpiped)
eventpiped_tests(ipc ep_ipc)
eventpiped_tests(cpu test_support nlohmann_json::nlohmann_json
  GROUPS activities estimated forms kernel readers wall weighted windows)
target_sources(cpu_tests PRIVATE daemon/helpers.cpp)
add_dependencies(cpu_tests eventpiped)
eventpiped_tests(sinks test_support ep_sink_factory OpenSSL::SSL ZLIB::ZLIB GROUPS azure contract proxy s3)
eventpiped_tests(metrics test_support ep_sink_factory ep_daemon GROUPS daemon receivers runtimes)
add_dependencies(metrics_tests eventpiped)
eventpiped_tests(triggers test_support ep_triggers nlohmann_json::nlohmann_json OpenSSL::SSL
  GROUPS commands crash incidents live pod)
target_sources(triggers_tests PRIVATE sinks/receiver.cpp)
add_dependencies(triggers_tests eventpiped)
eventpiped_tests(system test_support ep_process ep_events nlohmann_json::nlohmann_json GROUPS endings)
target_sources(system_tests PRIVATE report/helpers.cpp report/made_trace.cpp)
add_dependencies(system_tests eventpiped)
eventpiped_tests(ship test_support ep_nettrace nlohmann_json::nlohmann_json yaml-cpp::yaml-cpp
  GROUPS clone container hostile kubernetes machine monitoring package systemd walk)
target_sources(ship_tests PRIVATE daemon/helpers.cpp daemon/peers.cpp)
add_dependencies(ship_tests eventpiped)

add_test(NAME soak COMMAND ${PROJECT_SOURCE_DIR}/scripts/soak --seconds 20 --seed 1 --binary $<TARGET_FILE:eventpiped>)
set_tests_properties(soak PROPERTIES SKIP_RETURN_CODE 77)
eventpiped_tests(report test_support ep_report nlohmann_json::nlohmann_json GROUPS baseline browsers compiler healthy incidents lines page planted)
add_dependencies(report_tests eventpiped)

# These only drive other programs, and compile in half the time without ASan's checks.
if(EVENTPIPED_SANITIZE MATCHES address)
  foreach(driver IN ITEMS test_main test_support cpu_tests daemon_tests fixtures_tests on_call_tests ship_tests)
    target_compile_options(${driver} PRIVATE -fno-sanitize=all)
  endforeach()
endif()
