// Turns what compiled code prints, and the checks that it fails, into text.
#include "runtime/format.h"

#include "layout/floats.h"

#include <inttypes.h>
#include <stdbool.h>
#include <string.h>

typedef struct FormatArguments {
  const char *bytes;
  size_t offset;
  int taken;
} FormatArguments;

static void take(FormatArguments *row, void *value, size_t size) {
  row->offset = (row->offset + size - 1) / size * size;
  memcpy(value, row->bytes + row->offset, size);
  row->offset += size;
  row->taken++;
}

// What stands between a '%' and its conversion character, such as "-8.*ll".
typedef struct Conversion {
  const char *options, *length, *character;
} Conversion;

static const char *skip_number(const char *at) {
  return at + (*at == '*' ? 1 : strspn(at, "0123456789"));
}

static Conversion scan_conversion(const char *options) {
  const char *length = skip_number(options + strspn(options, "-+ #0"));
  if (*length == '.')
    length = skip_number(length + 1);
  return (Conversion){options, length, length + strspn(length, "hlzjt")};
}

enum { LONGEST_CONVERSION = 32, SPEC_SIZE = 2 * LONGEST_CONVERSION };

// Writes '%' and the options for the C library, each '*' replaced by its argument.
static char *write_options(char *spec, Conversion conversion, FormatArguments *row) {
  *spec++ = '%';
  for (const char *at = conversion.options; at < conversion.length; at++) {
    if (*at != '*') {
      *spec++ = *at;
      continue;
    }
    int32_t number;
    take(row, &number, sizeof number);
    if (number < 0 && spec[-1] == '.')
      spec--; // a negative precision is none
    else
      spec += snprintf(spec, sizeof "-2147483648", "%" PRId32, number);
  }
  return spec;
}

static void print_conversion(FILE *stream, Conversion conversion, FormatArguments *row) {
  char spec[SPEC_SIZE] = "";
  char *end = write_options(spec, conversion, row);
  char character = *conversion.character;
  bool integer = strchr("diouxX", character);
  bool wide = integer && conversion.length < conversion.character && *conversion.length != 'h';
  for (int i = 0; integer && i < 2 && (wide || conversion.length[i] == 'h'); i++)
    *end++ = wide ? 'l' : 'h';
  end[0] = character;
  end[1] = '\0';

  if (wide) {
    long long value;
    take(row, &value, sizeof value);
    fprintf(stream, spec, value);
  } else if (integer || character == 'c') {
    int value;
    take(row, &value, sizeof value);
    fprintf(stream, spec, value);
  } else if (character == 's' || character == 'p') {
    const char *value;
    take(row, (void *)&value, sizeof value);
    fprintf(stream, spec, value || character == 'p' ? value : "(null)");
  } else {
    double value;
    take(row, &value, sizeof value);
    FloatModes modes = cute_float_modes_reset();
    fprintf(stream, spec, value);
    cute_float_modes_restore(modes);
  }
}

int cute_format_print(FILE *stream, const char *format, const void *arguments) {
  FormatArguments row = {.bytes = arguments};
  flockfile(stream);
  for (const char *at = format; *at;) {
    size_t plain = strcspn(at, "%");
    fwrite(at, 1, plain, stream);
    at += plain;
    if (!*at)
      break;
    Conversion conversion = scan_conversion(at + 1);
    if (arguments && *conversion.character && strchr("diouxXcspeEfFgGaA", *conversion.character) &&
        conversion.character - at < LONGEST_CONVERSION) {
      print_conversion(stream, conversion, &row);
      at = conversion.character + 1;
    } else {
      fputc('%', stream);
      at += at[1] == '%' ? 2 : 1;
    }
  }
  funlockfile(stream);
  return row.taken;
}

void cute_format_check(char *text, size_t size, const char *message, const int64_t numbers[4]) {
  size_t used = 0;
  for (int next = 0; *message && used + 1 < size; message++) {
    if (next < 4 && message[0] == '{' && message[1] == '}') {
      used += (size_t)snprintf(text + used, size - used, "%" PRId64, numbers[next++]);
      message++;
    } else {
      text[used++] = *message;
    }
  }
  text[used < size ? used : size - 1] = '\0';
}
