// Calls through TVM-FFI's calling convention. The declarations follow its stable C ABI, c_api.h.
#include "runtime/tvm_ffi.h"

#include "runtime/describe.h"
#include "runtime/driver.h"
#include "runtime/error.h"

#include <dlfcn.h>
#include <string.h>

enum {
  TVM_NONE = 0,
  TVM_INT = 1,
  TVM_BOOL = 2,
  TVM_FLOAT = 3,
  TVM_POINTER = 4,
  TVM_DTYPE = 5,
  TVM_DLTENSOR = 7,
  TVM_RAW_STRING = 8,
  TVM_SMALL_STRING = 11,
  TVM_STRING = 65,
  TVM_SHAPE = 69,
  TVM_TENSOR = 70,
  TVM_ARRAY = 71,
  TVM_LIST = 75,
};

// An object's header, and what follows it in the kinds that we read.
typedef struct TvmObject {
  uint64_t header[3];
  union {
    DLTensor tensor;
    struct {
      const void *items;
      int64_t count;
    } run;
  };
} TvmObject;

typedef struct TvmAny {
  int32_t type;
  uint32_t length;
  union {
    int64_t integer;
    double number;
    void *pointer;
    const TvmObject *object;
    DLDataType dtype;
    char bytes[8];
  };
} TvmAny;

// Looked up late, so that a library needs TVM-FFI only when it is called through it.
static void *find_function(void *_Atomic *cache, const char *name) {
  void *function = *cache;
  if (function)
    return function;
  function = dlsym(RTLD_DEFAULT, name);
  void *library = function ? NULL : dlopen("libtvm_ffi.so", RTLD_LAZY | RTLD_NOLOAD);
  return *cache = library ? dlsym(library, name) : function;
}

typedef struct TvmBytes {
  const char *data;
  size_t size;
} TvmBytes;

// The error gets no backtrace: TVM-FFI's first one takes a second in a process with large
// libraries.
int cute_tvm_ffi_raise(void) {
  static void *_Atomic caches[3];
  int (*create)(const TvmBytes *kind, const TvmBytes *message, const TvmBytes *backtrace,
                void **error) = find_function(&caches[0], "TVMFFIErrorCreate");
  void (*raise_error)(void *error) = find_function(&caches[1], "TVMFFIErrorSetRaised");
  int (*release)(void *error) = find_function(&caches[2], "TVMFFIObjectDecRef");
  const char *kind = cute_error_status() == CUTE_ERROR_ARGUMENT      ? "ValueError"
                     : cute_error_status() == CUTE_ERROR_INTERRUPTED ? "EnvErrorAlreadySet"
                                                                     : "RuntimeError";
  const char *message = cute_error_message();
  void *error = NULL;
  if (create && raise_error && release &&
      create(&(TvmBytes){kind, strlen(kind)}, &(TvmBytes){message, strlen(message)},
             &(TvmBytes){"", 0}, &error) == 0) {
    raise_error(error);
    release(error);
  }
  return -1;
}

bool cute_tvm_ffi_check_signals(void) {
  static void *_Atomic cache;
  int (*check)(void) = find_function(&cache, "TVMFFIEnvCheckSignals");
  return check && check();
}

bool cute_tvm_ffi_stream(int *device, void **stream) {
  static void *_Atomic cache;
  void *(*get_stream)(int32_t type, int32_t id) = find_function(&cache, "TVMFFIEnvGetStream");
  if (!get_stream)
    return CUTE_FAIL(CUTE_ERROR_DEVICE, "TVM-FFI's library is not loaded in this process");
  const Gpu *gpu = cute_gpu_find(*device);
  if (!gpu)
    return false;
  *device = gpu->ordinal;
  *stream = get_stream(kDLCUDA, *device);
  return true;
}

enum { MAX_VALUES = 512 };

typedef struct ArgumentWriter {
  CuteArgument *next, *end; // room for the arguments and their items
  int device, depth;
} ArgumentWriter;

static const CuteArgument *convert_all(ArgumentWriter *c, const void *values, int64_t count,
                                       int type);

static bool convert_tensor(ArgumentWriter *c, const DLTensor *tensor, CuteArgument *result) {
  if (tensor && c->device == CUTE_DEVICE_AUTO && cute_device_is_gpu(tensor->device))
    c->device = tensor->device.device_id;
  *result = cute_argument_dltensor(tensor);
  return true;
}

static bool convert(ArgumentWriter *c, const TvmAny *value, CuteArgument *result) {
  switch (value->type) {
  case TVM_DLTENSOR: return convert_tensor(c, value->pointer, result);
  case TVM_TENSOR: return convert_tensor(c, &value->object->tensor, result);
  case TVM_NONE: *result = (CuteArgument){.kind = CUTE_ARGUMENT_NONE}; return true;
  case TVM_INT: *result = cute_argument_int(value->integer); return true;
  case TVM_BOOL: *result = cute_argument_bool(value->integer); return true;
  case TVM_FLOAT: *result = cute_argument_float(value->number); return true;
  case TVM_DTYPE: *result = cute_argument_text(cute_dtype_name(value->dtype)); return true;
  case TVM_RAW_STRING: *result = cute_argument_text(value->pointer); return true;
  case TVM_SMALL_STRING: *result = cute_argument_text(value->bytes); return true;
  case TVM_STRING: *result = cute_argument_text(value->object->run.items); return true;
  case TVM_POINTER:
    *result = (CuteArgument){.kind = CUTE_ARGUMENT_POINTER, .as.pointer.address = value->pointer};
    return true;
  case TVM_SHAPE:
  case TVM_ARRAY:
  case TVM_LIST: {
    int64_t count = value->object->run.count;
    const CuteArgument *items = convert_all(c, value->object->run.items, count, value->type);
    *result = cute_argument_tuple(items, (int)count);
    return items;
  }
  default: return CUTE_REFUSE("a value of TVM-FFI's type %d cannot be an argument", value->type);
  }
}

static const CuteArgument *convert_all(ArgumentWriter *c, const void *values, int64_t count,
                                       int type) {
  if (count < 0 || count > c->end - c->next || ++c->depth > MAX_ARGUMENT_DEPTH) {
    cute_error_set(CUTE_ERROR_ARGUMENT, "a call takes at most %d values, nested %d deep",
                   MAX_VALUES, MAX_ARGUMENT_DEPTH);
    return NULL;
  }
  CuteArgument *items = c->next;
  c->next += count;
  for (int64_t i = 0; i < count; i++) {
    if (type == TVM_SHAPE)
      items[i] = cute_argument_int(((const int64_t *)values)[i]);
    else if (!convert(c, (const TvmAny *)values + i, &items[i]))
      return NULL;
  }
  c->depth--;
  return items;
}

int cute_tvm_ffi_call(Callee callee, const void *arguments, int32_t count, void *result) {
  CuteArgument room[MAX_VALUES];
  ArgumentWriter converter = {room, room + MAX_VALUES, CUTE_DEVICE_AUTO, 0};
  void *stream = NULL;
  if (!convert_all(&converter, arguments, count, TVM_ARRAY) ||
      (callee.launches_on_gpu && !cute_tvm_ffi_stream(&converter.device, &stream)) ||
      callee.call(callee.self, room, count, converter.device, stream) != CUTE_OK)
    return cute_tvm_ffi_raise();
  *(TvmAny *)result = (TvmAny){.type = TVM_NONE};
  return 0;
}
