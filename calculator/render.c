// Writing pictures as text tables and as SVG.
#include "calculator/picture.h"

#include <string.h>

static int greater(int a, int b) { return a > b ? a : b; }
static int digits(int number) { return snprintf(NULL, 0, "%d", number); }

// The length of the longest run of a label that has no character of `breaks`.
static int longest_run(Picture picture, const char *breaks) {
  int longest = digits(picture.columns - 1);
  for (int i = 0; i < picture.rows * picture.columns; i++) {
    for (const char *run = picture.cells[i].label; run && *run; run += strspn(run, breaks)) {
      size_t length = strcspn(run, breaks);
      longest = greater(longest, (int)length);
      run += length;
    }
  }
  return longest;
}

// ---- Text

static void write_rule(FILE *file, int margin, int columns, int width) {
  fprintf(file, "%*s +", margin, "");
  for (int column = 0; column < columns; column++) {
    for (int i = 0; i < width + 2; i++)
      fputc('-', file);
    fputc('+', file);
  }
  fputc('\n', file);
}

void cute_picture_write_table(FILE *file, Picture picture) {
  int margin = digits(picture.rows - 1), width = longest_run(picture, "");
  fprintf(file, "%s\n%*s", picture.title, margin, "");
  for (int column = 0; column < picture.columns; column++)
    fprintf(file, "   %*d", width, column);
  fputc('\n', file);
  write_rule(file, margin, picture.columns, width);
  for (int row = 0; row < picture.rows; row++) {
    fprintf(file, "%*d |", margin, row);
    for (int column = 0; column < picture.columns; column++) {
      const char *label = picture.cells[row * picture.columns + column].label;
      fprintf(file, " %*s |", width, label ? label : "");
    }
    fputc('\n', file);
    write_rule(file, margin, picture.columns, width);
  }
}

// ---- SVG

// In pixels, for a monospace font of size 12.
enum { LETTER = 8, LINE = 14, CELL_HEIGHT = 36, BORDER = 12, HEADING = 40 };

// Light enough for black text.
static const char *const palette[] = {"#a6cee3", "#b2df8a", "#fdbf6f", "#fb9a99",
                                      "#cab2d6", "#ffff99", "#8dd3c7", "#d9d9d9"};

static void write_escaped(FILE *file, const char *text, size_t length) {
  for (size_t i = 0; i < length; i++) {
    switch (text[i]) {
    case '<': fputs("&lt;", file); break;
    case '>': fputs("&gt;", file); break;
    case '&': fputs("&amp;", file); break;
    default: fputc(text[i], file);
    }
  }
}

static void write_cell(FILE *file, Cell cell, long x, long y, int width) {
  enum { COLOURS = sizeof(palette) / sizeof(*palette) };
  fprintf(file,
          "<rect x=\"%ld\" y=\"%ld\" width=\"%d\" height=\"%d\" fill=\"%s\" stroke=\"black\"/>", x,
          y, width, CELL_HEIGHT, cell.colour < 0 ? "white" : palette[cell.colour % COLOURS]);
  const char *word = cell.label ? cell.label : "";
  long baseline = y + CELL_HEIGHT / 2 + 4;
  for (const char *space = word; (space = strchr(space, ' ')); space++)
    baseline -= LINE / 2;
  for (; *word; word += strspn(word, " "), baseline += LINE) {
    size_t length = strcspn(word, " ");
    fprintf(file, "<text x=\"%ld\" y=\"%ld\">", x + width / 2, baseline);
    write_escaped(file, word, length);
    fputs("</text>", file);
    word += length;
  }
  fputc('\n', file);
}

typedef struct Canvas {
  int margin, cell_width; // the row numbers, and one column
  long width, height;
} Canvas;

static Canvas frame_of(Picture picture) {
  Canvas frame = {.margin = (digits(picture.rows - 1) + 1) * LETTER,
                  .cell_width = greater(CELL_HEIGHT, (longest_run(picture, " ") + 1) * LETTER),
                  .height = HEADING + (long)picture.rows * CELL_HEIGHT};
  long grid = (long)picture.columns * frame.cell_width,
       title = (long)strlen(picture.title) * LETTER;
  frame.width = frame.margin + (grid > title ? grid : title);
  return frame;
}

static void write_picture(FILE *file, Picture picture, Canvas frame, long left) {
  long top = BORDER + HEADING;
  left += frame.margin;
  fprintf(file, "<text x=\"%ld\" y=\"%d\" text-anchor=\"start\">", left, BORDER + LINE);
  write_escaped(file, picture.title, strlen(picture.title));
  fputs("</text>\n", file);
  for (long column = 0; column < picture.columns; column++)
    fprintf(file, "<text x=\"%ld\" y=\"%ld\" fill=\"gray\">%ld</text>\n",
            left + column * frame.cell_width + frame.cell_width / 2, top - 6, column);
  for (long row = 0; row < picture.rows; row++) {
    long y = top + row * CELL_HEIGHT;
    fprintf(file, "<text x=\"%ld\" y=\"%ld\" fill=\"gray\" text-anchor=\"end\">%ld</text>\n",
            left - 6, y + CELL_HEIGHT / 2 + 4, row);
    for (long column = 0; column < picture.columns; column++)
      write_cell(file, picture.cells[row * picture.columns + column],
                 left + column * frame.cell_width, y, frame.cell_width);
  }
}

void cute_picture_write_svg(FILE *file, int count, const Picture *pictures) {
  long width = BORDER, height = 0;
  for (int i = 0; i < count; i++) {
    Canvas frame = frame_of(pictures[i]);
    width += frame.width + BORDER;
    height = frame.height > height ? frame.height : height;
  }
  height += 2L * BORDER;
  fprintf(file,
          "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"%ld\" height=\"%ld\" "
          "viewBox=\"0 0 %ld %ld\" font-family=\"monospace\" font-size=\"12\" "
          "text-anchor=\"middle\">\n<rect width=\"100%%\" height=\"100%%\" fill=\"white\"/>\n",
          width, height, width, height);
  long left = BORDER;
  for (int i = 0; i < count; i++) {
    Canvas frame = frame_of(pictures[i]);
    write_picture(file, pictures[i], frame, left);
    left += frame.width + BORDER;
  }
  fputs("</svg>\n", file);
}
