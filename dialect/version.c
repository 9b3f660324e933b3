// Writes the version of stored IR, and refuses one that is newer.
#include "dialect/version.h"

#include "dialect/builder.h"
#include "dialect/dialect.h"
#include "dialect/glue/hooks.h"

#include <inttypes.h>
#include <mlir-c/BuiltinAttributes.h>
#include <mlir-c/BuiltinTypes.h>
#include <stdio.h>

static const char attribute_name[] = "cute.version";

const uint64_t cute_ir_version = 1;

VersionRefusal cute_version_refusal(uint64_t version) {
  VersionRefusal refusal = {""};
  if (version > cute_ir_version)
    snprintf(refusal.text, sizeof refusal.text,
             "this IR is of version %" PRIu64 ", but cute-mlir " CUTE_VERSION
             " reads only up to version %" PRIu64
             "; use a newer release, or compile from the source",
             version, cute_ir_version);
  return refusal;
}

void cute_module_stamp_version(MlirOperation module) {
  MlirType i64 = mlirIntegerTypeGet(mlirOperationGetContext(module), 64);
  mlirOperationSetAttributeByName(module, cute_ref(attribute_name),
                                  mlirIntegerAttrGet(i64, (int64_t)cute_ir_version));
}

// 0 for anything but a signless integer.
static int64_t number_of(MlirAttribute attribute) {
  MlirType type = mlirAttributeGetType(attribute);
  bool is_plain = mlirAttributeIsAInteger(attribute) && mlirTypeIsAInteger(type) &&
                  mlirIntegerTypeIsSignless(type) && mlirIntegerTypeGetWidth(type) <= 64;
  return is_plain ? mlirIntegerAttrGetValueInt(attribute) : 0;
}

bool cute_module_check_version(MlirOperation module) {
  MlirAttribute stated = mlirOperationGetAttributeByName(module, cute_ref(attribute_name));
  int64_t version = stated.ptr ? number_of(stated) : 1;
  VersionRefusal refusal = version > 0
                               ? cute_version_refusal(version)
                               : (VersionRefusal){"cute.version must be a positive integer"};
  if (*refusal.text)
    cute_diagnose(mlirOperationGetLocation(module), SEVERITY_ERROR, refusal.text, NULL);
  return !*refusal.text;
}

bool cute_op_verify_attribute(MlirOperation op, MlirStringRef name) {
  return !mlirStringRefEqual(name, cute_ref(attribute_name)) || cute_module_check_version(op);
}
