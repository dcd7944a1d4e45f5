cmake_minimum_required(VERSION 3.22)
project(eventpiped VERSION 0.1.0 LANGUAGES CXX
  DESCRIPTION "Always-on EventPipe tracing for .NET processes")

option(EVENTPIPED_TESTS "Build the tests" OFF)
option(EVENTPIPED_FUZZ "Build the libFuzzer targets" OFF)

include(cmake/Toolchain.cmake)
include(cmake/Dependencies.cmake)

# One library per folder, or list of folders, made of every .cpp file in it.
function(eventpiped_library name folders)
  list(TRANSFORM folders APPEND /*.cpp)
  file(GLOB sources CONFIGURE_DEPENDS ${folders})
  add_library(${name} STATIC ${sources})
  target_include_directories(${name} PUBLIC ${PROJECT_SOURCE_DIR})
  target_link_libraries(${name} PUBLIC ${ARGN})
endfunction()

eventpiped_library(ep_base base fmt::fmt Threads::Threads PRIVATE spdlog::spdlog)
eventpiped_library(ep_config config ep_base PRIVATE yaml-cpp::yaml-cpp Boost::url OpenSSL::Crypto)
eventpiped_library(ep_nettrace nettrace ep_base PRIVATE nlohmann_json::nlohmann_json)
eventpiped_library(ep_events analysis/events ep_nettrace PRIVATE nlohmann_json::nlohmann_json)
eventpiped_library(ep_traces analysis/traces ep_events PRIVATE PkgConfig::zstd ZLIB::ZLIB ${ARCHIVE_LIBRARY})
eventpiped_library(ep_names analysis/names ep_nettrace)
eventpiped_library(ep_symbols analysis/symbols ep_events PRIVATE ZLIB::ZLIB)
eventpiped_library(ep_profile analysis/profile ep_traces ep_names ep_symbols)
eventpiped_library(ep_requests analysis/requests ep_profile PRIVATE nlohmann_json::nlohmann_json)
eventpiped_library(ep_snapshots analysis/snapshots ep_profile)
eventpiped_library(ep_heap analysis/heap ep_traces ep_names)
eventpiped_library(ep_io io ep_base Boost::headers)
target_compile_definitions(ep_io PUBLIC BOOST_ASIO_SEPARATE_COMPILATION BOOST_ASIO_NO_TS_EXECUTORS)
if(EVENTPIPED_SANITIZE STREQUAL "thread" AND CMAKE_CXX_COMPILER_ID STREQUAL "GNU")
  target_compile_options(ep_io PUBLIC -Wno-tsan) # Asio has fences, which it cannot see; we rely on none
endif()
eventpiped_library(ep_sinks sinks ep_profile ep_config PRIVATE PkgConfig::zstd)
eventpiped_library(ep_network_sinks sinks/network ep_sinks PRIVATE ep_io OpenSSL::SSL nlohmann_json::nlohmann_json
  ${CMAKE_DL_LIBS})
target_include_directories(ep_network_sinks SYSTEM PRIVATE ${libcurl_INCLUDE_DIRS})
eventpiped_library(ep_metrics analysis/metrics ep_events)
eventpiped_library(ep_metric_sinks sinks/metrics ep_metrics ep_network_sinks)
eventpiped_library(ep_sink_factory sinks/factory ep_metric_sinks ep_network_sinks)
eventpiped_library(ep_ipc ipc ep_io)
eventpiped_library(ep_process daemon/process ep_ipc PRIVATE nlohmann_json::nlohmann_json)
eventpiped_library(ep_discovery daemon/discovery ep_process ep_config)
eventpiped_library(ep_sources
  "daemon/sources;daemon/sources/eventpipe;daemon/sources/names;daemon/sources/sampling;daemon/sources/snapshots"
  ep_process ep_snapshots ep_config PRIVATE PkgConfig::libelf)
# g++ 12 mistakes which alternative a nested Result holds, and warns of a delete that cannot happen.
target_compile_options(ep_sources PRIVATE $<$<CXX_COMPILER_ID:GNU>:-Wno-free-nonheap-object>)
eventpiped_library(ep_recording daemon/recording ep_sources ep_requests ep_sinks)
eventpiped_library(ep_diagnosis daemon/diagnosis ep_process ep_sinks ep_metrics PRIVATE nlohmann_json::nlohmann_json)
eventpiped_library(ep_triggers daemon/triggers ep_diagnosis)
eventpiped_library(ep_service daemon/service ep_discovery ep_recording ep_sink_factory ep_triggers
  PRIVATE nlohmann_json::nlohmann_json)
eventpiped_library(ep_daemon daemon/control ep_service PRIVATE nlohmann_json::nlohmann_json Boost::url OpenSSL::SSL)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS daemon/control/api_page.html)
file(READ daemon/control/api_page.html api_page)
configure_file(daemon/control/api_page.cpp.in api_page_files.cpp @ONLY)
target_sources(ep_daemon PRIVATE ${PROJECT_BINARY_DIR}/api_page_files.cpp)
set_source_files_properties(${PROJECT_BINARY_DIR}/api_page_files.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)

eventpiped_library(ep_aggregates "analysis/aggregates;analysis/aggregates/collectors" ep_heap ep_snapshots ep_metrics)
eventpiped_library(ep_findings "analysis/findings;analysis/findings/rules" ep_aggregates)
eventpiped_library(ep_report analysis/report ep_findings PRIVATE nlohmann_json::nlohmann_json)
file(GLOB page_files CONFIGURE_DEPENDS analysis/report/page/*)
add_custom_command(OUTPUT page_files.cpp DEPENDS ${page_files} analysis/report/embed_page.cmake
  COMMAND ${CMAKE_COMMAND} -DPAGE=${PROJECT_SOURCE_DIR}/analysis/report/page -DOUTPUT=page_files.cpp
    -P ${PROJECT_SOURCE_DIR}/analysis/report/embed_page.cmake VERBATIM)
target_sources(ep_report PRIVATE ${PROJECT_BINARY_DIR}/page_files.cpp)
set_source_files_properties(${PROJECT_BINARY_DIR}/page_files.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)

file(GLOB cli_sources CONFIGURE_DEPENDS daemon/cli/*.cpp)
add_executable(eventpiped ${cli_sources})
target_link_libraries(eventpiped PRIVATE ep_daemon ep_report CLI11::CLI11 nlohmann_json::nlohmann_json)
target_compile_definitions(eventpiped PRIVATE EVENTPIPED_VERSION="${PROJECT_VERSION}")

# Apart from the loops of `convert` and `logs`, these run once for a reload, a request or a report. Smaller code keeps
# the image and the daemon's resident memory small.
foreach(target IN ITEMS ep_config ep_ipc ep_process ep_discovery ep_service ep_daemon ep_findings ep_report
    eventpiped)
  target_compile_options(${target} PRIVATE $<$<CONFIG:Release>:-Os>)
endforeach()

include(cmake/Install.cmake)

if(EVENTPIPED_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()

if(EVENTPIPED_FUZZ)
  add_subdirectory(tests/fuzz/libfuzzer)
endif()
