# conda-forge's hiredis has no TLS of its own. OpenSSL is linked by name: given its path, CMake
# warns about the test environment's copy, which lies beside cmocka.
find_package(OpenSSL 3 REQUIRED)
cmake_path(GET OPENSSL_SSL_LIBRARY PARENT_PATH openssl_folder)
target_include_directories(hexshift_core SYSTEM PUBLIC ${OPENSSL_INCLUDE_DIR})
target_link_directories(hexshift_core PUBLIC ${openssl_folder})
target_link_libraries(hexshift_core PUBLIC ssl crypto)
