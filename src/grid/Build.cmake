# The kernel is plain loops. These flags let the compiler turn them, comparisons included, into
# vector code for each instruction set; none of them changes how a number is rounded.
set(kernel_flags -O3 -fno-trapping-math)
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  list(APPEND kernel_flags -mprefer-vector-width=512)
endif()
set_source_files_properties(grid/kernel.c PROPERTIES COMPILE_OPTIONS "${kernel_flags}")
