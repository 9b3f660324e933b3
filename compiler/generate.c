// Makes an artifact of a module that has passed all stages.
#include "compiler/module.h"
#include "dialect/dialect.h"
#include "passes/codegen/codegen.h"
#include "passes/codegen/inline_ptx.h"
#include "passes/codegen/ptxas.h"
#include "passes/codegen/toolkit.h"
#include "passes/lower.h"
#include "passes/rewrite.h"

#include <string.h>

typedef struct Generator {
  const CompileRequest *request;
  MlirOperation module;
  const Target *target;
  PtxasRun *ptxas;
  Artifact *artifact;
  Algebra g;
  MlirLocation location; // of a failure
  const char *note;
  bool reported; // MLIR has said what failed
  KernelList list;
  Ops functions; // of the kernels
  Unit device, host;
} Generator;

// The input may be a stage's output that someone has edited, so nothing in it is taken on trust.
static const char *text_of(Generator *c, MlirAttribute attribute, const char *owner) {
  if (!attribute.ptr || !mlirAttributeIsAString(attribute)) {
    cute_fail(&c->g, "the attribute %s is damaged", owner);
    return "";
  }
  MlirStringRef text = mlirStringAttrGetValue(attribute);
  return cute_arena_string(c->g.arena, text.data, text.length);
}

static MlirAttribute field(MlirAttribute record, const char *name) {
  return mlirAttributeIsADictionary(record)
             ? mlirDictionaryAttrGetElementByName(record, cute_ref(name))
             : (MlirAttribute){0};
}

static MlirAttribute item(MlirAttribute array, int index) {
  bool exists = mlirAttributeIsAArray(array) && index < mlirArrayAttrGetNumElements(array);
  return exists ? mlirArrayAttrGetElement(array, index) : (MlirAttribute){0};
}

static int item_count(MlirAttribute array) {
  return array.ptr && mlirAttributeIsAArray(array) ? (int)mlirArrayAttrGetNumElements(array) : 0;
}

static void describe_writes(Generator *c, ArtifactParameter *parameter, MlirAttribute leaves) {
  parameter->written = leaves.ptr;
  if (!leaves.ptr || !mlirAttributeIsADenseBoolArray(leaves))
    return;
  parameter->slot_count = (int)mlirDenseArrayGetNumElements(leaves);
  bool *written = CUTE_NEW(c->g.arena, bool, parameter->slot_count);
  for (int i = 0; i < parameter->slot_count; i++)
    written[i] = mlirDenseBoolArrayGetElement(leaves, i);
  parameter->slot_written = written;
}

static void describe_entry(Generator *c) {
  Artifact *artifact = c->artifact;
  MlirAttribute given = {0};
  EACH_OP (op, cute_op_body(c->module, 0)) {
    if (!cute_op_is(op, "llvm.func") || !cute_op_body(op, 0).ptr ||
        !cute_op_attribute(op, "cute_entry").ptr)
      continue;
    given = cute_op_attribute(op, "cute_entry");
    artifact->entry = cute_op_string(c->g.arena, op, "sym_name");
    c->location = mlirOperationGetLocation(op);
  }
  if (!given.ptr)
    cute_fail(&c->g, "no function is marked as the entry with cute_entry");
  else if (c->request->entry && strcmp(c->request->entry, artifact->entry) != 0)
    cute_fail(&c->g, "this code is already specialized for the entry '%s', not '%s'",
              artifact->entry, c->request->entry);
  artifact->parameter_count = item_count(given);
  ArtifactParameter *parameters = CUTE_NEW(c->g.arena, ArtifactParameter, item_count(given));
  for (int i = 0; i < artifact->parameter_count; i++) {
    MlirAttribute record = item(given, i);
    parameters[i] = (ArtifactParameter){.name = text_of(c, field(record, "name"), "cute_entry"),
                                        .type = text_of(c, field(record, "type"), "cute_entry"),
                                        .constant = field(record, "constant").ptr};
    describe_writes(c, &parameters[i], field(record, "written"));
  }
  artifact->parameters = parameters;
}

static bool is_true(MlirAttribute truth) {
  return truth.ptr && mlirAttributeIsABool(truth) && mlirBoolAttrGetValue(truth);
}

static ArtifactKernel describe_kernel(Generator *c, MlirOperation function) {
  ArtifactKernel kernel = {.symbol = cute_op_string(c->g.arena, function, "sym_name")};
  MlirAttribute numbers = cute_op_attribute(function, "cute_launch");
  if (!numbers.ptr || !mlirAttributeIsADenseI64Array(numbers) ||
      mlirDenseArrayGetNumElements(numbers) != LAUNCH_NUMBERS) {
    cute_fail(&c->g, "the attribute cute_launch is damaged");
    return kernel;
  }
  for (int axis = 0; axis < 3; axis++) {
    kernel.grid[axis] = mlirDenseI64ArrayGetElement(numbers, axis);
    kernel.block[axis] = mlirDenseI64ArrayGetElement(numbers, 3 + axis);
    kernel.cluster[axis] = mlirDenseI64ArrayGetElement(numbers, 6 + axis);
  }
  kernel.shared_bytes = mlirDenseI64ArrayGetElement(numbers, LAUNCH_NUMBERS - 1);
  MlirAttribute early = cute_op_attribute(function, "cute_early");
  kernel.start_is_stated = early.ptr;
  // cute-to-sim finds whether the kernel waits; for a GPU, code generation does.
  bool waits = cute_op_attribute(function, "cute_starts_early").ptr;
  kernel.starts_early = early.ptr ? is_true(early) : waits;
  kernel.is_independent = kernel.starts_early && !waits;
  kernel.is_cooperative = is_true(cute_op_attribute(function, "cute_cooperative"));
  return kernel;
}

static void describe_sites(Generator *c) {
  MlirAttribute given = cute_op_attribute(c->list.module, "cute_sites");
  Site *sites = CUTE_NEW(c->g.arena, Site, item_count(given));
  for (int i = 0; i < item_count(given); i++)
    sites[i] = (Site){text_of(c, item(item(given, i), 0), "cute_sites"),
                      text_of(c, item(item(given, i), 1), "cute_sites")};
  c->artifact->site_count = item_count(given);
  c->artifact->sites = sites;
}

static void describe_kernels(Generator *c) {
  Artifact *artifact = c->artifact;
  Ops modules = cute_ops_named(c->g.arena, c->module, "gpu.module");
  if (modules.count == 0)
    return;
  c->list.module = modules.items[0];
  EACH_OP (op, cute_op_body(c->list.module, 0)) {
    const char *name = cute_op_string(c->g.arena, op, "sym_name");
    // Checks that are in the code already must be looked after, or they would fail in silence.
    artifact->checked |= name && strcmp(name, "cute_failure") == 0;
    if (!cute_op_is(op, "llvm.func") || !cute_op_is_kernel(op))
      continue;
    ArtifactKernel kernel = describe_kernel(c, op);
    CUTE_PUSH(c->g.arena, c->list.kernels, c->list.count, kernel);
    CUTE_PUSH(c->g.arena, c->functions.items, c->functions.count, op);
  }
  artifact->kernel_count = c->list.count;
  artifact->kernels = c->list.kernels;
  describe_sites(c);
  if (artifact->simulated && artifact->checked &&
      !cute_op_attribute(c->list.module, "cute_checked").ptr)
    cute_fail(&c->g, "this code has passed cute-to-sim without checks, so it cannot be checked");
}

// Where to report what names no kernel: at the only one, or else at the entry.
static MlirLocation kernel_location(Generator *c) {
  return c->functions.count == 1 ? mlirOperationGetLocation(c->functions.items[0]) : c->location;
}

static void start_device_code(Generator *c) {
  const CompileRequest *request = c->request;
  DeviceImage *image = &c->artifact->image;
  if (request->line_info && !cute_attach_line_info(c->module))
    cute_fail(&c->g, "cannot attach line information");
  image->ptx = cute_codegen_ptx(&c->g, &c->device, c->target, &c->list);
  const char *ptxas = request->product == PRODUCT_PTX ? NULL : cute_toolkit_find_ptxas(c->g.arena);
  if (ptxas)
    cute_ptxas_start(&c->g, c->ptxas, ptxas, image, request->line_info);
  if (c->g.error)
    c->location = kernel_location(c);
  if (!ptxas && request->product == PRODUCT_CUBIN)
    cute_fail(&c->g, "a cubin needs ptxas, which was not found; install the CUDA toolkit or the "
                     "nvidia-cuda-nvcc wheel, and put ptxas on PATH or name it in CUTE_PTXAS");
  cute_unit_close(&c->device);
}

static void report_notes(Generator *c, MlirLocation location, const char *log, const char *symbol) {
  for (const char *note; (note = cute_ptxas_next_note(c->g.arena, &log, symbol));)
    cute_diagnose(location, SEVERITY_WARNING, cute_arena_format(c->g.arena, "ptxas says: %s", note),
                  NULL);
}

static void report_on_kernel(Generator *c, int index, const char *log) {
  Arena *arena = c->g.arena;
  ArtifactKernel *kernel = &c->list.kernels[index];
  MlirLocation location = mlirOperationGetLocation(c->functions.items[index]);
  KernelResources used = cute_ptxas_read_resources(log, kernel->symbol);
  kernel->resources = used;
  if (used.spill_store_bytes || used.spill_load_bytes) {
    // ptxas counts the registers that a thread starts with, which is no role's limit.
    const char *roles = cute_kernel_role_registers(arena, c->functions.items[index]);
    const char *cause =
        roles ? cute_arena_format(arena,
                                  "a role needs more registers than it has (setmaxnreg sets %s; "
                                  "threads start with %d)",
                                  roles, used.registers)
              : cute_arena_format(arena, "it needs more than %d registers", used.registers);
    const char *message =
        cute_arena_format(arena, "'%s' spills: %s, so it stores %d bytes and loads %d",
                          kernel->symbol, cause, used.spill_store_bytes, used.spill_load_bytes);
    cute_diagnose(location, SEVERITY_WARNING, message, NULL);
  }
  report_notes(c, location, log, kernel->symbol);
}

// Inline PTX is not checked before ptxas, which knows only the lines of its own input. So the
// kernels are compiled once more, with each piece numbered.
static void locate_refusal(Generator *c) {
  Algebra again = {.arena = c->g.arena};
  const char *ptxas = c->ptxas->program;
  Ops pieces = cute_inline_ptx_number(again.arena, c->list.module);
  if (pieces.count == 0)
    return;
  DeviceImage image = {.target = c->target->name,
                       .ptx = cute_codegen_ptx(&again, &c->device, c->target, &c->list)};
  cute_unit_close(&c->device);
  cute_ptxas_close(c->ptxas);
  cute_ptxas_start(&again, c->ptxas, ptxas, &image, false);
  if (again.error)
    return;
  PtxasResult result = cute_ptxas_finish(again.arena, c->ptxas);
  int piece = cute_inline_ptx_blame(image.ptx.data, result.line);
  if (piece >= 0 && piece < pieces.count)
    c->location = mlirOperationGetLocation(pieces.items[piece]);
}

static void finish_device_code(Generator *c) {
  if (c->g.error || !c->ptxas->ptx)
    return;
  PtxasResult result = cute_ptxas_finish(c->g.arena, c->ptxas);
  c->location = kernel_location(c);
  if (result.is_too_old && c->request->product != PRODUCT_CUBIN)
    return; // the driver will assemble the PTX
  if (result.failure) {
    if (result.line && !result.is_too_old)
      locate_refusal(c);
    c->note = result.complaints;
    cute_fail(&c->g, "%s", result.failure);
    return;
  }
  c->artifact->image.cubin = result.cubin;
  report_notes(c, c->location, result.log, NULL);
  for (int i = 0; i < c->list.count; i++)
    report_on_kernel(c, i, result.log);
}

static void generate(void *data) {
  Generator *c = data;
  const CompileRequest *request = c->request;
  Artifact *artifact = c->artifact;
  artifact->target = c->target->name;
  artifact->simulated = request->simulate;
  artifact->checked = request->check;
  artifact->image = (DeviceImage){.target = c->target->name, .ptx = {"", 0}};
  describe_entry(c);
  describe_kernels(c);
  if (c->g.error)
    return;
  c->reported = !mlirOperationVerify(c->module);
  if (c->reported)
    return;

  if (!request->simulate && c->list.count > 0)
    start_device_code(c);
  // ptxas is at work meanwhile.
  if (request->product == PRODUCT_CALLABLE && !c->g.error) {
    NativeCode code = {.module = c->module,
                       .entry = artifact->entry,
                       .symbol = request->code_symbol ? request->code_symbol : "cute_code",
                       .simulated = request->simulate ? &c->list : NULL};
    artifact->host_object = cute_codegen_native(&c->g, &c->host, &code);
  }
  cute_unit_close(&c->host);
  finish_device_code(c);
}

bool cute_generate_artifact(const CompileRequest *request, MlirOperation module,
                            const Target *target, PtxasRun *ptxas, Artifact *artifact) {
  Generator c = {request,
                 module,
                 target,
                 ptxas,
                 artifact,
                 .g = {.arena = &artifact->arena},
                 .location = mlirOperationGetLocation(module)};
  if (!cute_arena_guard(&artifact->arena, generate, &c))
    c.g.error = "out of memory";
  cute_unit_close(&c.device);
  cute_unit_close(&c.host);
  if (c.g.error)
    cute_diagnose(c.location, SEVERITY_ERROR, c.g.error, c.note);
  return !c.g.error && !c.reported;
}
