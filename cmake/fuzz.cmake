# The fuzzers of tests/suites/fuzz/, as one program. It needs AddressSanitizer, and only the fuzz build has
# the coverage that guides it.
file(GLOB sources CONFIGURE_DEPENDS tests/suites/fuzz/*.cc)
if(EMMEX_SANITIZER MATCHES "^(address|fuzz)$")
  emmex_program(fuzzer tests fuzzer ${sources})
  target_link_options(fuzzer PRIVATE -fsanitize=fuzzer)
  add_test(NAME fuzz_seeds COMMAND fuzzer --try-seeds)
else()
  # Never built: it puts the sources into compile_commands.json, for clang-tidy and editors.
  add_library(fuzzer OBJECT EXCLUDE_FROM_ALL ${sources})
endif()
target_link_libraries(fuzzer PRIVATE emmex_testing nlohmann_json::nlohmann_json JPEG::JPEG ZLIB::ZLIB)
target_compile_options(fuzzer PRIVATE -O0)
