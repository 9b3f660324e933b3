// For counting the threads and open files of a test, in /proc.
#ifndef CUTE_TEST_UNIT_FOLDERS_H
#define CUTE_TEST_UNIT_FOLDERS_H

#include <dirent.h>

static inline int count_entries(const char *path) {
  DIR *folder = opendir(path);
  int count = 0;
  while (folder && readdir(folder))
    count++;
  if (folder)
    closedir(folder);
  return count;
}

#endif
