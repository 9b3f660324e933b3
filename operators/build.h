// Compiles kernel files for an operator of any family, once for each recipe.
#ifndef CUTE_OPERATORS_BUILD_H
#define CUTE_OPERATORS_BUILD_H

#include "layout/arena.h"

#include <cute/operators.h>

enum { MOST_PARAMETERS = 64, MOST_FAKE_TENSORS = 32 };

// The arguments of one compile, whose arena has a guard.
typedef struct Ingredients {
  Arena arena;
  CuteArgument arguments[MOST_PARAMETERS]; // those known only at run time, each with its name
  int count;
  const char *constants; // as CuteVariant's parameters
  CuteTensor *fakes[MOST_FAKE_TENSORS];
  int fake_count;
} Ingredients;

// Takes over a fake tensor until the compile ends. NULL, from a failure, gives false.
bool cute_ingredients_tensor(Ingredients *ingredients, CuteTensor *fake, CuteArgument *argument);

typedef struct Recipe {
  // With the hook and its source, all that the code depends on beyond the operator. No padding.
  const void *key;
  size_t key_size;
  bool simulated;
  const char *path, *entry;
  // Unless it is NULL, the function `hook` is given to the entry's `parameter`. It is defined by
  // the user's `source`, or without one by the kernel file.
  const char *parameter, *hook, *source;
  bool (*gather)(Ingredients *ingredients, const void *data);
  const void *data;
  bool may_spill; // its design accepts that, so the user is not warned
} Recipe;

// The code, which is compiled when it is first asked for. Records a failure.
CuteFunction *cute_build_find(CuteOperator *op, const Recipe *recipe);
// Whether `hook` can name a function of a user's source that is compiled beside `entry`.
bool cute_hook_check(const char *parameter, const char *hook, const char *entry);

struct Build;
void cute_builds_destroy(struct Build *builds);

#endif
