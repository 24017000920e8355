/* Computes relu(x + constant) through NNAPI. The same source builds for Android. */
#include <android/NeuralNetworks.h>
#include <stdio.h>
#include <stdlib.h>

static void check(int result) {
  if (result == ANEURALNETWORKS_NO_ERROR) return;
  fprintf(stderr, "NNAPI gave %d; FUSELET_NNAPI_LOG=1 says why\n", result);
  exit(1);
}

int main(void) {
  enum { x, constant, activation, y };
  const uint32_t dimensions[] = {2, 2};
  const ANeuralNetworksOperandType matrix = {ANEURALNETWORKS_TENSOR_FLOAT32, 2, dimensions, 0, 0};
  const ANeuralNetworksOperandType scalar = {ANEURALNETWORKS_INT32, 0, NULL, 0, 0};
  const float addend[] = {10, -20, 30, -40};
  const int32_t relu = ANEURALNETWORKS_FUSED_RELU;
  const uint32_t inputs[] = {x, constant, activation};
  const uint32_t outputs[] = {y};

  ANeuralNetworksModel* model = NULL;
  check(ANeuralNetworksModel_create(&model));
  for (int operand = x; operand <= y; ++operand)
    check(ANeuralNetworksModel_addOperand(model, operand == activation ? &scalar : &matrix));
  check(ANeuralNetworksModel_setOperandValue(model, constant, addend, sizeof addend));
  check(ANeuralNetworksModel_setOperandValue(model, activation, &relu, sizeof relu));
  check(ANeuralNetworksModel_addOperation(model, ANEURALNETWORKS_ADD, 3, inputs, 1, outputs));
  check(ANeuralNetworksModel_identifyInputsAndOutputs(model, 1, inputs, 1, outputs));
  check(ANeuralNetworksModel_finish(model));

  ANeuralNetworksCompilation* compilation = NULL;
  check(ANeuralNetworksCompilation_create(model, &compilation));
  check(ANeuralNetworksCompilation_finish(compilation));

  const float input[] = {1, 2, 3, 4};
  float output[4];
  ANeuralNetworksExecution* execution = NULL;
  check(ANeuralNetworksExecution_create(compilation, &execution));
  check(ANeuralNetworksExecution_setInput(execution, 0, NULL, input, sizeof input));
  check(ANeuralNetworksExecution_setOutput(execution, 0, NULL, output, sizeof output));
  check(ANeuralNetworksExecution_compute(execution));
  printf("%g %g %g %g\n", output[0], output[1], output[2], output[3]);

  ANeuralNetworksExecution_free(execution);
  ANeuralNetworksCompilation_free(compilation);
  ANeuralNetworksModel_free(model);
  return 0;
}
