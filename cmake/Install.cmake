include(GNUInstallDirs)
include(CMakePackageConfigHelpers)

# Both libraries are the core linked into one object, in which only the public API stays global.
set(whole_library ${PROJECT_BINARY_DIR}/libhexshift.o)
add_custom_command(
  OUTPUT ${whole_library}
  COMMAND ${CMAKE_LINKER} -r -o ${whole_library} --whole-archive $<TARGET_FILE:hexshift_core>
  COMMAND ${CMAKE_OBJCOPY} --localize-hidden ${whole_library}
  DEPENDS hexshift_core)
set(linked_names h3 lmdb hiredis jansson ssl crypto pthread m)
add_library(hexshift_static STATIC ${whole_library})
add_library(hexshift_shared SHARED ${whole_library})
add_dependencies(hexshift_shared hexshift_static)
target_link_libraries(hexshift_shared PRIVATE hexshift_core)
target_link_libraries(hexshift_static INTERFACE ${linked_names})
set_target_properties(hexshift_static PROPERTIES EXPORT_NAME static)
set_target_properties(hexshift_shared PROPERTIES EXPORT_NAME hexshift VERSION ${PROJECT_VERSION}
                                                 SOVERSION ${PROJECT_VERSION_MAJOR})
set_target_properties(hexshift_static hexshift_shared PROPERTIES OUTPUT_NAME hexshift
                                                                 LINKER_LANGUAGE C)

install(TARGETS hexshift_shared hexshift_static EXPORT hexshift
        INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(DIRECTORY include/hexshift TYPE INCLUDE)
install(FILES LICENSE TYPE DOC)

set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/hexshift)
install(EXPORT hexshift NAMESPACE hexshift:: FILE hexshift-config.cmake
        DESTINATION ${package_folder})
write_basic_package_version_file(hexshift-config-version.cmake COMPATIBILITY SameMinorVersion)
install(FILES ${PROJECT_BINARY_DIR}/hexshift-config-version.cmake DESTINATION ${package_folder})

file(RELATIVE_PATH pc_to_include ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig
     ${CMAKE_INSTALL_FULL_INCLUDEDIR})
list(TRANSFORM linked_names PREPEND -l OUTPUT_VARIABLE pc_private_libs)
list(JOIN pc_private_libs " " pc_private_libs)
configure_file(cmake/hexshift.pc.in hexshift.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/hexshift.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)

# The command writes its own manual and completions, from the tables that drive its flags.
function(hexshift_install_reference format file destination)
  set(path ${PROJECT_BINARY_DIR}/reference/${file})
  add_custom_command(OUTPUT ${path} COMMAND hexshift --reference ${format} > ${path}
                     DEPENDS hexshift)
  add_custom_target(reference_${format} ALL DEPENDS ${path})
  install(FILES ${path} DESTINATION ${destination})
endfunction()
file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/reference)
hexshift_install_reference(man hexshift.1 ${CMAKE_INSTALL_MANDIR}/man1)
hexshift_install_reference(bash hexshift ${CMAKE_INSTALL_DATADIR}/bash-completion/completions)
hexshift_install_reference(zsh _hexshift ${CMAKE_INSTALL_DATADIR}/zsh/site-functions)
hexshift_install_reference(fish hexshift.fish ${CMAKE_INSTALL_DATADIR}/fish/vendor_completions.d)
install(TARGETS hexshift)
