"""Print an engine's KV event batches from a sequence number on, as "SEQUENCE HEX" lines.

Usage: replay.py ADDRESS SEQUENCE. It asks the replay socket with libzmq, so what it
prints owes nothing to the router's own client.
"""

# `make lint` runs without the engines' packages.
# mypy: disable-error-code="import-not-found"

import sys

import zmq

END = b"\xff" * 8


def main() -> None:
    address, wanted = sys.argv[1], int(sys.argv[2])
    socket = zmq.Context().socket(zmq.DEALER)
    socket.rcvtimeo = 30_000
    socket.linger = 0
    socket.connect(address)

    def replay(start: int) -> int:
        socket.send_multipart([b"", start.to_bytes(8, "big")])
        while (frames := socket.recv_multipart())[-2] != END:
            sequence = int.from_bytes(frames[-2], "big")
            print(sequence, frames[-1].hex())
            start = sequence + 1
        return start

    # A publisher takes a batch from its queue between any two replays,
    # so a later replay with nothing new shows that the queue is empty.
    wanted = replay(wanted)
    while (following := replay(wanted)) != wanted:
        wanted = following


if __name__ == "__main__":
    main()
