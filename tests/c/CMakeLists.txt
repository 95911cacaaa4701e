hexshift_dependency(cmocka cmocka.h cmocka)
add_custom_target(c_tests)

# Each test_NAME.c is a program; the folders hold what several of them share.
file(GLOB support CONFIGURE_DEPENDS */*.c)
add_library(test_support STATIC ${support})
target_include_directories(test_support PUBLIC .)
target_link_libraries(test_support PUBLIC hexshift_tool dep::cmocka)

file(GLOB tests CONFIGURE_DEPENDS test_*.c)
foreach(source ${tests})
  cmake_path(GET source STEM name)
  add_executable(${name} ${source})
  set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
  target_link_libraries(${name} PRIVATE test_support)
  add_dependencies(c_tests ${name})
  add_test(NAME ${name} COMMAND ${name})
endforeach()

target_link_options(test_allocation PRIVATE LINKER:--wrap=malloc,--wrap=calloc,--wrap=realloc)
target_link_options(test_simulation PRIVATE LINKER:--wrap=hxs_steady_clock_us,--wrap=hxs_sleep_us)
