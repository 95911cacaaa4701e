# Copies the licence texts of conda packages whose code a wheel or package carries.
# Usage: cmake -DPREFIX=ENVIRONMENT -DPACKAGES=a,b -DTO=FOLDER -P Licences.cmake
string(REPLACE "," ";" PACKAGES ${PACKAGES})
file(REMOVE_RECURSE ${TO})
foreach(package ${PACKAGES})
  file(GLOB record ${PREFIX}/conda-meta/${package}-[0-9]*.json)
  file(READ "${record}" record)
  string(JSON unpacked GET "${record}" extracted_package_dir)
  file(GLOB_RECURSE texts ${unpacked}/info/licenses/*)
  if(NOT texts)
    message(FATAL_ERROR "The licence of ${package} has left conda's cache, ${unpacked}. "
                        "Remove ${PREFIX} and build again.")
  endif()
  file(COPY ${texts} DESTINATION ${TO}/${package})
endforeach()
