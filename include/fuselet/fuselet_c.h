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
  FUSELET_BFLOAT16 = 14,
  /* For an input that the options name as a frame. Its `data` points to a fuselet_frame. */
  FUSELET_FRAME = 100
};

/* The next three follow <fuselet/frames.h>. */
enum {
  FUSELET_NV12 = 0,
  FUSELET_NV21 = 1,
  FUSELET_I420 = 2,
  FUSELET_YUYV = 3,
  FUSELET_RGB = 4,
  FUSELET_BGR = 5,
  FUSELET_RGBA = 6,
  FUSELET_BGRA = 7,
  FUSELET_GREY = 8
};
enum { FUSELET_BT601 = 0, FUSELET_BT709 = 1 };
enum { FUSELET_STRETCH = 0, FUSELET_CROP = 1, FUSELET_LETTERBOX = 2 };

enum { FUSELET_LAYOUT_BY_SHAPE = 0, FUSELET_CHANNELS_LAST = 1, FUSELET_CHANNELS_FIRST = 2 };

typedef struct fuselet_options fuselet_options;
typedef struct fuselet_model fuselet_model;
typedef struct fuselet_session fuselet_session;
typedef struct fuselet_decoder fuselet_decoder;
typedef struct fuselet_dma_buffer fuselet_dma_buffer;
typedef struct fuselet_from_frame fuselet_from_frame;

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

/* These have the fields of the structs in <fuselet/frames.h>. Start each from zeros. */
typedef struct fuselet_plane {
  const void* data;
  int64_t stride;
  const fuselet_dma_buffer* buffer;
  int64_t offset;
} fuselet_plane;

typedef struct fuselet_region {
  float x, y, width, height, angle;
  int32_t mirrored;
} fuselet_region;

typedef struct fuselet_frame {
  int32_t format;
  int64_t height, width;
  fuselet_plane planes[3];
  /* Null for the whole frame. */
  const fuselet_region* region;
  int32_t matrix;
  int32_t is_full_range;
} fuselet_frame;

typedef struct fuselet_frame_options {
  int32_t fit;
  /* How many of each count: 1, 3, or 0 for the default. */
  size_t scaling_count;
  float mean[3], deviation[3];
  int32_t antialias;
  uint8_t fill[3];
  int32_t bgr;
  int32_t layout;
} fuselet_frame_options;

/* What a file's metadata states about a tensor. A count or a rate is 0 if it states none. */
typedef struct fuselet_metadata {
  const char* meaning;
  const char* description;
  size_t mean_count, deviation_count;
  const float* mean;
  const float* deviation;
  int32_t is_bgr;
  int32_t sample_rate;
  size_t label_count;
} fuselet_metadata;

const char* fuselet_version(void);
/* Why this thread's latest failed call failed. Valid until its next one does. */
const char* fuselet_error_message(void);

fuselet_status fuselet_options_create(fuselet_options** options);
fuselet_status fuselet_options_set_backend(fuselet_options* options, const char* backend);
fuselet_status fuselet_options_set_device(fuselet_options* options, const char* device);
fuselet_status fuselet_options_set_threads(fuselet_options* options, int32_t threads);
fuselet_status fuselet_options_set_strict(fuselet_options* options, int32_t on);
fuselet_status fuselet_options_set_fast_math(fuselet_options* options, int32_t on);
fuselet_status fuselet_options_set_half_precision(fuselet_options* options, int32_t on);
/* A cl_context. */
fuselet_status fuselet_options_set_opencl_context(fuselet_options* options, void* context);
fuselet_status fuselet_options_set_map_files(fuselet_options* options, int32_t on);
fuselet_status fuselet_options_set_cache(fuselet_options* options, const char* folder);
fuselet_status fuselet_options_set_seed(fuselet_options* options, uint64_t seed);
/* Each session keeps `output` as the next value of `input`. Call it for each pair. */
fuselet_status fuselet_options_add_state(fuselet_options* options, const char* input,
                                         const char* output);
/* Runs take this input as a frame, which the model's first step converts. */
fuselet_status fuselet_options_add_frame(fuselet_options* options, const char* input,
                                         const fuselet_frame_options* frame_options);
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
fuselet_status fuselet_model_input_metadata(const fuselet_model* model, size_t index,
                                            fuselet_metadata* metadata);
fuselet_status fuselet_model_output_metadata(const fuselet_model* model, size_t index,
                                             fuselet_metadata* metadata);
fuselet_status fuselet_model_label(const fuselet_model* model, size_t output, size_t index,
                                   const char** label);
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
/* In later runs, `inputs[position]` has gaps: so many bytes lie between the indices of each axis. A
 * count of 0 makes it dense again. */
fuselet_status fuselet_session_set_strides(fuselet_session* session, size_t position,
                                           const int64_t* strides, size_t count);
/* In later runs, `inputs[position]` or `buffers[position]` lies at the start of a cl_mem, and its
 * `data` is not used. Null ends that. */
fuselet_status fuselet_session_set_device_input(fuselet_session* session, size_t position,
                                                void* buffer);
fuselet_status fuselet_session_set_device_output(fuselet_session* session, size_t position,
                                                 void* buffer);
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

/* Maps a frame's memory, such as a dma-buf, once. The descriptor may then be closed. */
fuselet_status fuselet_dma_buffer_create(int descriptor, fuselet_dma_buffer** buffer);
void fuselet_dma_buffer_free(fuselet_dma_buffer* buffer);

/* Turns frames into tensors of the type and shape of `target`, for one thread at a time. The next
 * three arguments may be null. */
fuselet_status fuselet_from_frame_create(const fuselet_tensor* target,
                                         const fuselet_quantization* quantization,
                                         const fuselet_frame_options* frame_options,
                                         const fuselet_options* options,
                                         fuselet_from_frame** function);
fuselet_status fuselet_from_frame_run(fuselet_from_frame* function, const fuselet_frame* frame,
                                      void* output);
void fuselet_from_frame_free(fuselet_from_frame* function);
/* Writes the two rows of the matrix that maps (x, y, 1) in a tensor of this size to the frame. */
fuselet_status fuselet_frame_transform(const fuselet_frame* frame, int64_t height, int64_t width,
                                       int32_t fit, float matrix[6]);

#pragma GCC visibility pop
#ifdef __cplusplus
}
#endif

#endif
