"""Answers expired UDP probes in the kernel's place, as old routers do: it quotes only eight bytes
past the IP header. Around each answer it sends others that must not count."""

import socket
import struct
import sys
import time


def checksum(data):
    total = sum(struct.unpack(f"!{len(data) // 2}H", data))
    while total >> 16:
        total = (total & 0xFFFF) + (total >> 16)
    return ~total & 0xFFFF


def expired(quote, code=0):
    message = struct.pack("!BBHI", 11, code, 0, 0) + quote
    return message[:2] + struct.pack("!H", checksum(message)) + message[4:]


def with_udp_checksum(packet):
    """A veth leaves the checksum to the network card, and there is none."""
    datagram = packet[20:26] + b"\0\0" + packet[28:]
    total = checksum(packet[12:20] + struct.pack("!HH", 17, len(datagram)) + datagram)
    return packet[:26] + struct.pack("!H", total or 0xFFFF)


def main(interface, address, mode):
    sniffer = socket.socket(socket.AF_PACKET, socket.SOCK_DGRAM, socket.htons(0x800))
    sniffer.bind((interface, 0x800))
    sender = socket.socket(socket.AF_INET, socket.SOCK_RAW, socket.IPPROTO_ICMP)
    sender.bind((address, 0))
    sender.setsockopt(socket.SOL_SOCKET, socket.SO_MARK, 1)
    print("ready", flush=True)
    while True:
        packet = sniffer.recv(2048)
        if packet[8] != 1 or packet[9] != socket.IPPROTO_UDP:
            continue
        quote = with_udp_checksum(packet)
        good = expired(quote)
        wrong = [
            expired(quote[:16] + bytes([10, 9, 9, 9]) + quote[20:]),  # another target
            expired(quote[:22] + b"\0\7" + quote[24:]),  # another port
            expired(quote, code=1),  # about reassembly
            expired(quote[:24]),
            good[:2] + bytes([good[2] ^ 1]) + good[3:],
        ]
        if mode == "late":
            time.sleep(0.3)
        for message in wrong + (
            [] if mode == "wrong" else [good] if mode == "once" else [good] * 2
        ):
            sender.sendto(message, (socket.inet_ntoa(packet[12:16]), 0))


main(*sys.argv[1:])
