// One hop of a tool that lists every probe. These are all such rows, after their numbers:
//
//   a.example (192.0.2.1)  1.2 ms * b.example (192.0.2.2)  1.3 ms !H    traceroute
//   192.0.2.1 [MPLS: Label 16 Exp 0] 1 msec *  2 msec                   Cisco's IOS
//   <1 ms     *        2 ms  a.example [192.0.2.1]                      tracert
//   192.0.2.1    0.642ms asymm  2                                       tracepath
//
// A time belongs to the last responder named before it, or else to the one that ends the row. Words
// for a time-out or a refusal may be in any language.
#pragma once

#include "path/import/draft.h"
#include "path/import/rows.h"

namespace whystall {

struct ProbeRow {
  ProbeTally probes;
  std::string refusal;
  bool is_from_windows = false;
};

// Adds the probes to the row.
Result<> read_probes(WordSpan words, Draft& draft, ProbeRow& row);

// The error, if the words have the shape of one that tracert prints with no address, as "General
// failure." has.
std::string nameless_refusal_in(WordSpan words);

// Whether there is a star or a time among the words.
bool holds_probes(WordSpan words);

}  // namespace whystall
