/* Asks the demo's network what a picture shows: classify_c shapes.onnx star.png */
#include <fuselet/fuselet_c.h>
#include <stdio.h>
#include <stdlib.h>

#define STB_IMAGE_IMPLEMENTATION
#define STBI_ONLY_PNG
#define STBI_NO_LINEAR
#include <stb/stb_image.h>

/* The scaling that shapes.onnx states. `fuselet inspect` shows that of another model. */
static const float mean = 127.5F;
static const float deviation = 127.5F;

static void check(fuselet_status status) {
  if (status == FUSELET_OK) return;
  fprintf(stderr, "%s\n", fuselet_error_message());
  exit(1);
}

int main(int argc, char** argv) {
  int width = 0;
  int height = 0;
  stbi_uc* grey = argc == 3 ? stbi_load(argv[2], &width, &height, NULL, 1) : NULL;
  if (grey == NULL) {
    fputs("usage: classify_c shapes.onnx picture.png\n", stderr);
    return 1;
  }
  float pixels[32][32];
  for (int y = 0; y < 32; ++y) {
    const stbi_uc* row = grey + (size_t)(y * height / 32) * width;
    for (int x = 0; x < 32; ++x) {
      const int column = x * width / 32;
      pixels[y][x] = ((float)row[column] - mean) / deviation;
    }
  }
  stbi_image_free(grey);

  fuselet_model* model = NULL;
  fuselet_session* session = NULL;
  check(fuselet_model_load(argv[1], NULL, &model));
  check(fuselet_session_create(model, &session));
  const int64_t shape[] = {1, 1, 32, 32};
  const fuselet_tensor input = {"image", FUSELET_FLOAT32, 4, shape, pixels};
  fuselet_tensor output;
  check(fuselet_session_run(session, &input, 1, NULL, 0));
  check(fuselet_session_output(session, 0, &output));

  const float* scores = output.data;
  int best = 0;
  for (int i = 1; i < output.shape[output.rank - 1]; ++i)
    best = scores[i] > scores[best] ? i : best;
  printf("class %d\n", best);
  fuselet_session_free(session);
  fuselet_model_free(model);
  return 0;
}
