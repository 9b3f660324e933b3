// The names of PTX in their scopes. A register gets its place when it is first used, so a frame
// grows with the text and not with what it declares.
#include "sim/ptx/parser.h"

#include <ctype.h>
#include <stdlib.h>

enum { FIRST_BUCKETS = 8, MAX_SCOPE_DEPTH = 128, MAX_INDEX_DIGITS = 10 };

static PtxName **bucket_of(const PtxParser *p, const PtxScope *scope, const char *text,
                           size_t length) {
  uint64_t hash = (uintptr_t)scope;
  for (size_t i = 0; i < length; i++)
    hash = (hash ^ (unsigned char)text[i]) * 0x9e3779b97f4a7c15U;
  return &p->buckets[hash >> 32 & (p->bucket_count - 1)];
}

static PtxName *find(const PtxParser *p, const PtxScope *scope, PtxNameKind kind, const char *text,
                     size_t length) {
  PtxName *name = p->buckets ? *bucket_of(p, scope, text, length) : NULL;
  while (name && (name->scope != scope || name->kind != kind ||
                  strncmp(name->text, text, length) != 0 || name->text[length]))
    name = name->next;
  return name;
}

PtxName *cute_names_find(const PtxParser *p, const PtxScope *scope, PtxNameKind kind,
                         const char *text) {
  return find(p, scope, kind, text, strlen(text));
}

static void insert(const PtxParser *p, PtxName *name) {
  PtxName **bucket = bucket_of(p, name->scope, name->text, strlen(name->text));
  name->next = *bucket;
  *bucket = name;
}

static void grow(PtxParser *p) {
  PtxName **old = p->buckets;
  size_t count = p->bucket_count;
  p->bucket_count = count ? 4 * count : FIRST_BUCKETS;
  p->buckets = CUTE_NEW(p->arena, PtxName *, p->bucket_count);
  for (size_t i = 0; i < count; i++)
    for (PtxName *name = old[i], *next; name; name = next) {
      next = name->next;
      insert(p, name);
    }
}

PtxName *cute_names_add(PtxParser *p, const PtxScope *scope, PtxNameKind kind, const char *text) {
  if (p->name_count++ == p->bucket_count)
    grow(p);
  PtxName *name = CUTE_NEW(p->arena, PtxName, 1);
  *name = (PtxName){.text = text, .scope = scope, .kind = kind};
  insert(p, name);
  return name;
}

PtxName *cute_names_declare(PtxParser *p, PtxNameKind kind, const char *text) {
  if (cute_names_find(p, p->scope, kind, text))
    cute_lex_fail(p, "'%s' is declared twice in one scope", text);
  return cute_names_add(p, p->scope, kind, text);
}

// The prefix of a range may itself end with digits.
static PtxName *find_in_range(PtxParser *p, const PtxScope *scope, const char *text) {
  size_t length = strlen(text);
  for (size_t prefix = length ? length - 1 : 0;
       prefix && length - prefix <= MAX_INDEX_DIGITS && isdigit((unsigned char)text[prefix]);
       prefix--) {
    const PtxName *range = find(p, scope, NAME_RANGE, text, prefix);
    if (!range || strtoull(text + prefix, NULL, 10) >= range->count ||
        (text[prefix] == '0' && text[prefix + 1]))
      continue;
    PtxName *name = cute_names_add(p, scope, NAME_VALUE, text);
    name->value = range->value;
    name->is_wide = range->is_wide;
    return name;
  }
  return NULL;
}

// A module has no $N, so its registers take the kind that is quickest to read. VALUE_LOCAL always
// has room for 128 bits.
static void place_register(PtxParser *p, PtxName *name) {
  bool is_local = name->is_wide || !p->directive;
  name->value.kind = is_local ? VALUE_LOCAL : VALUE_OPERAND;
  name->value.value = (uint64_t)p->code->local_count;
  p->code->local_count += 1 + is_local;
  if (!p->directive && p->code->local_count > MAX_LOCALS)
    cute_lex_fail(p, "the simulator takes at most %d registers in one piece of inline PTX",
                  MAX_LOCALS / 2);
}

bool cute_names_value(PtxParser *p, const char *text, PtxValue *value) {
  PtxName *name = NULL;
  for (const PtxScope *scope = p->scope; scope && !name; scope = scope->outer) {
    name = cute_names_find(p, scope, NAME_VALUE, text);
    name = name ? name : find_in_range(p, scope, text);
  }
  if (name && name->value.kind == VALUE_NONE)
    place_register(p, name);
  if (name)
    *value = name->value;
  return name;
}

void cute_names_open_scope(PtxParser *p) {
  PtxScope *scope = CUTE_NEW(p->arena, PtxScope, 1);
  *scope = (PtxScope){p->scope, p->scope ? p->scope->depth + 1 : 0};
  p->scope = scope;
  if (scope->depth > MAX_SCOPE_DEPTH)
    cute_lex_fail(p, "scopes nest at most %d deep", MAX_SCOPE_DEPTH);
}

void cute_names_jump(PtxParser *p, PtxValue *target) {
  const char *label = cute_lex_word(p);
  CUTE_PUSH(p->arena, p->jumps, p->jump_count, ((PtxJump){label, p->token, p->scope, target}));
}

void cute_names_resolve(PtxParser *p) {
  for (const PtxJump *jump = p->jumps; p->jump_count; p->jump_count--, jump++) {
    const PtxName *label = NULL;
    for (const PtxScope *scope = jump->scope; scope && !label; scope = scope->outer)
      label = cute_names_find(p, scope, NAME_LABEL, jump->label);
    p->token = label ? p->token : jump->at;
    if (label)
      *jump->target = label->value;
    else
      cute_lex_fail(p, "there is no label '%s'", jump->label);
  }
  p->jumps = NULL;
}
