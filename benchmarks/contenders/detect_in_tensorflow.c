// The job of examples/detect.cc, through TensorFlow's C API.
//
//   detect_in_tensorflow MODEL LIBRARY SWEEP.bin POINTS_OP FEATURES_OP OUTPUT_OP
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "tensorflow/c/c_api.h"

static void Check(const TF_Status* status) {
  if (TF_GetCode(status) == TF_OK) return;
  fprintf(stderr, "%s\n", TF_Message(status));
  exit(1);
}

int main(int argc, char** argv) {
  struct stat sweep;
  if (argc != 7 || stat(argv[3], &sweep) != 0) return 2;
  TF_Status* status = TF_NewStatus();
  TF_LoadLibrary(argv[2], status);
  Check(status);
  const char* tag = "serve";
  TF_Graph* graph = TF_NewGraph();
  TF_Session* session = TF_LoadSessionFromSavedModel(TF_NewSessionOptions(), NULL, argv[1], &tag, 1,
                                                     graph, NULL, status);
  Check(status);

  const int64_t count = sweep.st_size / 16;
  TF_Tensor* inputs[] = {TF_AllocateTensor(TF_FLOAT, (int64_t[]){1, count, 3}, 3, count * 12),
                         TF_AllocateTensor(TF_FLOAT, (int64_t[]){1, count, 1}, 3, count * 4)};
  float *points = TF_TensorData(inputs[0]), *features = TF_TensorData(inputs[1]);
  FILE* file = fopen(argv[3], "rb");
  for (int64_t i = 0; i < count; ++i) {
    if (fread(points + 3 * i, 4, 3, file) != 3 || fread(features + i, 4, 1, file) != 1) return 2;
  }

  const TF_Output feeds[] = {{TF_GraphOperationByName(graph, argv[4]), 0},
                             {TF_GraphOperationByName(graph, argv[5]), 0}};
  const TF_Output fetch = {TF_GraphOperationByName(graph, argv[6]), 0};
  TF_Tensor* boxes;
  TF_SessionRun(session, NULL, feeds, inputs, 2, &fetch, &boxes, 1, NULL, 0, NULL, status);
  Check(status);
  dprintf(STDOUT_FILENO, "%f\n", *(const float*)TF_TensorData(boxes));
  _exit(0);  // Taking the session down is no part of the first result.
}
