// A report in each of the formats of other tools.
#pragma once

namespace whystall {

inline constexpr const char* kMtrText = R"(Start: 2026-03-02T09:15:00+0000
HOST: node1                       Loss%   Snt   Last   Avg  Best  Wrst StDev
  1.|-- leaf1.example (10.0.1.1)   0.0%   100    0.2   0.3   0.1   0.9   0.1
  2.|-- ???                       100.0   100    0.0   0.0   0.0   0.0   0.0
  3.|-- spine1.example (10.1.1     5.00%  100  1000. 998.2   0.3 1204.  12.0
        10.2.1.1
       [MPLS: Lbl 24 TC 0 S 1 TTL 1]
  4.|-- 10.0.2.2                   4.0%   100    0.4   0.5   0.3   0.9   0.1
)";

inline constexpr const char* kMtrJson = R"({"report": {
  "mtr": {"src": "node1", "dst": "store", "tos": "0x0"},
  "hubs": [{"count": "1", "host": "10.0.1.1", "Loss%": 0.0, "Snt": 10, "Avg": 0.25},
           {"count": 2, "host": "10.0.2.2", "Loss%": 20.0, "Snt": 10, "Avg": 1.5}]}}
)";

inline constexpr const char* kMtrCsv =
    R"(Mtr_Version,Start_Time,Status,Host,Hop,Ip,Loss%,Snt, ,Last,Avg,Best,Wrst,StDev,
MTR.0.95,1772442900,OK,store,1,10.0.1.1,0.00,10,0,0.20,0.25,0.10,0.90,0.10
MTR.0.95,1772442900,OK,store,2,10.0.2.2,20.00,10,2,1.40,1.50,1.10,1.90,0.10
)";

inline constexpr const char* kTraceroute =
    R"(traceroute: Warning: store has multiple addresses; using 10.0.2.2
traceroute to store (10.0.2.2), 30 hops max, 60 byte packets
 1  [AS64500] leaf1 (10.0.1.1)  1.000 ms *  3.000 ms
 2  * * *
 3  10.1.1.1  1.000 ms 10.2.1.1 [*]  5.000 ms 10.1.1.1  2.000 ms
 4  a.example (10.1.2.2)  4.000 ms
    b.example (10.2.2.2)  6.000 ms  8.000 ms
 5  10.2.2.2  3001.000 ms !H  * *
)";

}  // namespace whystall
