// Follows the running thread's Python frames, from the innermost outwards.
//
// The memory is the job's, and may hold anything. A walk is given up whole if a pointer leads
// nowhere, a frame's code is no code object, or the chain loops. Each step is a global function, so
// that the verifier checks it once and the loops around it stay cheap to verify.
#pragma once

#include "python/thread_state.h"
#include "sched/ring.h"

enum {
  // Each frame may have a shim beside it.
  MOST_STEPS = 2 * WS_STACK_FRAMES,
  PLACE_FRAMES = 6,
  WINDOW_WORDS = 128,
  SMALLEST_PAGE = 4096,
};

enum step { STEP_ON, STEP_BROKEN };

struct walk {
  __u64 next;  // the frame to read
  bool next_is_stacked;
  __u32 hashed_frames;
  __u64 hash;
  // A copy of the present frame, and perhaps of some of its callers.
  __u64 window_start;
  __u32 window_size, frame_in_window;
  __u64 window[WINDOW_WORDS];
  __u64 code[WS_CODE_WORDS];
  __u32 visited[MOST_STEPS];  // the low halves of the frames' addresses
  struct ws_stack stack;
};

PER_CPU_SCRATCH(walk)

static __always_inline void begin_at(struct walk* walk, __u64 top) {
  walk->next = top;
  walk->window_size = 0;
  walk->next_is_stacked = false;
}

static __always_inline __u64 frame_field(const struct walk* walk, __u32 offset) {
  return ws_field(walk->window, WINDOW_WORDS, walk->frame_in_window + offset);
}

static __always_inline __u64 code_field(const struct walk* walk, __u32 offset) {
  return ws_field(walk->code, WS_CODE_WORDS, offset);
}

static __always_inline __u8 frame_owner(const struct walk* walk,
                                        const struct ws_python_layout* layout) {
  return layout->minor_version >= 11 ? frame_field(walk, layout->frame_owner) : WS_OWNER_OBJECT;
}

// Makes the next frame the present one. A read costs much the same whatever its size, and from 3.11
// a thread's own frames lie each above its caller, so one read can bring in several. It stays
// within the page, since the one below may not be mapped.
static __always_inline bool read_frame(struct walk* walk, const struct ws_python_layout* layout) {
  const __u64 address = walk->next, end = address + layout->frame_size;
  if (address % sizeof(__u64)) return false;
  if (!walk->window_size || address < walk->window_start ||
      end - walk->window_start > walk->window_size) {
    __u64 size = layout->frame_size + (walk->next_is_stacked ? address % SMALLEST_PAGE : 0);
    barrier_var(size);
    if (size > sizeof(walk->window)) size = sizeof(walk->window);
    if (bpf_probe_read_user(walk->window, size, (const void*)(end - size))) return false;
    walk->window_start = end - size;
    walk->window_size = size;
  }
  walk->frame_in_window = address - walk->window_start;
  walk->next = frame_field(walk, layout->frame_caller);
  walk->next_is_stacked =
      frame_owner(walk, layout) == WS_OWNER_THREAD && address - walk->next < sizeof(walk->window);
  return true;
}

static __always_inline __u64 frame_code(const struct walk* walk,
                                        const struct ws_python_layout* layout) {
  return frame_field(walk, layout->frame_code) & ~(__u64)WS_POINTER_TAGS;
}

static __always_inline __s64 frame_instruction(const struct walk* walk,
                                               const struct ws_python_layout* layout) {
  return ws_instruction(layout, frame_field(walk, layout->frame_instruction),
                        frame_code(walk, layout));
}

// Returns whether to go on.
__noinline int hash_one_frame(struct walk* walk, const struct ws_python_layout* layout) {
  if (!walk || !layout || !walk->next) return false;
  const __u64 address = walk->next;
  if (!read_frame(walk, layout)) return false;
  const __u8 owner = frame_owner(walk, layout);
  if (owner >= WS_FIRST_SHIM_OWNER) return true;
  // A thread's own frames lie in a stack, so the top one's address stands for all below it. Calls
  // within Python no longer move the native stack pointer, which did that before 3.11.
  if (!walk->hashed_frames && owner == WS_OWNER_THREAD) walk->hash = ws_mix(walk->hash, address);
  walk->hash = ws_mix(walk->hash, frame_code(walk, layout));
  walk->hash = ws_mix(walk->hash, frame_instruction(walk, layout));
  return ++walk->hashed_frames < PLACE_FRAMES;
}

// A number that is never 0, and stands for the whole stack although only its top is read.
static __always_inline __u32 place_of(struct walk* walk, const struct ws_python_layout* layout,
                                      __u64 top, const struct entry* entry) {
  begin_at(walk, top);
  walk->hash = ws_mix(entry->stack_pointer, entry->call < 0 ? -1 : entry->call);
  walk->hashed_frames = 0;
  for (int i = 0; i < 2 * PLACE_FRAMES; ++i) {
    if (!hash_one_frame(walk, layout)) break;
  }
  return (__u32)walk->hash | 1;
}

// Adds the next frame to the stack, unless Python's own tracebacks would leave it out.
__noinline int add_one_frame(struct walk* walk, const struct ws_interpreter* interpreter) {
  if (!walk || !interpreter) return STEP_BROKEN;
  const struct ws_python_layout* layout = &interpreter->layout;
  if (!read_frame(walk, layout)) return STEP_BROKEN;
  const __u8 owner = frame_owner(walk, layout);
  if (owner >= WS_FIRST_SHIM_OWNER) return owner <= WS_LAST_SHIM_OWNER ? STEP_ON : STEP_BROKEN;

  const __u64 code = frame_code(walk, layout);
  if (bpf_probe_read_user(walk->code, layout->code_size, (const void*)code) ||
      code_field(walk, WS_OBJECT_TYPE) != interpreter->code_type) {
    return STEP_BROKEN;
  }
  const __s64 instruction = frame_instruction(walk, layout);
  if (instruction < -WS_CODE_UNIT) return STEP_BROKEN;
  if (layout->minor_version >= 11) {
    const __s64 first_traceable = (__s32)code_field(walk, layout->code_first_traceable);
    if (owner != WS_OWNER_GENERATOR && instruction < first_traceable * WS_CODE_UNIT) return STEP_ON;
    if (instruction >= (__s64)code_field(walk, WS_OBJECT_LENGTH) * WS_CODE_UNIT) return STEP_BROKEN;
  }

  const __u64 name_hash_at = ws_name_hash_address(walk->code, layout);
  const __u32 fingerprint =
      ws_code_fingerprint(walk->code, layout, name_hash_at ? user_word(name_hash_at) : 0);
  __u64 count = walk->stack.head.frame_count;
  barrier_var(count);
  if (count >= WS_STACK_FRAMES) return STEP_BROKEN;
  walk->stack.frames[count] = (struct ws_python_frame){code, fingerprint, (__s32)instruction};
  walk->stack.head.frame_count = count + 1;
  return STEP_ON;
}

// A chain that loops never ends, so only a walk that was cut needs this test.
__noinline int has_looped(const struct walk* walk, __u32 steps) {
  if (!walk) return true;
  for (__u32 i = 0; i < MOST_STEPS && i < steps; ++i) {
    if (walk->visited[i] == (__u32)walk->next) return true;
  }
  return false;
}

// Fills in the frames, and returns the flags that say how the walk ended.
__noinline int walk_frames(struct walk* walk, const struct ws_interpreter* interpreter) {
  if (!walk) return WS_STACK_IS_BROKEN;
  __u32 steps = 0;
  for (; steps < MOST_STEPS && walk->stack.head.frame_count < WS_STACK_FRAMES; ++steps) {
    if (!walk->next) break;
    walk->visited[steps] = walk->next;
    if (add_one_frame(walk, interpreter) != STEP_ON) return WS_STACK_IS_BROKEN;
  }
  if (!walk->next) return 0;
  return has_looped(walk, steps) ? WS_STACK_IS_BROKEN : WS_STACK_IS_CUT;
}

// Completes the record whose head the caller has begun, and sends it.
__noinline int send_stack(struct walk* walk, const struct ws_interpreter* interpreter, __u64 state,
                          __u64 top) {
  if (!walk || !interpreter) return 0;
  struct ws_stack_head* head = &walk->stack.head;
  head->type = WS_RECORD_STACK;
  head->serial = interpreter->serial;
  begin_at(walk, top);
  head->flags |= walk_frames(walk, interpreter);
  if (head->flags & WS_STACK_IS_BROKEN) head->frame_count = 0;
  if (collects_garbage(interpreter, state)) head->flags |= WS_STACK_COLLECTS_GARBAGE;
  __u64 size = sizeof(*head) + head->frame_count * sizeof(struct ws_python_frame);
  barrier_var(size);
  if (size <= sizeof(walk->stack)) send(&walk->stack, size);
  return 0;
}
