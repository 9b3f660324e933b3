// Rewrites locations, each one once.
#include "compiler/short_paths.h"

#include "passes/run.h"

#include <string.h>

static MlirLocation shorten(Builder *b, Map *done, MlirLocation location);

static MlirLocation shorten_file(MlirContext context, MlirLocation location) {
  MlirStringRef path = mlirIdentifierStr(mlirLocationFileLineColRangeGetFilename(location));
  if (!path.length || *path.data != '/')
    return location;
  const char *name = (const char *)memrchr(path.data, '/', path.length) + 1;
  return mlirLocationFileLineColGet(context,
                                    mlirStringRefCreate(name, path.data + path.length - name),
                                    mlirLocationFileLineColRangeGetStartLine(location),
                                    mlirLocationFileLineColRangeGetStartColumn(location));
}

static MlirLocation shorten_parts(Builder *b, Map *done, MlirLocation location) {
  if (mlirLocationIsAFileLineColRange(location))
    return shorten_file(b->context, location);
  if (mlirLocationIsACallSite(location)) {
    MlirLocation callee = shorten(b, done, mlirLocationCallSiteGetCallee(location));
    return mlirLocationCallSiteGet(callee,
                                   shorten(b, done, mlirLocationCallSiteGetCaller(location)));
  }
  if (mlirLocationIsAName(location))
    return mlirLocationNameGet(b->context, mlirIdentifierStr(mlirLocationNameGetName(location)),
                               shorten(b, done, mlirLocationNameGetChildLoc(location)));
  if (!mlirLocationIsAFused(location))
    return location;
  unsigned count = mlirLocationFusedGetNumLocations(location);
  MlirLocation *parts = CUTE_NEW(b->g->arena, MlirLocation, count);
  mlirLocationFusedGetLocations(location, parts);
  for (unsigned i = 0; i < count; i++)
    parts[i] = shorten(b, done, parts[i]);
  return mlirLocationFusedGet(b->context, count, parts, mlirLocationFusedGetMetadata(location));
}

static MlirLocation shorten(Builder *b, Map *done, MlirLocation location) {
  MlirLocation result = {cute_map_get(done, KEY(location.ptr))};
  if (!result.ptr) {
    result = shorten_parts(b, done, location);
    cute_map_set(b->g->arena, done, KEY(location.ptr), result.ptr);
  }
  return result;
}

static void shorten_all(Builder *b, MlirOperation module, const void *unused) {
  (void)unused;
  Map done = {0};
  Ops ops = cute_ops_inside(b->g->arena, module);
  for (int i = 0; i < ops.count; i++)
    mlirOperationSetLocation(ops.items[i],
                             shorten(b, &done, mlirOperationGetLocation(ops.items[i])));
}

bool cute_shorten_paths(MlirOperation module) { return cute_pass_run(module, shorten_all, NULL); }
