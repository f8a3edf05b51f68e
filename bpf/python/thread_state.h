// Finds the running task's PyThreadState, and reads what it says of the thread.
//
// A thread state holds its thread's pthread_t, which is the thread pointer on x86-64 and lies just
// below it on arm64. Comparing the two needs no thread ID, so it works in any PID namespace.
#pragma once

#include "lib/scratch.h"
#include "python/budget.h"
#include "whystall/python.h"

enum {
  STATE_WORDS = 32,
  // A new thread has no state for a moment. The wait doubles from this to about a second.
  FIRST_RETRY_NS = 16000000,
  MOST_DOUBLINGS = 6,
};

// 0 if it cannot be read.
static __always_inline __u64 user_word(__u64 address) {
  __u64 word = 0;
  bpf_probe_read_user(&word, sizeof(word), (const void*)address);
  return word;
}

struct state_copy {
  __u64 words[STATE_WORDS];
};

// Older verifiers allow no variable index into the stack.
PER_CPU_SCRATCH(state_copy)

// No frame has these addresses, and reading one there fails.
static const __u64 UNREADABLE = -1, NOT_ITS_STATE = -2;

// The top frame, or 0 if the thread runs no Python code.
static __always_inline __u64 top_frame(const struct ws_interpreter* interpreter, __u64 state,
                                       __u64 pointer) {
  const struct ws_python_layout* layout = &interpreter->layout;
  struct state_copy* copy = this_cpus_state_copy();
  if (!copy) return NOT_ITS_STATE;
  __u64* words = copy->words;
  if (bpf_probe_read_user(words, WS_THREAD_BYTES, (const void*)state) ||
      words[WS_THREAD_INTERPRETER / sizeof(*words)] != interpreter->state ||
      pointer - ws_field(words, STATE_WORDS, layout->thread_id) >= WS_LARGEST_PTHREAD) {
    return NOT_ITS_STATE;
  }
  __u64 frame = ws_field(words, STATE_WORDS, layout->thread_frame);
  if (layout->minor_version != 11 && layout->minor_version != 12) return frame;
  const void* in_cframe = (const void*)(frame + layout->cframe_frame);
  return bpf_probe_read_user(&frame, sizeof(frame), in_cframe) ? UNREADABLE : frame;
}

struct search {
  __u64 pointer, next;
  __u64 found, frame;
};

// Returns whether to go on. In older versions a thread that is starting has its creator's pthread_t
// for a moment, so a state with no frames is taken only if there is no other.
__noinline int search_one_state(const struct ws_interpreter* interpreter, struct search* search) {
  if (!interpreter || !search || !search->next) return false;
  const __u64 state = search->next;
  search->next = user_word(state + WS_THREAD_NEXT);
  const __u64 frame = top_frame(interpreter, state, search->pointer);
  if (frame == NOT_ITS_STATE) return true;
  search->found = state;
  search->frame = frame;
  return !frame;
}

// Sets python->state, which stays 0 for a thread that has none, and returns its top frame.
static __always_inline __u64 find_top_frame(const struct ws_interpreter* interpreter,
                                            struct python_thread* python,
                                            const struct task_struct* task, __u64 now) {
  struct search search = {.pointer = thread_pointer(task)};
  __u64 frame = python->state ? top_frame(interpreter, python->state, search.pointer) : 0;
  if (frame == NOT_ITS_STATE) python->state = frame = 0;
  // A state that was freed can still look right, but it has no frames.
  if (frame || now < python->search_after_ns) return frame;

  search.next = user_word(interpreter->first_thread);
  for (int i = 0; i < WS_MOST_THREAD_STATES; ++i) {
    if (!search_one_state(interpreter, &search)) break;
  }
  python->state = search.found;
  // Successes count too, for a native thread that makes a new state for each call into Python.
  python->search_after_ns = now + ((__u64)FIRST_RETRY_NS << python->searches);
  if (python->searches < MOST_DOUBLINGS) ++python->searches;
  return search.frame;
}

// The flag is the interpreter's, so it is charged to the thread that holds the GIL.
static __always_inline bool collects_garbage(const struct ws_interpreter* interpreter,
                                             __u64 state) {
  return (__u32)user_word(interpreter->collecting) == 1 &&
         (__u32)user_word(interpreter->gil + WS_GIL_LOCKED) == 1 &&
         user_word(interpreter->gil + WS_GIL_HOLDER) == state;
}
