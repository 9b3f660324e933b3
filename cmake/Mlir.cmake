# Finds MLIR 22. cute_mlir is its headers, its C API and its shared libraries; cute_mlir_static is
# its archives.

find_package(MLIR REQUIRED CONFIG HINTS /usr/lib/llvm-22/lib/cmake/mlir)
if(NOT LLVM_VERSION_MAJOR EQUAL 22)
  message(FATAL_ERROR "cute-mlir needs MLIR 22, but ${MLIR_DIR} holds ${LLVM_VERSION}; set MLIR_DIR")
endif()

add_library(cute_mlir INTERFACE)
target_include_directories(cute_mlir SYSTEM INTERFACE ${MLIR_INCLUDE_DIRS} ${LLVM_INCLUDE_DIRS})
# The assertions in these headers name their files, to which GCC would follow links.
foreach(folder IN LISTS MLIR_INCLUDE_DIRS LLVM_INCLUDE_DIRS)
  target_compile_options(cute_mlir INTERFACE "$<$<COMPILE_LANGUAGE:CXX>:-ffile-prefix-map=${folder}/=>")
endforeach()
target_compile_options(cute_mlir INTERFACE
                       "$<$<COMPILE_LANG_AND_ID:CXX,GNU>:-fno-canonical-system-headers>")
if(NOT LLVM_ENABLE_RTTI)
  target_compile_options(cute_mlir INTERFACE "$<$<COMPILE_LANGUAGE:CXX>:-fno-rtti>")
endif()

# The C API comes only as archives. They are named as files, since their targets would bring a
# second, static copy of MLIR.
set(CUTE_MLIR_C_API Arith ControlFlow Conversion Func GPU Index Interfaces LLVM Math MemRef NVVM
                    SCF Target Transforms UB Vector IR)
list(TRANSFORM CUTE_MLIR_C_API PREPEND MLIRCAPI)
list(TRANSFORM CUTE_MLIR_C_API REPLACE "(.+)" "$<TARGET_FILE:\\1>" OUTPUT_VARIABLE CUTE_MLIR_C_API_FILES)
target_link_libraries(cute_mlir INTERFACE ${CUTE_MLIR_C_API_FILES} "$<TARGET_FILE:MLIR>" LLVM stdc++)

# The linker takes from these only what is used. Debian lists some that it ships apart.
set(archives)
foreach(library IN LISTS MLIR_EXPORTED_TARGETS LLVM_AVAILABLE_LIBS)
  if(TARGET ${library})
    get_target_property(type ${library} TYPE)
    get_target_property(file ${library} LOCATION)
    if(type STREQUAL "STATIC_LIBRARY" AND EXISTS "${file}")
      list(APPEND archives "${file}")
    endif()
  endif()
endforeach()
list(REMOVE_DUPLICATES archives)

add_library(cute_mlir_static INTERFACE)
target_link_libraries(cute_mlir_static INTERFACE -Wl,--start-group ${archives} -Wl,--end-group)

# Sends the language server's calls of parseAsmSourceFile and writeBytecodeToFile to
# lsp/glue.cpp. Only calls from an archive can be wrapped, so the server is always one.
function(cute_wrap_language_server library)
  set(parse _ZN4mlir18parseAsmSourceFileERKN4llvm9SourceMgrEPNS_5BlockERKNS_12ParserConfigE)
  string(APPEND parse PNS_14AsmParserStateEPNS_28AsmParserCodeCompleteContextE)
  set(write _ZN4mlir19writeBytecodeToFileEPNS_9OperationERN4llvm11raw_ostreamE)
  string(APPEND write RKNS_20BytecodeWriterConfigE)
  set_property(SOURCE "${PROJECT_SOURCE_DIR}/lsp/glue.cpp" APPEND PROPERTY
               COMPILE_DEFINITIONS CUTE_PARSE_SYMBOL="${parse}" CUTE_WRITE_SYMBOL="${write}")
  target_link_libraries(${library} PRIVATE "$<TARGET_FILE:MLIRLspServerLib>")
  target_link_options(${library} PRIVATE LINKER:--wrap=${parse},--wrap=${write})
endfunction()
