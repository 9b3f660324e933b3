// The --arg options as the arguments of an entry: aliases are resolved, and fields become structs.
#include "tools/arguments.h"

#include "runtime/file.h"

#include <stdlib.h>
#include <string.h>

#define PATH_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ_0123456789."

static bool read_path(ArgumentItem *item, const char *text, size_t length) {
  item->path = strndup(text, length);
  item->parts = calloc(length + 2, 1); // an empty part ends them
  if (!item->path || !item->parts)
    return cute_tool_fail("out of memory");
  if (text[0] == '.' || text[length - 1] == '.' || strstr(item->path, ".."))
    return cute_tool_fail("argument '%s': a name has an empty part", text);
  for (size_t i = 0; i < length; i++)
    item->parts[i] = text[i] == '.' ? '\0' : text[i];
  return true;
}

// `name` is that of an earlier --arg, or its position from 0.
static bool resolve_alias(const Arguments *arguments, ArgumentItem *item, const char *name) {
  char *end;
  long position = strtol(name, &end, 10);
  for (const ArgumentItem *other = arguments->items; other < item; other++) {
    if (*name && !*end ? position == other - arguments->items
                       : other->path && strcmp(other->path, name) == 0) {
      item->input = other->input;
      item->is_alias = true;
      return true;
    }
  }
  return cute_tool_fail("'%%%s' names no earlier --arg", name);
}

static bool parse_item(Arguments *arguments, ArgumentItem *item, const char *text,
                       CuteSpace space) {
  size_t length = strspn(text, PATH_CHARACTERS);
  bool named = length && text[length] == '=';
  if (named && !read_path(item, text, length))
    return false;
  const char *value = named ? text + length + 1 : text;
  if (value[0] == '%')
    return resolve_alias(arguments, item, value + 1);
  item->input = cute_input_parse(text, space);
  return item->input || cute_tool_report();
}

typedef struct Nesting {
  Arguments *arguments;
  CuteArgument *spare; // the next room for a struct's fields
} Nesting;

// Finds or adds the member called `part` among `*count` members, and goes on with the next part.
static bool place(Nesting *nesting, ArgumentItem *item, const char *part, CuteArgument *members,
                  int *count) {
  int index = 0;
  while (index < *count && !(part && members[index].name && !strcmp(members[index].name, part)))
    index++;
  if (members == nesting->arguments->list)
    item->argument = index;
  CuteArgument *member = &members[index];
  const char *next = part ? part + strlen(part) + 1 : "";
  if (index < *count && (!*next || member->kind != CUTE_ARGUMENT_STRUCT))
    return cute_tool_fail("'%s' is given twice", part);
  if (index == *count) {
    ++*count;
    member->name = part;
    if (!*next) {
      item->slot = member;
      return true;
    }
    member->kind = CUTE_ARGUMENT_STRUCT;
    member->as.list.items = nesting->spare;
    nesting->spare += nesting->arguments->item_count;
  }
  return place(nesting, item, next, (CuteArgument *)member->as.list.items, &member->as.list.count);
}

bool cute_arguments_parse(Arguments *arguments, const Option *option, CuteSpace space) {
  size_t count = (size_t)option->count, lists = 1;
  for (size_t i = 0; i < count; i++)
    for (const char *at = option->values[i]; *at && *at != '='; at++)
      lists += *at == '.';
  *arguments = (Arguments){.items = calloc(count + 1, sizeof(ArgumentItem)),
                           .list = calloc(lists * count + 1, sizeof(CuteArgument))};
  if (!arguments->items || !arguments->list)
    return cute_tool_fail("out of memory");
  arguments->item_count = option->count;
  Nesting nesting = {arguments, arguments->list + count};
  for (size_t i = 0; i < count; i++) {
    ArgumentItem *item = &arguments->items[i];
    if (!parse_item(arguments, item, option->values[i], space) ||
        !place(&nesting, item, item->parts, arguments->list, &arguments->count))
      return false;
  }
  cute_arguments_refresh(arguments);
  return true;
}

void cute_arguments_refresh(const Arguments *arguments) {
  for (const ArgumentItem *item = arguments->items; item < arguments->items + arguments->item_count;
       item++)
    *item->slot = cute_argument_named(item->slot->name, *cute_input_argument(item->input));
}

void cute_arguments_destroy(Arguments *arguments) {
  for (int i = 0; i < arguments->item_count; i++) {
    ArgumentItem *item = &arguments->items[i];
    if (!item->is_alias)
      cute_input_destroy(item->input);
    free(item->path);
    free(item->parts);
  }
  free(arguments->items);
  free(arguments->list);
}

bool cute_tool_check_output(const char *output, const char *source, const CuteProgram *program,
                            const Arguments *arguments, const CuteInput *saved) {
  bool ok = cute_file_check_spares(output, source) &&
            (!program || cute_file_check_spares(output, cute_program_path(program)));
  for (int i = 0; ok && program && cute_program_import(program, i); i++)
    ok = cute_file_check_spares(output, cute_program_import(program, i));
  for (int i = 0; ok && i < arguments->item_count; i++)
    ok = arguments->items[i].input == saved ||
         cute_file_check_spares(output, cute_input_path(arguments->items[i].input));
  return ok || cute_tool_report();
}
