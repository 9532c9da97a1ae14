"""What the mock cluster lacks, in front of one of its brokers: TLS, SASL, aborted transactions.

It takes its settings as one JSON argument, and prints its port. It speaks only what botq asks for.
"""

import base64
import contextlib
import hashlib
import hmac
import json
import os
import socket
import ssl
import struct
import sys
import threading
from collections.abc import Generator
from typing import Any, BinaryIO

FETCH, SASL_HANDSHAKE, API_VERSIONS, SASL_AUTHENTICATE = 1, 17, 18, 36
VERSIONS = {FETCH: (10, 10), 2: (1, 3), 3: (4, 12), 17: (1, 1), 18: (0, 3), 36: (1, 1)}
UNSUPPORTED_MECHANISM, AUTHENTICATION_FAILED = 33, 58

Exchange = Generator[bytes, bytes, bytes | None]
"""Is sent the client's messages and yields the answers. Returns the last, or None to refuse."""


def plain(user: str, password: str) -> Exchange:
    message = yield b""
    return b"" if message.split(b"\0")[1:] == [user.encode(), password.encode()] else None


def scram(digest: str, user: str, password: str) -> Exchange:
    """The server's side of RFC 5802."""
    first = (yield b"").split(b",", 2)[2]
    name, nonce = (part[2:] for part in first.split(b",")[:2])
    salt = os.urandom(16)
    challenge = b"r=%sserver,s=%s,i=4096" % (nonce, base64.b64encode(salt))
    final, proof = (yield challenge).rsplit(b",p=", 1)
    salted = hashlib.pbkdf2_hmac(digest, password.encode(), salt, 4096)
    said = b",".join([first, challenge, final])
    key = hmac.digest(salted, b"Client Key", digest)
    signature = hmac.digest(hashlib.new(digest, key).digest(), said, digest)
    wanted = bytes(one ^ other for one, other in zip(key, signature, strict=True))
    if name != user.encode() or base64.b64decode(proof) != wanted:
        return None
    own = hmac.digest(hmac.digest(salted, b"Server Key", digest), said, digest)
    return b"v=" + base64.b64encode(own)


def crc32c(data: bytes) -> bytes:
    value = 0xFFFFFFFF
    for byte in data:
        value ^= byte
        for _ in range(8):
            value = (value >> 1) ^ (0x82F63B78 * (value & 1))
    return (value ^ 0xFFFFFFFF).to_bytes(4)


def with_aborted(reply: bytes, offsets: list[int]) -> bytes:
    """Lists the batches at `offsets` as aborted, in the reply to a fetch from one partition."""
    (name,) = struct.unpack_from(">h", reply, 18)
    at = 20 + name + 4 + 30
    assert struct.unpack_from(">i", reply, at)[0] <= 0, "the mock lists aborted transactions itself"
    batches, aborted, mended = reply[at + 8 :], [], reply[at + 4 : at + 8]
    while batches:
        offset, length = struct.unpack_from(">qi", batches)
        batch, batches = batches[: 12 + length], batches[12 + length :]
        if offset in offsets:
            aborted.append(batch[43:51] + batch[:8])
        # The mock's markers lack their checksum.
        mended += batch[:17] + crc32c(batch[21:]) + batch[21:]
    return reply[:at] + struct.pack(">i", len(aborted)) + b"".join(aborted) + mended


def receive(stream: BinaryIO) -> bytes:
    if not (message := stream.read(int.from_bytes(stream.read(4)))):
        raise EOFError
    return message


def send(peer: socket.socket, message: bytes) -> None:
    peer.sendall(len(message).to_bytes(4) + message)


class Session:
    def __init__(self, settings: dict[str, Any]) -> None:
        self.settings = settings
        self.is_signed_in = "sasl" not in settings
        self.exchange: Exchange | None = None

    def answer(self, kind: int, body: bytes) -> bytes | None:
        """The body of its own reply, if the request is not for the broker."""
        if kind == API_VERSIONS:
            rows = b"".join(struct.pack(">hhhx", key, *range_) for key, range_ in VERSIONS.items())
            return struct.pack(">hb", 0, len(VERSIONS) + 1) + rows + bytes(5)
        if kind == SASL_HANDSHAKE:
            mechanism, *account = self.settings["sasl"]
            digest = mechanism.removeprefix("SCRAM-").replace("-", "").lower()
            self.exchange = plain(*account) if mechanism == "PLAIN" else scram(digest, *account)
            next(self.exchange)
            error = 0 if body[2:].decode() == mechanism else UNSUPPORTED_MECHANISM
            return struct.pack(">hih", error, 1, len(mechanism)) + mechanism.encode()
        if kind == SASL_AUTHENTICATE and self.exchange:
            try:
                answer = self.exchange.send(body[4:])
            except StopIteration as end:
                answer, self.is_signed_in = end.value, end.value is not None
            error, answer = (AUTHENTICATION_FAILED, b"") if answer is None else (0, answer)
            return struct.pack(">hhi", error, -1, len(answer)) + answer + bytes(8)
        if not self.is_signed_in:
            raise ConnectionRefusedError
        return None

    def serve(self, client: socket.socket) -> None:
        with (
            socket.create_connection(("127.0.0.1", self.settings["broker"])) as broker,
            client.makefile("rb") as requests,
            broker.makefile("rb") as replies,
        ):
            while True:
                request = receive(requests)
                kind, _, number, name = struct.unpack_from(">hhih", request)
                if (own := self.answer(kind, request[10 + name :])) is not None:
                    send(client, struct.pack(">i", number) + own)
                    continue
                send(broker, request)
                reply = receive(replies)
                if kind == FETCH and "aborted" in self.settings:
                    reply = with_aborted(reply, self.settings["aborted"])
                send(client, reply)


def main(settings: dict[str, Any]) -> None:
    tls = None
    if "certificate" in settings:
        tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        tls.load_cert_chain(settings["certificate"])
        if "clients" in settings:
            tls.load_verify_locations(settings["clients"])
            tls.verify_mode = ssl.CERT_REQUIRED

    def serve(client: socket.socket) -> None:
        with (
            contextlib.suppress(OSError, EOFError),
            tls.wrap_socket(client, server_side=True) if tls else client as stream,
        ):
            Session(settings).serve(stream)

    server = socket.create_server(("127.0.0.1", 0))
    print(server.getsockname()[1], flush=True)
    while True:
        threading.Thread(target=serve, args=[server.accept()[0]], daemon=True).start()


if __name__ == "__main__":
    main(json.loads(sys.argv[1]))
