// Runs a checkpoint through MXNet's predict API, on an input whose elements count up from 0 to 1.
//   predict MODEL-symbol.json MODEL-0000.params INPUT_NAME EXTENT...
// It compiles against MXNet's own header too: -DPREDICT_HEADER='<mxnet/c_predict_api.h>'.

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

#ifdef PREDICT_HEADER
#include PREDICT_HEADER
#else
#include <emmex/c/mxnet_1_9.h>
#endif

enum { kMaxRank = 8, kFirstDimension = 4 };

static void require(bool condition, const char* place, const char* cause) {
  if (condition) return;
  fprintf(stderr, "%s: %s\n", place, cause);
  exit(EXIT_FAILURE);
}

static void check(int status) {
  if (status != 0) require(false, "predict", MXGetLastError());
}

// The bytes end in a zero, so that they are a string too.
static char* read_file(const char* path, int* size_bytes) {
  FILE* const file = fopen(path, "rb");
  require(file != NULL && fseek(file, 0, SEEK_END) == 0, path, "can't be opened");
  const long size = ftell(file);
  require(size >= 0 && size < INT32_MAX && fseek(file, 0, SEEK_SET) == 0, path, "is too large");
  char* const bytes = calloc(size + 1, 1);
  require(bytes != NULL && fread(bytes, 1, size, file) == (size_t)size, path, "can't be read");
  fclose(file);
  *size_bytes = (int)size;
  return bytes;
}

static float* allocate(const uint32_t* dimensions, uint32_t rank, uint32_t* count) {
  *count = 1;
  for (uint32_t axis = 0; axis < rank; ++axis) *count *= dimensions[axis];
  float* const values = calloc(*count, sizeof(float));
  require(values != NULL, "predict", "out of memory");
  return values;
}

int main(int argc, char** argv) {
  require(argc > kFirstDimension && argc <= kFirstDimension + kMaxRank, "usage",
          "predict SYMBOL PARAMS INPUT_NAME EXTENT...");
  const char* name = argv[3];
  const uint32_t offsets[] = {0, argc - kFirstDimension};
  uint32_t dimensions[kMaxRank];
  for (int i = kFirstDimension; i < argc; ++i)
    dimensions[i - kFirstDimension] = strtoul(argv[i], NULL, 10);

  int size_bytes = 0;
  char* const json = read_file(argv[1], &size_bytes);
  char* const params = read_file(argv[2], &size_bytes);
  PredictorHandle predictor = NULL;
  const int cpu = 1;
  check(MXPredCreate(json, params, size_bytes, cpu, 0, 1, &name, offsets, dimensions, &predictor));
  free(json);
  free(params);

  uint32_t count = 0;
  float* const input = allocate(dimensions, offsets[1], &count);
  for (uint32_t i = 0; i < count; ++i) input[i] = (float)i / (float)count;
  check(MXPredSetInput(predictor, name, input, count));
  free(input);
  check(MXPredForward(predictor));

  uint32_t* shape = NULL;
  uint32_t rank = 0;
  check(MXPredGetOutputShape(predictor, 0, &shape, &rank));
  float* const output = allocate(shape, rank, &count);
  check(MXPredGetOutput(predictor, 0, output, count));
  for (uint32_t i = 0; i < count; ++i) printf("%.9g\n", output[i]);
  free(output);
  check(MXPredFree(predictor));
  return 0;
}
