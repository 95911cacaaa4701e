# The stable ABI gives one binary for CPython 3.11 and everything after it.
find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.SABIModule)

# The rules for finding columns and judging rows are shared with the command.
set(row_sources columns.c degrees.c rejections.c rows.c)
list(TRANSFORM row_sources PREPEND ${PROJECT_SOURCE_DIR}/src/source/)
file(GLOB native_sources CONFIGURE_DEPENDS native/*.c)
python_add_library(hexshift_python MODULE USE_SABI 3.11 WITH_SOABI ${native_sources} ${row_sources})
target_link_libraries(hexshift_python PRIVATE hexshift_core)
target_link_options(hexshift_python PRIVATE LINKER:--exclude-libs,ALL)
set(package ${CMAKE_CURRENT_BINARY_DIR}/hexshift)
set_target_properties(hexshift_python PROPERTIES OUTPUT_NAME _native
                                                 LIBRARY_OUTPUT_DIRECTORY ${package})

if(SKBUILD)
  install(TARGETS hexshift_python DESTINATION hexshift COMPONENT python)
  if(HEXSHIFT_LICENCES)
    install(DIRECTORY ${HEXSHIFT_LICENCES}/ DESTINATION ${SKBUILD_METADATA_DIR}/licenses
            COMPONENT python)
  endif()
else()
  # With these links, build/python holds the whole package and nothing has to be installed.
  file(GLOB modules CONFIGURE_DEPENDS hexshift/*.py hexshift/*.pyi hexshift/py.typed)
  file(MAKE_DIRECTORY ${package})
  foreach(module ${modules})
    cmake_path(GET module FILENAME name)
    file(CREATE_LINK ${module} ${package}/${name} SYMBOLIC)
  endforeach()
endif()
