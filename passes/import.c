// cute-import: gathers the imported files' functions into the module.
#include "passes/import.h"

#include "dialect/expression.h"
#include "dialect/glue.h"
#include "passes/run.h"

#include <errno.h>
#include <limits.h>
#include <mlir-c/BuiltinAttributes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

enum { LIMIT_IMPORT_DEPTH = 100 };

// What a name means in a file, and how many imports away that is defined.
typedef struct Meaning {
  MlirAttribute written;
  MlirAttribute actual; // an empty string if that is ambiguous; a unit if it is another's own
  int distance;
  bool is_private;
} Meaning;

typedef struct File {
  const char *path, *identity;
  const struct File *importer; // while it is being read
  bool finished;
  int count;
  Meaning *meanings;
  Map indices; // written name to its index
} File;

struct Importer {
  Builder *b;
  const ImportOptions *options;
  MlirOperation root;
  Map taken; // the names in the root
  int file_count;
  File **files;
};

// ---- Files

// The source file of a location, or "" if it has none.
static const char *source_path(Arena *arena, MlirLocation location) {
  while (mlirLocationIsACallSite(location))
    location = mlirLocationCallSiteGetCallee(location);
  if (!mlirLocationIsAFileLineColRange(location))
    return "";
  MlirStringRef name = mlirIdentifierStr(mlirLocationFileLineColRangeGetFilename(location));
  const char *path = cute_arena_string(arena, name.data, name.length);
  const char *split = "within split at "; // cute-opt --split-input-file
  return strncmp(path, split, strlen(split)) == 0 ? path + strlen(split) : path;
}

static const char *identity_of(Arena *arena, const char *path) {
  char resolved[PATH_MAX];
  return realpath(path, resolved) ? cute_arena_string(arena, resolved, strlen(resolved)) : "";
}

static const char *find_file(Importer *im, const char *name) {
  Arena *arena = im->b->g->arena;
  const char *importing = source_path(arena, im->b->location);
  const char *slash = strrchr(importing, '/');
  const char *searched = "";
  for (int i = -1; i < im->options->directory_count; i++) {
    const char *directory = slash ? cute_arena_string(arena, importing, slash - importing) : ".";
    if (i >= 0)
      directory = im->options->directories[i];
    const char *path = *name == '/' ? name : cute_arena_format(arena, "%s/%s", directory, name);
    if (im->options->on_import)
      im->options->on_import(im->options->data, path);
    struct stat status;
    if (stat(path, &status) == 0 && S_ISREG(status.st_mode))
      return path;
    searched = cute_arena_format(arena, "%s%s%s", searched, i < 0 ? "" : ", ", directory);
  }
  cute_fail(im->b->g, "cannot find the import \"%s\" in %s; -I adds a folder", name, searched);
  return NULL;
}

static MlirModule read_module(Builder *b, const char *path) {
  struct stat status = {0};
  size_t size = stat(path, &status) == 0 ? (size_t)status.st_size : 0;
  char *text = CUTE_NEW(b->g->arena, char, size + 1);
  FILE *file = fopen(path, "rbe");
  bool whole = file && fread(text, 1, size, file) == size;
  int cause = errno;
  if (file)
    (void)fclose(file);
  if (!whole) {
    cute_fail(b->g, "cannot read %s: %s", path, strerror(cause));
    return (MlirModule){0};
  }
  MlirModule module =
      cute_module_parse(b->context, mlirStringRefCreate(text, size), cute_ref(path));
  if (!module.ptr)
    cute_fail(b->g, "cannot import %s, which has the error above", path);
  return module;
}

// ---- Names

static void learn(Importer *im, File *file, Meaning meaning) {
  Arena *arena = im->b->g->arena;
  const int *found = cute_map_get(&file->indices, KEY(meaning.written.ptr));
  if (!found) {
    CUTE_PUSH(arena, file->meanings, file->count, meaning);
    int *index = CUTE_NEW(arena, int, 1);
    *index = file->count - 1;
    cute_map_set(arena, &file->indices, KEY(meaning.written.ptr), index);
    return;
  }
  Meaning *known = &file->meanings[*found];
  if (meaning.distance < known->distance)
    *known = meaning;
  else if (meaning.distance == known->distance && meaning.actual.ptr != known->actual.ptr)
    known->actual = mlirStringAttrGet(im->b->context, cute_ref(""));
}

// A name that is taken gets a suffix with a `$`, which sources leave to the compiler.
static void claim_names(Importer *im, File *file, MlirOperation module) {
  Builder *b = im->b;
  EACH_OP (op, cute_op_body(module, 0)) {
    const char *name = cute_op_string(b->g->arena, op, "sym_name");
    if (!name)
      continue;
    MlirAttribute written = cute_op_attribute(op, "sym_name");
    MlirAttribute actual = written;
    // Two declarations of one outside function are the same function.
    bool is_declaration = mlirOperationGetNumRegions(op) && !cute_op_body(op, 0).ptr &&
                          cute_op_attribute(op, "function_type").ptr;
    for (int i = 1; !is_declaration && cute_map_get(&im->taken, KEY(actual.ptr)); i++)
      actual =
          mlirStringAttrGet(b->context, cute_ref(cute_arena_format(b->g->arena, "%s$%d", name, i)));
    if (actual.ptr != written.ptr) {
      (void)mlirSymbolTableReplaceAllSymbolUses(cute_ref(name), mlirStringAttrGetValue(actual),
                                                module);
      mlirOperationSetAttributeByName(op, cute_ref("sym_name"), actual);
    }
    if (!cute_map_get(&im->taken, KEY(actual.ptr)))
      cute_map_set(b->g->arena, &im->taken, KEY(actual.ptr), op.ptr);
    const char *visibility = cute_op_string(b->g->arena, op, "sym_visibility");
    bool is_private = !is_declaration && visibility && strcmp(visibility, "private") == 0;
    learn(im, file, (Meaning){written, actual, 0, is_private});
  }
}

static void record_renames(Importer *im, const File *file, Ops functions) {
  Builder *b = im->b;
  MlirNamedAttribute *renames = CUTE_NEW(b->g->arena, MlirNamedAttribute, file->count);
  int count = 0;
  for (const Meaning *m = file->meanings; m < file->meanings + file->count; m++)
    if (m->written.ptr != m->actual.ptr)
      renames[count++] = mlirNamedAttributeGet(
          mlirIdentifierGet(b->context, mlirStringAttrGetValue(m->written)), m->actual);
  for (int i = 0; count && i < functions.count; i++)
    mlirOperationSetAttributeByName(functions.items[i], cute_ref("cute_names"),
                                    mlirDictionaryAttrGet(b->context, count, renames));
}

// ---- Imports

static const File *import(Importer *im, const File *importer, const char *name, int depth);

// Resolves the imports of `module`, and returns its other ops.
static Ops gather(Importer *im, File *file, MlirOperation module, int depth) {
  Builder *b = im->b;
  Ops imports = {0};
  Ops others = {0};
  EACH_OP (op, cute_op_body(module, 0)) {
    Ops *list = cute_op_is(op, "cute.import") ? &imports : &others;
    CUTE_PUSH(b->g->arena, list->items, list->count, op);
  }
  if (!imports.count && !file->importer)
    return others;
  claim_names(im, file, module);
  for (int i = 0; i < imports.count && !b->g->error; i++) {
    b->location = mlirOperationGetLocation(imports.items[i]);
    const char *name = cute_op_expression(b->g, imports.items[i])->items[0].value->text;
    const File *imported = import(im, file, name, depth + 1);
    for (int j = 0; imported && j < imported->count; j++) {
      Meaning meaning = imported->meanings[j];
      meaning.distance++;
      if (meaning.is_private) {
        meaning.actual = mlirUnitAttrGet(b->context);
        meaning.distance = INT_MAX - 1;
      }
      learn(im, file, meaning);
    }
    if (!b->g->error)
      mlirOperationDestroy(imports.items[i]);
  }
  record_renames(im, file, others);
  return others;
}

static void fail_for_cycle(Importer *im, const File *importer, const File *again) {
  const char *chain = again->path;
  for (const File *file = importer; file; file = file == again ? NULL : file->importer)
    chain = cute_arena_format(im->b->g->arena, "%s -> %s", file->path, chain);
  cute_fail(im->b->g, "import cycle: %s", chain);
}

typedef struct Merge {
  Importer *im;
  File *file;
  MlirOperation module;
  int depth;
} Merge;

// Moves what the file defines into the root.
static void merge_file(void *data) {
  const Merge *merge = data;
  Importer *im = merge->im;
  Builder *b = im->b;
  Ops ops = gather(im, merge->file, merge->module, merge->depth);
  for (int i = 0; i < ops.count && !b->g->error; i++) {
    MlirOperation op = ops.items[i];
    MlirAttribute symbol = cute_op_attribute(op, "sym_name");
    if (!symbol.ptr || cute_map_get(&im->taken, KEY(symbol.ptr)) != op.ptr)
      continue;
    if (cute_op_is(op, "cute.func") || cute_op_is(op, "func.func"))
      mlirOperationSetAttributeByName(op, cute_ref("sym_visibility"),
                                      mlirStringAttrGet(b->context, cute_ref("private")));
    if (cute_op_is(op, "gpu.module"))
      mlirOperationSetAttributeByName(im->root, cute_ref("gpu.container_module"),
                                      mlirUnitAttrGet(b->context));
    mlirOperationRemoveFromParent(op);
    mlirBlockAppendOwnedOperation(cute_op_body(im->root, 0), op);
  }
}

static const File *import(Importer *im, const File *importer, const char *name, int depth) {
  Builder *b = im->b;
  const char *path = find_file(im, name);
  if (depth > LIMIT_IMPORT_DEPTH)
    cute_fail(b->g, "imports nest more than %d deep", LIMIT_IMPORT_DEPTH);
  if (b->g->error)
    return NULL;
  File *file = CUTE_NEW(b->g->arena, File, 1);
  *file = (File){.path = path, .identity = identity_of(b->g->arena, path), .importer = importer};
  for (int i = 0; i < im->file_count; i++) {
    if (strcmp(im->files[i]->identity, file->identity) != 0)
      continue;
    if (!im->files[i]->finished)
      fail_for_cycle(im, importer, im->files[i]);
    return b->g->error ? NULL : im->files[i];
  }
  CUTE_PUSH(b->g->arena, im->files, im->file_count, file);

  MlirModule module = read_module(b, path);
  if (!module.ptr)
    return NULL;
  // A guard of its own, so that the module is destroyed in any case.
  if (!cute_arena_guard(b->g->arena, merge_file,
                        &(Merge){im, file, mlirModuleGetOperation(module), depth}))
    b->g->error = "out of memory";
  mlirModuleDestroy(module);
  file->finished = true;
  return file;
}

static void import_all(Builder *b, MlirOperation module, const void *options) {
  Importer im = {.b = b, .options = options, .root = module};
  MlirOperation first = mlirBlockGetFirstOperation(cute_op_body(module, 0));
  if (!first.ptr)
    return;
  File root = {.path = source_path(b->g->arena, mlirOperationGetLocation(first))};
  root.identity = identity_of(b->g->arena, root.path);
  CUTE_PUSH(b->g->arena, im.files, im.file_count, &root);
  gather(&im, &root, module, 0);
}

bool cute_pass_import(MlirOperation module, const ImportOptions *options) {
  return cute_pass_run(module, import_all, options);
}

// ---- One function at a time

Importer *cute_importer_create(Builder *b, MlirOperation module, const ImportOptions *options) {
  Importer *im = CUTE_NEW(b->g->arena, Importer, 1);
  *im = (Importer){.b = b, .options = options, .root = module};
  return im;
}

const char *cute_importer_find(Importer *im, const char *path, const char *name) {
  Builder *b = im->b;
  static const File client = {.path = ""};
  MlirLocation location = b->location;
  int known = im->file_count;
  const File *file = import(im, &client, path, 1);
  b->location = location;
  if (b->g->error) {
    im->file_count = known; // so that another try reads them again
    return NULL;
  }
  const int *index =
      cute_map_get(&file->indices, KEY(mlirStringAttrGet(b->context, cute_ref(name)).ptr));
  if (!index) {
    cute_fail(b->g, "%s has no function @%s", file->path, name);
    return NULL;
  }
  Meaning meaning = file->meanings[*index];
  if (meaning.is_private || !mlirAttributeIsAString(meaning.actual)) {
    cute_fail(b->g, "@%s is private to the file that defines it", name);
    return NULL;
  }
  MlirStringRef actual = mlirStringAttrGetValue(meaning.actual);
  if (!actual.length)
    cute_fail(b->g, "@%s is ambiguous: two files that %s imports define it", name, file->path);
  return b->g->error ? NULL : cute_arena_string(b->g->arena, actual.data, actual.length);
}
