#include <gmock/gmock.h>

#include "path/probe/packets.h"
#include "path/probe/pending.h"
#include "support/fixtures.h"

namespace whystall {
namespace {

using Packet = std::vector<std::uint8_t>;

constexpr FlowId kFlow = 40007;
constexpr std::uint32_t kSerial = 0x12345678;

ProbeShape shape_of(Protocol protocol, bool ipv6) {
  return {protocol, *IpAddress::parse(ipv6 ? "fd00::1" : "10.0.0.1"),
          *IpAddress::parse(ipv6 ? "fd00::9" : "10.0.0.9"), 33434, 64};
}

Packet operator+(Packet front, Bytes back) {
  front.insert(front.end(), back.begin(), back.end());
  return front;
}

Packet ip_header(const ProbeShape& shape) {
  const bool ipv6 = shape.target.is_ipv6();
  const auto protocol = static_cast<std::uint8_t>(
      std::array{17, ipv6 ? 58 : 1, 6}[static_cast<std::size_t>(shape.protocol)]);
  return (ipv6 ? Packet{0x60, 0, 0, 0, 0, 24, protocol, 1}
               : Packet{0x45, 0, 0, 64, 0, 0, 0x40, 0, 1, protocol, 0, 0}) +
         shape.source.bytes() + shape.target.bytes();
}

// The probe as it travels, from its IP header on.
Packet on_the_wire(const ProbeShape& shape) {
  const Probe probe = build_probe(shape, kFlow, kSerial);
  const Packet udp{kFlow >> 8,
                   kFlow & 255,
                   33434 >> 8,
                   33434 & 255,
                   0,
                   static_cast<std::uint8_t>(probe.bytes.size() + 8),
                   static_cast<std::uint8_t>(probe.digest >> 8),
                   static_cast<std::uint8_t>(probe.digest)};
  return ip_header(shape) + (shape.protocol == Protocol::udp ? udp : Packet()) + probe.bytes;
}

Packet icmp(const ProbeShape& shape, std::uint8_t type, std::uint8_t code, Bytes quote) {
  Packet message = Packet{type, code, 0, 0, 0, 0, 0, 0} + quote;
  if (shape.target.is_ipv6()) return message;
  const std::uint16_t sum = checksum(message);
  message[2] = static_cast<std::uint8_t>(sum >> 8);
  message[3] = static_cast<std::uint8_t>(sum);
  return ip_header(shape) + message;
}

std::optional<Reply> expired(const ProbeShape& shape, Bytes quote, std::uint8_t code = 0) {
  return parse_icmp(shape, shape.source, icmp(shape, shape.target.is_ipv6() ? 3 : 11, code, quote));
}

template <typename Check>
void for_each_shape(Check check) {
  for (const Protocol protocol : {Protocol::udp, Protocol::icmp, Protocol::tcp}) {
    for (const bool ipv6 : {false, true}) {
      SCOPED_TRACE(std::string(name_of(protocol)) + (ipv6 ? "6" : "4"));
      check(shape_of(protocol, ipv6));
    }
  }
}

PendingProbes awaiting(const ProbeShape& shape) {
  PendingProbes pending;
  for (const std::uint32_t serial : {kSerial - 1, kSerial, kSerial + 1}) {
    pending.add(serial, {kFlow, serial == kSerial ? 5 : 1, build_probe(shape, kFlow, serial).digest,
                         1000, 5000});
  }
  return pending;
}

TEST(Packets, EightQuotedBytesFindTheProbeAndFewerDoNot) {
  for_each_shape([](const ProbeShape& shape) {
    const Packet wire = on_the_wire(shape);
    for (std::size_t size = 0; size <= wire.size(); ++size) {
      const auto reply = expired(shape, Bytes(wire).first(size));
      ASSERT_EQ(reply.has_value(), size >= shape.ip_header() + 8) << size;
      if (reply) {
        EXPECT_EQ(awaiting(shape).answer(*reply, 2000).value().ttl, 5) << size;
      }
    }
    // Padded, as before an MPLS extension.
    const Packet padded = Packet() + Bytes(wire).first(shape.ip_header() + 8) + Packet(100);
    EXPECT_EQ(awaiting(shape).answer(expired(shape, padded).value(), 2000).value().ttl, 5);
  });
}

TEST(Packets, AnotherProgramsProbeIsNotOurs) {
  for_each_shape([](const ProbeShape& shape) {
    ProbeShape elsewhere = shape;
    ++elsewhere.target.storage[3];
    ProbeShape otherwise = shape;
    otherwise.protocol = shape.protocol == Protocol::udp ? Protocol::tcp : Protocol::udp;
    EXPECT_FALSE(expired(shape, on_the_wire(elsewhere)));
    EXPECT_FALSE(expired(shape, on_the_wire(otherwise)));
    EXPECT_FALSE(expired(shape, on_the_wire(shape), 1));

    Reply other_flow = expired(shape, on_the_wire(shape)).value();
    ++other_flow.flow;
    EXPECT_FALSE(awaiting(shape).answer(other_flow, 2000));
  });
}

TEST(Packets, AHeaderLengthOrChecksumThatLiesIsRefused) {
  const ProbeShape shape = shape_of(Protocol::udp, false);
  for (const int first_byte : {0x40, 0x44, 0x4f, 0x65}) {
    Packet wire = on_the_wire(shape);
    wire[0] = static_cast<std::uint8_t>(first_byte);
    EXPECT_FALSE(expired(shape, wire)) << first_byte;
  }
  Packet damaged = icmp(shape, 11, 0, on_the_wire(shape));
  damaged.back() ^= 1;
  EXPECT_FALSE(parse_icmp(shape, shape.source, damaged));
}

TEST(Packets, OnlyTheTargetsOwnRefusalMeansThatItWasReached) {
  const ProbeShape shape = shape_of(Protocol::udp, false);
  const Packet closed = icmp(shape, 3, 3, on_the_wire(shape));
  EXPECT_EQ(parse_icmp(shape, shape.target, closed).value().answer, Answer::reached);
  EXPECT_EQ(parse_icmp(shape, shape.source, closed).value().answer, Answer::refused);
}

TEST(Packets, NothingThatASwitchHashesChangesFromProbeToProbe) {
  for_each_shape([](const ProbeShape& shape) {
    if (shape.protocol == Protocol::udp) return;  // the kernel writes its header
    const Probe first = build_probe(shape, kFlow, kSerial);
    const Probe second = build_probe(shape, kFlow, 0xfedcba98);
    EXPECT_TRUE(std::ranges::equal(Bytes(first.bytes).first(4), Bytes(second.bytes).first(4)));
  });
}

TEST(Packets, DamagedOnesStayInBoundsAndNeverAnswerAnotherProbe) {
  RandomText random;
  for_each_shape([&](const ProbeShape& shape) {
    const Packet wire = on_the_wire(shape);
    for (int round = 0; round < 3000; ++round) {
      const std::string text =
          round % 4 == 0 ? random.bytes(90) : random.damaged({wire.begin(), wire.end()});
      const Packet damaged(text.begin(), text.end());
      const auto type = static_cast<std::uint8_t>(random.below(13));
      for (const auto& reply :
           {expired(shape, damaged), parse_icmp(shape, shape.target, damaged),
            parse_icmp(shape, shape.target,
                       icmp(shape, type, static_cast<std::uint8_t>(random.below(18)), damaged)),
            parse_tcp(shape, shape.target, damaged)}) {
        PendingProbes pending;
        pending.add(0xa1b2c3d4, {kFlow, 1, 0xa5c3});
        ASSERT_FALSE(reply && pending.answer(*reply, 1));
      }
    }
  });
}

TEST(Pending, ASecondOrLateAnswerFindsNothing) {
  const ProbeShape shape = shape_of(Protocol::udp, false);
  Reply reply = expired(shape, on_the_wire(shape)).value();
  PendingProbes pending = awaiting(shape);
  EXPECT_TRUE(pending.answer(reply, 2000));
  EXPECT_FALSE(pending.answer(reply, 2000));
  EXPECT_EQ(pending.give_up_on_those_before(1001).size(), 2U);
  reply.serial = kSerial + 1;
  EXPECT_FALSE(pending.answer(reply, 2000));
}

TEST(Pending, TheKernelsStampsCountUnlessTheClockHasStepped) {
  const ProbeShape shape = shape_of(Protocol::udp, false);
  Reply reply = expired(shape, on_the_wire(shape)).value();
  for (const auto& [stamp, round_trip] :
       std::map<Nanos, Nanos>{{5200, 200}, {40, 1000}, {kSecond, 1000}}) {
    reply.unix_time = stamp;
    EXPECT_EQ(awaiting(shape).answer(reply, 2000).value().round_trip, round_trip);
  }
}

}  // namespace
}  // namespace whystall
