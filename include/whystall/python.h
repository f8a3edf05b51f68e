// What bpf/python/sampling.h is told of each interpreter, and the stacks that it sends back.
#pragma once

#include "whystall/sched.h"

// The most that is read from the start of a code object, in words of 8 bytes.
enum { WS_CODE_WORDS = 32 };
// What is read from the start of a thread state.
enum { WS_THREAD_BYTES = 184 };

// Offsets that all versions share.
enum {
  WS_OBJECT_TYPE = 8,
  WS_OBJECT_LENGTH = 16,
  WS_STRING_HASH = 24,
  WS_CODE_VERSION = 92,  // from 3.12
  WS_THREAD_NEXT = 8,
  WS_THREAD_INTERPRETER = 16,
  WS_GIL_HOLDER = 8,
  WS_GIL_LOCKED = 16,
};

enum {
  WS_MOST_THREAD_STATES = 1024,
  WS_LARGEST_PTHREAD = 4096,
  WS_CODE_UNIT = 2,
  // From 3.14 the low bits of a frame's pointer to its code say how that is counted.
  WS_POINTER_TAGS = 3,
};

// Of a frame, from 3.11. Shims mark where C code called the interpreter.
enum ws_owner {
  WS_OWNER_THREAD,
  WS_OWNER_GENERATOR,
  WS_OWNER_OBJECT,
  WS_FIRST_SHIM_OWNER,
  WS_LAST_SHIM_OWNER,
};

// The offsets that differ between versions of CPython, in bytes.
struct ws_python_layout {
  __u8 minor_version;
  __u8 thread_id;
  __u8 thread_frame;  // in 3.11 and 3.12 it leads to a _PyCFrame, which leads to the frame
  __u8 cframe_frame;

  __u8 frame_size;  // as far as it is read
  __u8 frame_caller;
  __u8 frame_code;
  __u8 frame_instruction;
  __u8 frame_owner;  // from 3.11

  __u8 code_size;  // from 3.11 the bytecode follows
  __u8 code_flags;
  __u8 code_first_line;
  __u8 code_file;  // the plain name follows
  __u8 code_name;  // with its class from 3.11
  __u8 code_lines;
  __u8 code_first_traceable;  // from 3.11
};
WS_ASSERT_SIZE(struct ws_python_layout, 16);

// The addresses are the process's own.
struct ws_interpreter {
  __u64 state;         // the main PyInterpreterState
  __u64 first_thread;  // where it points to its list of threads
  __u64 collecting;    // its flag for a garbage collection
  __u64 gil;
  __u64 code_type;
  __u32 gil_size;
  __u32 serial;       // never 0, and never used for another process
  __u32 exec_count;   // all of this is void once the process's own count differs
  __u32 trainer;      // a thread, or 0
  __u64 is_followed;  // a stall leads here, so the sleeps of all its threads get a place
  struct ws_python_layout layout;
};
WS_ASSERT_SIZE(struct ws_interpreter, 80);

struct ws_python_frame {
  __u64 code;
  __u32 fingerprint;
  __s32 instruction;  // in bytes; negative before the first
};

enum { WS_STACK_FRAMES = 160 };
enum { WS_FIRST_CLOCK_PERIOD_NS = 2000000 };

enum ws_stack_flag {
  WS_STACK_SLEEPS = 1,
  WS_STACK_COLLECTS_GARBAGE = 2,
  WS_STACK_IS_CUT = 4,
  WS_STACK_IS_BROKEN = 8,  // it has no frames, and only tells that a walk failed
};

// By itself, as a WS_RECORD_PASS, it says that a trainer has passed a place.
struct ws_stack_head {
  __u16 type;
  __u8 flags;
  __u8 sleep;  // a ws_wait_kind
  __u32 tid;
  __u32 serial;
  __u32 place;
  __u64 time_ns;
  __u32 ran_ns;
  __u32 frame_count;
};
WS_ASSERT_SIZE(struct ws_stack_head, 32);

// The ring buffer carries only the frames in use. The innermost is first.
struct ws_stack {
  struct ws_stack_head head;
  struct ws_python_frame frames[WS_STACK_FRAMES];
};

#define WS_INLINE static inline __attribute__((always_inline))

// A field of an object that was copied into a power of two of words. The caller narrows it if it is
// less than a word.
WS_INLINE __u64 ws_field(const __u64* words, __u32 word_count, __u32 offset) {
  __u64 index = offset / 8;
  __asm__("" : "+r"(index));  // keeps the mask below, which the verifier needs
  return words[index & (word_count - 1)] >> (offset % 8 * 8);
}

// In bytes from the start of the bytecode, given a frame's field and its code.
WS_INLINE __s64 ws_instruction(const struct ws_python_layout* layout, __u64 field, __u64 code) {
  if (layout->minor_version >= 11) return (__s64)(field - code - layout->code_size);
  return (__s64)(__s32)field * (layout->minor_version == 10 ? WS_CODE_UNIT : 1);
}

WS_INLINE __u64 ws_mix(__u64 hash, __u64 value) {
  hash = (hash ^ value) * 0x9E3779B97F4A7C15ULL;
  return hash ^ hash >> 32;
}

// The allocator may well put a later code object and its strings where an earlier one's were. From
// 3.12 each has a serial number, and this is 0. Before that, the hash of its name must serve.
WS_INLINE __u64 ws_name_hash_address(const __u64* code, const struct ws_python_layout* layout) {
  if (layout->minor_version >= 12) return 0;
  return ws_field(code, WS_CODE_WORDS, layout->code_file + 8U) + WS_STRING_HASH;
}

// Tells a code object from a later one at the same address.
WS_INLINE __u32 ws_code_fingerprint(const __u64* code, const struct ws_python_layout* layout,
                                    __u64 name_hash) {
  __u64 hash = ws_mix(name_hash, (__u32)ws_field(code, WS_CODE_WORDS, layout->code_first_line));
  if (layout->minor_version >= 12)
    hash = ws_mix(hash, (__u32)ws_field(code, WS_CODE_WORDS, WS_CODE_VERSION));
  hash = ws_mix(hash, ws_field(code, WS_CODE_WORDS, WS_OBJECT_LENGTH));
  hash = ws_mix(hash, ws_field(code, WS_CODE_WORDS, layout->code_file));
  hash = ws_mix(hash, ws_field(code, WS_CODE_WORDS, layout->code_name));
  return (__u32)ws_mix(hash, ws_field(code, WS_CODE_WORDS, layout->code_lines));
}
