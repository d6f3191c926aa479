// Uses an installed Emmex through MXNet's C API: one call works, and one fails with a cause.

#include <emmex/c/mxnet_1_9.h>
#include <stdio.h>

int main(void) {
  int version = 0;
  SymbolHandle symbol = NULL;
  if (MXGetVersion(&version) != 0) return 1;
  printf("%d\n", version);
  if (MXSymbolCreateFromFile("absent.json", &symbol) != -1) return 1;
  puts(MXGetLastError());
  return 0;
}
