/* Loading and running models from C, and so from any language. docs/c-api.md is the reference. */
#ifndef FUSELET_C_H
#define FUSELET_C_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif
#pragma GCC visibility push(default)

typedef enum fuselet_status {
  FUSELET_OK = 0,
  /* A null pointer, or an index or a type that does not exist. */
  FUSELET_INVALID_ARGUMENT = 1,
  FUSELET_OUT_OF_MEMORY = 2,
  /* Any fault in a model, an input or a device. */
  FUSELET_ERROR = 3,
  /* The run was cancelled, or took longer than its timeout. */
  FUSELET_STOPPED = 4
} fuselet_status;

enum {
  FUSELET_BOOL = 0,
  FUSELET_INT8 = 1,
  FUSELET_UINT8 = 2,
  FUSELET_INT16 = 3,
  FUSELET_UINT16 = 4,
  FUSELET_INT32 = 5,
  FUSELET_UINT32 = 6,
  FUSELET_INT64 = 7,
  FUSELET_UINT64 = 8,
  FUSELET_FLOAT16 = 9,
  FUSELET_FLOAT32 = 10,
  FUSELET_FLOAT64 = 11,
  FUSELET_COMPLEX64 = 12,
  FUSELET_COMPLEX128 = 13,
  FUSELET_BFLOAT16 = 14
};

typedef struct fuselet_options fuselet_options;
typedef struct fuselet_model fuselet_model;
typedef struct fuselet_session fuselet_session;
typedef struct fuselet_decoder fuselet_decoder;

/* A dense, row-major tensor in memory that someone else owns. */
typedef struct fuselet_tensor {
  /* An input or buffer whose name is null is taken by its position. */
  const char* name;
  int32_t dtype;
  size_t rank;
  const int64_t* shape;
  const void* data;
} fuselet_tensor;

/* real = scale * (stored - zero_point), with none of each, one, or one for each index of the axis.
 */
typedef struct fuselet_quantization {
  size_t count;
  const float* scales;
  const int32_t* zero_points;
  int32_t axis;
} fuselet_quantization;

/* Memory of the caller's for an output. */
typedef struct fuselet_buffer {
  const char* name;
  void* data;
  size_t bytes;
} fuselet_buffer;

const char* fuselet_version(void);
/* Why this thread's latest failed call failed. Valid until its next one does. */
const char* fuselet_error_message(void);

fuselet_status fuselet_options_create(fuselet_options** options);
fuselet_status fuselet_options_set_backend(fuselet_options* options, const char* backend);
fuselet_status fuselet_options_set_device(fuselet_options* options, const char* device);
fuselet_status fuselet_options_set_threads(fuselet_options* options, int32_t threads);
fuselet_status fuselet_options_set_strict(fuselet_options* options, int32_t on);
fuselet_status fuselet_options_set_fast_math(fuselet_options* options, int32_t on);
fuselet_status fuselet_options_set_map_files(fuselet_options* options, int32_t on);
fuselet_status fuselet_options_set_seed(fuselet_options* options, uint64_t seed);
/* Each session keeps `output` as the next value of `input`. Call it for each pair. */
fuselet_status fuselet_options_add_state(fuselet_options* options, const char* input,
                                         const char* output);
/* By a name from <fuselet/limits.h>, such as "max_memory_bytes". */
fuselet_status fuselet_options_set_limit(fuselet_options* options, const char* name, int64_t value);
void fuselet_options_free(fuselet_options* options);

/* Null options are the defaults. */
fuselet_status fuselet_model_load(const char* path, const fuselet_options* options,
                                  fuselet_model** model);
fuselet_status fuselet_model_load_bytes(const void* bytes, size_t size,
                                        const fuselet_options* options, fuselet_model** model);
size_t fuselet_model_input_count(const fuselet_model* model);
size_t fuselet_model_output_count(const fuselet_model* model);
/* An open extent is -1, and `data` is null. `quantization` may be null. All lasts as the model
 * does. */
fuselet_status fuselet_model_input(const fuselet_model* model, size_t index, fuselet_tensor* tensor,
                                   fuselet_quantization* quantization);
fuselet_status fuselet_model_output(const fuselet_model* model, size_t index,
                                    fuselet_tensor* tensor, fuselet_quantization* quantization);
void fuselet_model_free(fuselet_model* model);

/* For one thread at a time. It keeps what it needs of its model. */
fuselet_status fuselet_session_create(const fuselet_model* model, fuselet_session** session);
/* An output without a buffer lies in the session's memory. */
fuselet_status fuselet_session_run(fuselet_session* session, const fuselet_tensor* inputs,
                                   size_t input_count, const fuselet_buffer* buffers,
                                   size_t buffer_count);
/* Of the latest run, with its actual shape. Valid until the next. */
fuselet_status fuselet_session_output(const fuselet_session* session, size_t index,
                                      fuselet_tensor* tensor);
fuselet_status fuselet_session_reset(fuselet_session* session);
/* For each later run, and 0 for none. */
fuselet_status fuselet_session_set_timeout(fuselet_session* session, double seconds);
/* Stops the run in progress. Any thread may call it. */
fuselet_status fuselet_session_cancel(fuselet_session* session);
void fuselet_session_free(fuselet_session* session);

/* One sequence of tokens in a language model, for one thread at a time. `context` is the most
 * tokens that it may hold, or 0 for no limit but the model's own. */
fuselet_status fuselet_decoder_create(const char* path, int64_t context,
                                      const fuselet_options* options, fuselet_decoder** decoder);
/* Appends the tokens. The logits that follow the last are valid until the next call. */
fuselet_status fuselet_decoder_feed(fuselet_decoder* decoder, const int64_t* tokens, size_t count,
                                    const float** logits, size_t* logit_count);
int64_t fuselet_decoder_length(const fuselet_decoder* decoder);
/* Forgets all but the first `length` tokens. */
fuselet_status fuselet_decoder_rewind(fuselet_decoder* decoder, int64_t length);
/* For the merged decoder of an encoder-decoder model. It starts a new sequence. */
fuselet_status fuselet_decoder_set_encoder_output(fuselet_decoder* decoder,
                                                  const fuselet_tensor* output);
void fuselet_decoder_free(fuselet_decoder* decoder);

#pragma GCC visibility pop
#ifdef __cplusplus
}
#endif

#endif
