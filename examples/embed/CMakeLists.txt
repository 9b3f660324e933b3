# A project of its own:
#   cmake -S examples/embed -B fuse-build -DCMAKE_PREFIX_PATH=PREFIX && cmake --build fuse-build
# PREFIX is an installed cute-mlir, or its build folder.
cmake_minimum_required(VERSION 3.25)
project(fuse LANGUAGES C CXX)

find_package(cute-mlir REQUIRED COMPONENTS mlir)

add_executable(fuse main.c translate.c)
target_link_libraries(fuse PRIVATE cute::mlir)
