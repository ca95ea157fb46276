# The Debian package for each of these is listed in cmake/packages.txt.

find_package(CLI11 REQUIRED)
find_package(Eigen3 3.4 REQUIRED NO_MODULE)
find_package(fmt 9 REQUIRED)
find_package(nlohmann_json REQUIRED)
find_package(OpenMP REQUIRED)
find_package(simdjson REQUIRED)
find_package(Threads REQUIRED)
find_package(tomlplusplus REQUIRED)
find_package(ZLIB REQUIRED)

find_package(PkgConfig REQUIRED)
pkg_check_modules(capnp REQUIRED IMPORTED_TARGET capnp)
find_program(CAPNP_COMPILER capnp REQUIRED)
pkg_check_modules(isal REQUIRED IMPORTED_TARGET libisal)
pkg_check_modules(protobuf REQUIRED IMPORTED_TARGET protobuf-lite)
find_program(PROTOBUF_COMPILER protoc REQUIRED)
pkg_check_modules(minizip REQUIRED IMPORTED_TARGET minizip)
pkg_check_modules(xxhash REQUIRED IMPORTED_TARGET libxxhash)

# CAF has no package file, oneDNN's asks for OpenCL, and RocksDB's for every compression library.
find_library(CAF_CORE_LIBRARY caf_core REQUIRED)
find_library(DNNL_LIBRARY dnnl REQUIRED)
find_library(ROCKSDB_LIBRARY rocksdb REQUIRED)
find_library(FARMHASH_LIBRARY farmhash REQUIRED)
find_path(FAST_FLOAT_INCLUDE_DIR fast_float/fast_float.h REQUIRED)
find_path(RANDOM123_INCLUDE_DIR Random123/philox.h REQUIRED)
find_path(PROTOZERO_INCLUDE_DIR protozero/pbf_reader.hpp REQUIRED)
