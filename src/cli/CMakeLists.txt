hexshift_dependency(adbc arrow-adbc/adbc_driver_manager.h adbc_driver_manager)
hexshift_dependency(rdkafka librdkafka/rdkafka.h rdkafka)
hexshift_dependency(simdjson simdjson.h simdjson)
hexshift_dependency(microhttpd microhttpd.h microhttpd)
hexshift_dependency(isal isa-l/igzip_lib.h isal)
hexshift_dependency(zstd zstd.h zstd)
find_library(duckdb_LIBRARY duckdb REQUIRED)

file(READ ${rdkafka_INCLUDE_DIR}/librdkafka/rdkafka.h rdkafka_header)
string(REGEX MATCH "define RD_KAFKA_VERSION +(0x[0-9a-f]+)" rdkafka_version "${rdkafka_header}")
if(CMAKE_MATCH_1 STRLESS 0x020c0000)
  message(FATAL_ERROR "The command needs librdkafka 2.12 or later, and ${rdkafka_LIBRARY} is older. "
                      "Name a newer one in CMAKE_PREFIX_PATH, with a new build folder.")
endif()

# Everything but main(), so that C tests and benchmarks can link it.
file(GLOB_RECURSE tool_sources CONFIGURE_DEPENDS *.c ../source/*.c ../source/*.cpp ../kafka/*.c
     ../console/*.c ../metrics/*.c ../audit/*.c)
list(FILTER tool_sources EXCLUDE REGEX /cli/main.c$)
add_library(hexshift_tool STATIC ${tool_sources})
target_compile_definitions(hexshift_tool PRIVATE HXS_DUCKDB_LIBRARY="${duckdb_LIBRARY}")
target_link_libraries(hexshift_tool PUBLIC hexshift_core dep::adbc dep::rdkafka dep::simdjson
                                           dep::microhttpd dep::isal dep::zstd ${CMAKE_DL_LIBS})

# commands/NAME.c defines NAME_command.
file(GLOB commands CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}/commands commands/*.c)
list(TRANSFORM commands REPLACE "^(.*)\\.c$" "X(\\1_command)")
list(JOIN commands " " commands)
file(CONFIGURE OUTPUT command_list.h CONTENT "#define EACH_COMMAND(X) ${commands}\n")

add_executable(hexshift main.c)
target_include_directories(hexshift PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
target_link_libraries(hexshift PRIVATE hexshift_tool)
