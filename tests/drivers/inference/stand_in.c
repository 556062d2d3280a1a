// A stand-in for libedgetpu.so.1: its plugin and listing calls, and a delegate that takes over
// "edgetpu-custom-op". Files in the folder $STAND_IN steer it:
//
//   devices         a line for each device: 0 (PCI) or 1 (USB), then its path
//   PATH.FAULT      makes that device refuse, segfault (on load), abort, fail or hang (on a run)
//   answer-N-T      the bytes of output tensor T for an input of N bytes; else it echoes the input
//   input-N, runs   written here: the last input, and "PATH PID" for each run

#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

// As much of TensorFlow Lite's C ABI as a delegate needs.
typedef struct { int size, data[]; } Ints;
typedef struct {
  int type;
  uint8_t *data;
  Ints *dims;
  float scale;
  int zero_point, allocation;
  size_t bytes;
  void *unused[8];
} Tensor;
typedef struct { Ints *inputs, *outputs; } Node;
typedef struct Context Context;
typedef struct {
  void *init, *free, *prepare;
  int (*invoke)(Context *, Node *);
  void *profiling;
  int builtin_code;
  const char *custom_name;
  int version;
  void *unused[3];
} Registration;
struct Context {
  size_t tensor_count;
  int (*plan)(Context *, Ints **);
  Tensor *tensors;
  void *unused[4];
  int (*node)(Context *, int, Node **, Registration **);
  int (*replace)(Context *, Registration, const Ints *, void *);
};
typedef struct {
  void *data;
  int (*prepare)(Context *, void *);
  void *unused[3];
  int64_t allows_dynamic_tensors;
  void *opaque;
} Delegate;
typedef struct { int bus; const char *path; } Device;

static char opened[64];

#define OPEN(mode, format, ...) ({ \
  char name[4096]; \
  snprintf(name, sizeof name, "%s/" format, getenv("STAND_IN"), ##__VA_ARGS__); \
  fopen(name, mode); })

static int has_fault(const char *fault) {
  FILE *file = OPEN("r", "%s.%s", opened, fault);
  return file && !fclose(file);
}

const char *edgetpu_version(void) { return "stand-in 16"; }

Device *edgetpu_list_devices(size_t *count) {
  static Device devices[8];
  static char paths[8][64];
  FILE *file = OPEN("r", "devices");
  for (*count = 0; fscanf(file, "%d %63s", &devices[*count].bus, paths[*count]) == 2; ++*count)
    devices[*count].path = paths[*count];
  fclose(file);
  return *count ? devices : NULL;
}

void edgetpu_free_devices(Device *devices) {}

static int invoke(Context *context, Node *node) {
  FILE *file = OPEN("a", "runs");
  fprintf(file, "%s %d\n", opened, getpid());
  fclose(file);
  if (has_fault("abort")) {
    fputs("F transfer on tag 1 failed\n", stderr);
    abort();
  }
  if (has_fault("fail")) return 1;
  while (has_fault("hang")) pause();

  Tensor *input = &context->tensors[node->inputs->data[0]];
  file = OPEN("w", "input-%zu", input->bytes);
  fwrite(input->data, 1, input->bytes, file);
  fclose(file);
  for (int i = 0; i < node->outputs->size; i++) {
    Tensor *output = &context->tensors[node->outputs->data[i]];
    size_t done = 0;
    if ((file = OPEN("r", "answer-%zu-%d", input->bytes, node->outputs->data[i]))) {
      done = fread(output->data, 1, output->bytes, file);
      fclose(file);
    }
    for (; done < output->bytes; done++) output->data[done] = input->data[done % input->bytes];
  }
  return 0;
}

static int take_over(Context *context, void *delegate) {
  if (has_fault("segfault")) raise(SIGSEGV);
  Ints *plan, *ours = calloc(2, sizeof(int));
  context->plan(context, &plan);
  for (int i = 0; i < plan->size; i++) {
    Node *node;
    Registration *kind;
    context->node(context, plan->data[i], &node, &kind);
    if (kind->custom_name && !strcmp(kind->custom_name, "edgetpu-custom-op"))
      ours->size = 1, ours->data[0] = plan->data[i];
  }
  Registration kernel = {.invoke = invoke, .custom_name = "stand-in", .version = 1};
  return context->replace(context, kernel, ours, delegate);
}

Delegate *tflite_plugin_create_delegate(char **keys, char **values, size_t options, void *report) {
  static Delegate delegate = {.prepare = take_over, .allows_dynamic_tensors = 1};
  char bus[4];
  int wanted;
  size_t count;
  if (options != 1 || strcmp(keys[0], "device")) return NULL;
  if (sscanf(values[0], "%3[a-z]:%d", bus, &wanted) != 2) return NULL;
  Device *devices = edgetpu_list_devices(&count);
  for (size_t i = 0; i < count; i++)
    if (devices[i].bus == !strcmp(bus, "usb") && wanted-- == 0) {
      strcpy(opened, devices[i].path);
      return has_fault("refuse") ? NULL : &delegate;
    }
  return NULL;
}

void tflite_plugin_destroy_delegate(Delegate *delegate) {}
