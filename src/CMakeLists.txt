find_package(Threads REQUIRED)
hexshift_dependency(h3 h3/h3api.h h3)
hexshift_dependency(lmdb lmdb.h lmdb)
hexshift_dependency(hiredis hiredis/hiredis.h hiredis)
hexshift_dependency(jansson jansson.h jansson)
hexshift_dependency(xxhash xxhash.h)

file(GLOB_RECURSE library_sources CONFIGURE_DEPENDS
     base/*.c grid/*.c layout/*.c profile/*.c state/*.c store/*.c migrate/*.c consume/*.c
     cells/*.c waves/*.c report/*.c)
add_library(hexshift_core STATIC ${library_sources})
target_include_directories(hexshift_core PUBLIC ${PROJECT_SOURCE_DIR}/include .)
target_link_libraries(hexshift_core PUBLIC dep::h3 dep::lmdb dep::hiredis dep::jansson dep::xxhash
                                           Threads::Threads m)
foreach(part grid report store)
  include(${part}/Build.cmake OPTIONAL)
endforeach()

if(HEXSHIFT_COMMAND)
  add_subdirectory(cli)
endif()
