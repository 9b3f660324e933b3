// cute-layout: evaluates and draws layouts.
#include <cute/tools.h>

int main(int argc, char **argv) { return cute_main_layout(argc, argv); }
