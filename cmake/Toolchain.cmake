set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

add_compile_options(-Wall -Wextra -Wpedantic -Wshadow -Wnon-virtual-dtor -Werror
  -Wno-missing-field-initializers -ffunction-sections -fdata-sections)
if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU")
  # False alarms of optimised builds: in Asio's frame allocator, and in libstdc++'s strings and vectors
  # (GCC bugs 105329 and 100366).
  add_compile_options(-Wno-mismatched-new-delete -Wno-restrict -Wno-stringop-overflow -Wno-stringop-overread
    -Wno-array-bounds -Wno-maybe-uninitialized)
else()
  # clang 19 blames us for the deprecated function that libstdc++ 12's own stable_sort calls.
  add_compile_options(-Wno-deprecated-declarations)
endif()
add_link_options(-Wl,--gc-sections -Wl,--as-needed -Wl,-z,relro,-z,now)

# A unity build compiles each folder as one file, so that heavy headers are read once. It names its sources by
# absolute paths, which must not end up in the objects.
set(CMAKE_UNITY_BUILD_BATCH_SIZE 0)
if(CMAKE_UNITY_BUILD)
  add_compile_options(-fmacro-prefix-map=${PROJECT_SOURCE_DIR}/=)
  # g++ takes an included .cpp file for a header, where a coroutine with local types would be an error.
  add_compile_options($<$<CXX_COMPILER_ID:GNU>:-Wno-subobject-linkage>)
endif()

set(EVENTPIPED_SANITIZE "" CACHE STRING "Value of -fsanitize=, such as address,undefined")
if(EVENTPIPED_SANITIZE)
  add_compile_options(-fsanitize=${EVENTPIPED_SANITIZE} -fno-sanitize-recover=all -fno-omit-frame-pointer)
  add_link_options(-fsanitize=${EVENTPIPED_SANITIZE})
  # These check every use of a pointer, which is a third of g++'s time, and ASan stops at a null one anyway.
  # The fuzzers, which clang builds, keep them.
  add_compile_options("$<$<CXX_COMPILER_ID:GNU>:-fno-sanitize=null,alignment,vptr>")
endif()

find_program(CCACHE ccache)
if(CCACHE)
  # Relative paths let every checkout share one cache.
  set(CMAKE_CXX_COMPILER_LAUNCHER env CCACHE_BASEDIR=${PROJECT_SOURCE_DIR} CCACHE_NOHASHDIR=1 ${CCACHE})
endif()

find_program(MOLD mold)
if(MOLD AND NOT CMAKE_CROSSCOMPILING AND NOT CMAKE_BUILD_TYPE STREQUAL "Release")
  add_link_options(-fuse-ld=mold)
endif()
