// Runs a SavedModel from points to scores through TensorFlow's C API.
//
//   serve MODEL INPUT_OP OUTPUT_OP [LIBRARY] < points > scores
//
// Points are rows of x, y and z, one to a line. `saved_model_cli show --dir MODEL --all` lists the
// two ops. A native model needs LIBRARY, from `tso.library_path()`; a portable one does not.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "tensorflow/c/c_api.h"

static void Require(int condition, const char* message) {
  if (condition) return;
  fprintf(stderr, "%s\n", message);
  exit(1);
}

static void Check(const TF_Status* status) {
  Require(TF_GetCode(status) == TF_OK, TF_Message(status));
}

// A float64 batch of one cloud.
static TF_Tensor* ReadPoints(void) {
  double *values = NULL, value;
  size_t count = 0, capacity = 0;
  while (scanf("%lf", &value) == 1) {
    if (count == capacity)
      values = realloc(values, (capacity = 2 * capacity + 1024) * sizeof(value));
    Require(values != NULL, "Out of memory.");
    values[count++] = value;
  }
  Require(feof(stdin) && count % 3 == 0, "Each point must be three numbers.");
  const int64_t shape[] = {1, count / 3, 3};
  TF_Tensor* points = TF_AllocateTensor(TF_DOUBLE, shape, 3, count * sizeof(value));
  if (count > 0) memcpy(TF_TensorData(points), values, count * sizeof(value));
  free(values);
  return points;
}

int main(int argc, char** argv) {
  Require(argc == 4 || argc == 5, "Usage: serve MODEL INPUT_OP OUTPUT_OP [LIBRARY] < points");
  TF_Status* status = TF_NewStatus();
  if (argc == 5) TF_LoadLibrary(argv[4], status);
  Check(status);

  const char* tag = "serve";
  TF_Graph* graph = TF_NewGraph();
  TF_Session* session = TF_LoadSessionFromSavedModel(TF_NewSessionOptions(), NULL, argv[1], &tag, 1,
                                                     graph, NULL, status);
  Check(status);
  const TF_Output input = {TF_GraphOperationByName(graph, argv[2]), 0};
  const TF_Output output = {TF_GraphOperationByName(graph, argv[3]), 0};
  Require(input.oper && output.oper, "The model has no op of that name.");

  TF_Tensor *points = ReadPoints(), *scores;
  TF_SessionRun(session, NULL, &input, &points, 1, &output, &scores, 1, NULL, 0, NULL, status);
  Check(status);
  Require(TF_TensorType(scores) == TF_FLOAT, "The model must return float32.");
  const int64_t classes = TF_Dim(scores, TF_NumDims(scores) - 1);
  for (int64_t i = 0; i < TF_TensorElementCount(scores); ++i)
    printf("%.9g%c", ((const float*)TF_TensorData(scores))[i], (i + 1) % classes ? ' ' : '\n');

  TF_DeleteSession(session, status);
  Check(status);
  return 0;
}
