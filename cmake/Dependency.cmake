# Defines dep::<name> from a header and a library, since few of ours ship the same kind of
# package description on every system. Without a library name, the dependency is header-only.
function(hexshift_dependency name header)
  find_path(${name}_INCLUDE_DIR ${header} REQUIRED)
  add_library(dep::${name} INTERFACE IMPORTED GLOBAL)
  target_include_directories(dep::${name} INTERFACE ${${name}_INCLUDE_DIR})
  if(ARGN)
    find_library(${name}_LIBRARY NAMES ${ARGN} REQUIRED)
    target_link_libraries(dep::${name} INTERFACE ${${name}_LIBRARY})
  endif()
endfunction()
