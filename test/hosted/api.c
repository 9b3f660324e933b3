// The headers of cute-c/, as a host uses them.
#include "test/hosted/toy.h"
#include "test/unit/check.h"

#include <cute-c/Compile.h>
#include <cute-c/Dialect.h>
#include <cute-c/Ops.h>
#include <cute-c/Types.h>
#include <cute/function.h>
#include <mlir-c/BuiltinTypes.h>
#include <mlir-c/Diagnostics.h>

static MlirContext context;
static MlirLocation here;
static char printed[4096], reported[1024];

static MlirStringRef ref(const char *text) { return mlirStringRefCreateFromCString(text); }

static void print_part(MlirStringRef part, void *data) {
  char *text = data;
  size_t size = text == printed ? sizeof printed : sizeof reported, used = strlen(text);
  snprintf(text + used, size - used, "%.*s", (int)part.length, part.data);
}

static MlirLogicalResult on_diagnostic(MlirDiagnostic diagnostic, void *unused) {
  (void)unused;
  *reported = 0;
  mlirLocationPrint(mlirDiagnosticGetLocation(diagnostic), print_part, reported);
  mlirDiagnosticPrint(diagnostic, print_part, reported);
  return mlirLogicalResultSuccess();
}

static const char *text_of(MlirType type) {
  *printed = 0;
  if (!mlirTypeIsNull(type))
    mlirTypePrint(type, print_part, printed);
  return printed;
}

static MlirType literal(const char *text) { return cuteLiteralTypeGet(here, ref(text)); }

static void test_tuples(void) {
  MlirType four = cuteTupleTypeGetLeaf(here, CuteTypeKindShape, cute_static_int(4));
  MlirType rows = cuteTupleTypeGetLeaf(here, CuteTypeKindShape, cute_sym_int64(8));
  MlirType shape = cuteTupleTypeGet(here, CuteTypeKindShape, 2, (MlirType[]){four, rows});
  CHECK_TEXT(text_of(shape), "!cute.shape<\"(4,?{i64 div=8})\">");
  CHECK(cuteTypeGetKind(shape) == CuteTypeKindShape && cuteTypeGetNumDynamicLeaves(shape) == 1);
  CHECK(cuteTupleTypeIsList(shape) && cuteTupleTypeGetRank(shape) == 2);
  CHECK(mlirTypeEqual(cuteTupleTypeGetMode(shape, 1), rows));
  CHECK(cuteTupleTypeGetInt(rows).width == 64 && cuteTupleTypeGetInt(rows).value == 8);
  CHECK(cuteTupleTypeIsUnderscore(cuteCoordTypeGetUnderscore(context)));

  MlirType basis = cuteStrideTypeGetBasis(here, cute_static_int(4), 2, (int[]){0, 1});
  CHECK_TEXT(text_of(basis), "!cute.stride<\"4@1@0\">");
  CHECK(cuteTupleTypeGetBasisDepth(basis) == 2 && cuteTupleTypeGetBasisMode(basis, 1) == 1);
  CHECK(cuteTypeGetKind(mlirF32TypeGet(context)) == CuteTypeKindForeign);
}

static void test_layouts(void) {
  MlirType layout = cuteLayoutTypeGet(here, literal("(8,64)"), literal("(64,1)"));
  CHECK(mlirTypeEqual(layout, mlirTypeParseGet(context, ref("!cute.layout<\"(8,64):(64,1)\">"))));
  CHECK_TEXT(text_of(cuteLayoutTypeGetShape(layout)), "!cute.shape<\"(8,64)\">");
  CHECK_TEXT(text_of(cuteLayoutTypeGetStride(layout)), "!cute.stride<\"(64,1)\">");

  MlirType modes[] = {literal("4:1"), cuteCoordTypeGetUnderscore(context)};
  MlirType tile = cuteTileTypeGet(here, 2, modes);
  CHECK_TEXT(text_of(tile), "!cute.tile<\"[4:1;_]\">");
  CHECK(cuteTileTypeGetRank(tile) == 2 && mlirTypeEqual(cuteTileTypeGetMode(tile, 0), modes[0]) &&
        mlirTypeEqual(cuteTileTypeGetMode(tile, 1), modes[1]));

  MlirType swizzle = cuteSwizzleTypeGet(here, 2, 4, 3);
  CHECK(cuteSwizzleTypeGetBits(swizzle) == 2 && cuteSwizzleTypeGetBase(swizzle) == 4 &&
        cuteSwizzleTypeGetShift(swizzle) == 3);
  MlirType composed = cuteComposedLayoutTypeGet(here, swizzle, literal("0"), layout);
  CHECK_TEXT(text_of(composed), "!cute.composed_layout<\"S<2,4,3> o 0 o (8,64):(64,1)\">");
  CHECK(mlirTypeEqual(cuteComposedLayoutTypeGetInner(composed), swizzle) &&
        mlirTypeEqual(cuteComposedLayoutTypeGetOffset(composed), literal("0")) &&
        mlirTypeEqual(cuteComposedLayoutTypeGetOuter(composed), layout));
}

static void test_tensors_and_constants(void) {
  MlirType f16 = mlirF16TypeGet(context), swizzle = literal("S<3,4,3>");
  MlirType pointer = cutePointerTypeGet(here, f16, CUTE_SPACE_SMEM, 1024, swizzle);
  CHECK_TEXT(text_of(pointer), "!cute.ptr<f16, smem, align<1024>, S<3,4,3>>");
  CHECK(mlirTypeEqual(cutePointerTypeGetElementType(pointer), f16) &&
        cutePointerTypeGetSpace(pointer) == CUTE_SPACE_SMEM &&
        mlirTypeEqual(cutePointerTypeGetSwizzle(pointer), swizzle));
  pointer = cutePointerTypeGet(here, f16, CUTE_SPACE_GMEM, 0, (MlirType){0});
  CHECK(cutePointerTypeGetAlignment(pointer) == 2 && !cutePointerTypeGetSwizzle(pointer).ptr);
  MlirType tensor = cuteTensorTypeGet(here, pointer, literal("?:1"));
  CHECK(mlirTypeEqual(cuteTensorTypeGetIterator(tensor), pointer) &&
        mlirTypeEqual(cuteTensorTypeGetLayout(tensor), literal("?:1")));

  MlirType types[] = {cuteConstTypeGetBool(context, true),
                      cuteConstTypeGetFloat(context, 1.5),
                      cuteConstTypeGetString(here, ref("text")),
                      cuteConstTypeGetType(here, f16),
                      cuteConstTypeGetFunction(here, ref("relu")),
                      cuteConstTypeGetNone(context),
                      cuteTensorMapTypeGet(context)};
  CHECK(cuteConstTypeGetTruth(types[0]) && cuteConstTypeGetNumber(types[1]) == 1.5);
  CHECK(mlirStringRefEqual(cuteConstTypeGetText(types[2]), ref("text")));
  CHECK(mlirTypeEqual(cuteConstTypeGetElementType(types[3]), f16));
  MlirStringRef names[] = {ref("f"), ref("nothing"), ref("map")};
  MlirType record = cuteRecordTypeGet(here, CuteTypeKindStruct, 3, names, types + 4);
  CHECK_TEXT(text_of(record),
             "!cute.struct<f = const<@relu>, nothing = const<none>, map = tensor_map>");
  CHECK(cuteRecordTypeGetNumFields(record) == 3 &&
        mlirStringRefEqual(cuteRecordTypeGetFieldName(record, 1), names[1]) &&
        mlirTypeEqual(cuteRecordTypeGetFieldType(record, 2), types[6]));
}

static void test_bad_types(void) {
  CHECK(!cuteLayoutTypeGet(here, literal("(4,8)"), literal("1")).ptr);
  CHECK_CONTAINS(reported, "\"host.toy\":3:14");
  CHECK(!cuteTensorTypeGet(here, literal("4:1"), literal("4:1")).ptr);
  CHECK_CONTAINS(reported, "must be a pointer or an int_tuple, not layout<\"4:1\">");
  CHECK(!cuteTupleTypeGetLeaf(here, CuteTypeKindShape, (CuteInt){1, 16, 0}).ptr);
  CHECK_CONTAINS(reported, "32 or 64 bits");
  CHECK(!cuteTupleTypeGet(here, CuteTypeKindTensor, 0, NULL).ptr);
  CHECK(!cutePointerTypeGet(here, mlirF32TypeGet(context), CUTE_SPACE_GMEM, 3, (MlirType){0}).ptr);
  CHECK(!cuteLayoutTypeGet(here, literal("(4,"), literal("1")).ptr);
}

static MlirValue place(MlirBlock block, MlirOperation op) {
  if (!CHECK_THAT(op.ptr != NULL, "%s", reported))
    exit(check_status());
  mlirBlockAppendOwnedOperation(block, op);
  return mlirOperationGetNumResults(op) ? mlirOperationGetResult(op, 0) : (MlirValue){0};
}

static CuteOpState state(const char *name, intptr_t count, const MlirValue *operands) {
  return (CuteOpState){
      .location = here, .name = ref(name), .nOperands = count, .operands = operands};
}

static void test_inference(void) {
  MlirBlock block = mlirBlockCreate(0, NULL, NULL);
  MlirValue operands[] = {place(block, cuteStaticOpCreate(here, literal("(4,8):(1,10)"))),
                          place(block, cuteStaticOpCreate(here, literal("2:2"))),
                          place(block, cuteStaticOpCreate(here, literal("4:3")))};
  CuteOpState op = state("cute.composition", 2, operands);
  CHECK_TEXT(text_of(mlirValueGetType(place(block, cuteOpCreate(&op)))), "!cute.layout<\"2:2\">");
  op = state("size", 1, operands);
  op.nParameters = 1;
  op.parameters = (int64_t[]){1};
  CHECK_TEXT(text_of(mlirValueGetType(place(block, cuteOpCreate(&op)))), "!cute.int_tuple<\"8\">");

  MlirValue extents = place(block, cuteStaticOpCreate(here, literal("(4,8)")));
  op = state("make_identity_layout", 1, &extents); // which takes a shape
  CHECK_TEXT(text_of(mlirValueGetType(place(block, cuteOpCreate(&op)))),
             "!cute.layout<\"(4,8):(1@0,1@1)\">");

  operands[1] = operands[2];
  op = state("composition", 2, operands);
  CHECK(!cuteOpCreate(&op).ptr);
  CHECK_CONTAINS(reported, "\"host.toy\":3:14)'cute.composition' op ");
  op = state("nonesuch", 0, NULL);
  CHECK(!cuteOpCreate(&op).ptr);
  CHECK_CONTAINS(reported, "there is no op 'cute.nonesuch'");
  CHECK(!cuteStaticOpCreate(here, literal("?")).ptr);
  mlirBlockDestroy(block);
}

static MlirBlock body_of(MlirOperation op, intptr_t region) {
  return mlirRegionGetFirstBlock(mlirOperationGetRegion(op, region));
}

static MlirValue generic(MlirBlock block, const char *name, intptr_t count,
                         const MlirValue *operands, intptr_t results) {
  CuteOpState op = state(name, count, operands);
  return place(block, cuteOpCreateGeneric(&op, results));
}

// Calls the module's entry with one integer. NULL, or what went wrong.
static const char *run(MlirModule module, int64_t number) {
  CuteCompiler *compiler = cute_compiler_create();
  cute_compiler_set_device(compiler, (DLDevice){kDLCPU, 0});
  CuteArgument argument = cute_argument_int(number);
  CuteProgram *program = cuteModuleCompile(compiler, module, NULL, &argument, 1);
  CuteFunction *function = program ? cute_function_load(program) : NULL;
  bool ran = function && !cute_function_call(function, &argument, 1, CUTE_DEVICE_AUTO, NULL);
  cute_function_destroy(function);
  cute_program_destroy(program);
  cute_compiler_destroy(compiler);
  return ran ? NULL : cute_error_message();
}

// Sums the integers below n, and doubles the sum until it reaches 100. Asserts that it gets 160.
static void test_loops(void) {
  MlirModule module = mlirModuleCreateEmpty(here);
  MlirOperation main = cuteFunctionOpCreate(here, CuteFunctionKindPublic, ref("main"), 1,
                                            (MlirStringRef[]){ref("n")}, NULL);
  place(mlirModuleGetBody(module), main);
  MlirBlock top = body_of(main, 0);
  MlirValue zero = place(top, cuteStaticOpCreate(here, literal("0")));
  MlirValue one = place(top, cuteStaticOpCreate(here, literal("1")));
  MlirValue limit = place(top, cuteStaticOpCreate(here, literal("100")));
  MlirValue expected = place(top, cuteStaticOpCreate(here, literal("160")));

  MlirOperation loop =
      cuteForOpCreate(here, false, zero, mlirBlockGetArgument(top, 0), one, 1, &zero);
  MlirValue sum = place(top, loop);
  MlirBlock body = body_of(loop, 0);
  MlirValue terms[] = {mlirBlockGetArgument(body, 0), mlirBlockGetArgument(body, 1)};
  generic(body, "yield", 1, (MlirValue[]){generic(body, "add", 2, terms, 1)}, 0);

  loop = cuteWhileOpCreate(here, 1, &sum);
  MlirValue result = place(top, loop);
  body = body_of(loop, 0);
  MlirValue below = generic(body, "lt", 2, (MlirValue[]){mlirBlockGetArgument(body, 0), limit}, 1);
  generic(body, "yield", 1, &below, 0);
  body = body_of(loop, 1);
  terms[0] = terms[1] = mlirBlockGetArgument(body, 0);
  generic(body, "yield", 1, (MlirValue[]){generic(body, "add", 2, terms, 1)}, 0);

  MlirValue claim[] = {
      generic(top, "eq", 2, (MlirValue[]){result, expected}, 1),
      place(top, cuteStaticOpCreate(here, cuteConstTypeGetString(here, ref("it is {}")))), result};
  generic(top, "assert", 3, claim, 0);
  generic(top, "return", 0, NULL, 0);
  CHECK_THAT(mlirOperationVerify(mlirModuleGetOperation(module)), "%s", reported);
  CHECK_THAT(!run(module, 5), "%s", cute_error_message());
  CHECK_TEXT(run(module, 6), "host.toy:3:14: error: it is 120");
  mlirModuleDestroy(module);
}

static void test_own_dialect(void) {
  MlirModule module = mlirModuleCreateParse(
      context, ref("func.func @main(%n: i32) {\n"
                   "  %layout = cute.static : !cute.layout<\"(4,8):(1,4)\">\n"
                   "  \"toy.show_size\"(%layout) : (!cute.layout<\"(4,8):(1,4)\">) -> ()"
                   "      loc(\"host.toy\":7:1)\n"
                   "  return\n"
                   "}"));
  CHECK_CONTAINS(run(module, 0), "host.toy:7:1: error: the compiler does not know the dialect of "
                                 "'toy.show_size'");
  MlirPassManager manager = mlirPassManagerCreate(context);
  CHECK(mlirLogicalResultIsSuccess(
      mlirOpPassManagerAddPipeline(mlirPassManagerGetAsOpPassManager(manager),
                                   ref("toy-lower,cute-fold-static"), print_part, reported)));
  CHECK(
      mlirLogicalResultIsSuccess(mlirPassManagerRunOnOp(manager, mlirModuleGetOperation(module))));
  CHECK_THAT(!run(module, 0), "%s", cute_error_message()); // prints 32
  mlirPassManagerDestroy(manager);
  mlirModuleDestroy(module);

  CutePass twin = toy_lowering;
  CHECK(mlirLogicalResultIsFailure(cuteRegisterPass(&twin)));
  twin.name = "cute-to-base";
  CHECK(mlirLogicalResultIsFailure(cuteRegisterPass(&twin)));
}

int test_api(MlirDialectRegistry registry) {
  cuteRegisterDialects(registry);
  cuteRegisterPasses();
  context = mlirContextCreateWithRegistry(registry, true);
  mlirContextAttachDiagnosticHandler(context, on_diagnostic, NULL, NULL);
  here = mlirLocationFileLineColGet(context, ref("host.toy"), 3, 14);
  test_tuples();
  test_layouts();
  test_tensors_and_constants();
  test_bad_types();
  test_inference();
  test_loops();
  test_own_dialect();
  mlirContextDestroy(context);
  return check_status();
}
