# Generates the table of ops from dialect/ops/*.td. The target `reference` rewrites the generated
# pages of docs/.

find_package(Python3 REQUIRED COMPONENTS Interpreter)
find_program(CUTE_TBLGEN llvm-tblgen HINTS "${LLVM_TOOLS_BINARY_DIR}" REQUIRED)

set(generator "${PROJECT_SOURCE_DIR}/dialect/generate.py")
set(generate "${Python3_EXECUTABLE}" "${generator}" --tblgen "${CUTE_TBLGEN}")
set(generated "${PROJECT_BINARY_DIR}/generated/dialect")
file(GLOB records CONFIGURE_DEPENDS "${PROJECT_SOURCE_DIR}/dialect/ops/*.td")

add_custom_command(
  OUTPUT "${generated}/stamp"
  BYPRODUCTS "${generated}/rows.inc" "${generated}/rules.inc"
  COMMAND ${generate} c "${generated}"
  COMMAND "${CMAKE_COMMAND}" -E touch "${generated}/stamp"
  DEPENDS "${generator}" ${records}
  COMMENT "Generating the table of ops")
add_custom_target(cute_ops DEPENDS "${generated}/stamp")
add_dependencies(cute_dialect cute_ops)

add_custom_target(
  reference
  COMMAND ${generate} reference "${PROJECT_SOURCE_DIR}/docs/ops"
  COMMAND "${Python3_EXECUTABLE}" "${PROJECT_SOURCE_DIR}/scripts/pages.py" "${PROJECT_BINARY_DIR}/bin"
  DEPENDS cute-opt cute-compile)
