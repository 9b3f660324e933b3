# A project of its own, which test/install/check builds against an installed tree.
cmake_minimum_required(VERSION 3.25)
project(user C)

find_package(cute-mlir REQUIRED)

add_executable(user user.c)
target_link_libraries(user PRIVATE cute::cute)

add_custom_target(ptx ALL VERBATIM
  COMMAND cute::cute-compile "${CUTE_KERNELS}/add.mlir" --target sm_90a --emit ptx -o add.ptx
          --arg 64xf32 --arg 64xf32 --arg 64xf32)
