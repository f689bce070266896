"""A Kafka cluster for tests: librdkafka's mock brokers, which speak the real protocol, and librdkafka's producer.

The mock has no TLS or SASL, so `Gate` adds them in front of it. The producer goes through the gate too, which holds the
gate to a client that is not ours.

Run as a program, it makes a `Cluster` of its arguments, prints the address, and calls a method for each JSON line.
It answers each with the result, as JSON.
"""

import base64
import contextlib
import ctypes
import hashlib
import hmac
import json
import os
import socket
import ssl
import struct
import subprocess
import sys
import threading
import time
from pathlib import Path

import confluent_kafka

TOPIC = "stock"
USER, PASSWORD = "app=1,eu", "p/w+d@hunter2"
VERSIONS, HANDSHAKE, AUTHENTICATE = 18, 17, 36


def receive(connection):
    head = connection.read(4)
    if len(head) < 4:
        raise ConnectionError
    return connection.read(struct.unpack(">i", head)[0])


def sized(data):
    return struct.pack(">i", len(data)) + data


def send(connection, frame):
    connection.write(sized(frame))
    connection.flush()


class Gate:
    """TLS, then one SASL mechanism unless the client shows a certificate, then a pipe to the broker."""

    def __init__(self, broker, mechanism, folder):
        self.broker, self.mechanism = broker, mechanism
        # How long a SASL session lasts, where 0 is for ever, and how often one was renewed on its own connection.
        self.session_ms, self.renewals = 0, 0
        request = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes"
        leaf = "-CA ca.pem -CAkey ca.key -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=critical,CA:FALSE"
        for name, options in [("ca", ""), ("leaf", leaf)]:
            command = f"{request} -subj /CN={name} -keyout {name}.key -out {name}.pem {options}"
            subprocess.run(command.split(), cwd=folder, check=True, capture_output=True)
        self.tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH, cafile=f"{folder}/ca.pem")
        self.tls.load_cert_chain(f"{folder}/leaf.pem", f"{folder}/leaf.key")
        self.tls.verify_mode = ssl.CERT_OPTIONAL
        self.listener = socket.create_server(("127.0.0.1", 0))
        self.port = self.listener.getsockname()[1]
        threading.Thread(target=self.accept, daemon=True).start()

    def accept(self):
        while True:
            threading.Thread(target=self.serve, args=(self.listener.accept()[0],), daemon=True).start()

    def serve(self, plain):
        with (
            contextlib.suppress(OSError),
            self.tls.wrap_socket(plain, server_side=True) as secured,
            secured.makefile("rwb") as client,
            socket.create_connection(self.broker) as upstream,
            upstream.makefile("rwb") as broker,
        ):
            admitted, login = bool(secured.getpeercert()), None
            expires = float("inf")
            while True:
                frame = receive(client)
                api, version, _, name = struct.unpack_from(">hhih", frame)
                reply, body = frame[4:8], frame[10 + name :]
                if api == VERSIONS and version > 0:
                    reply += struct.pack(">hihhh", 35, 1, VERSIONS, 0, 0)
                elif api == VERSIONS:
                    send(broker, frame)
                    listed = [api for api in struct.iter_unpack(">hhh", receive(broker)[10:]) if api[0] != HANDSHAKE]
                    listed = [api for api in listed if api[0] != AUTHENTICATE] + [(17, 0, 1), (36, 0, 1)]
                    reply += struct.pack(">hi", 0, len(listed)) + b"".join(struct.pack(">hhh", *api) for api in listed)
                elif api == HANDSHAKE:
                    ours = self.mechanism.encode()
                    reply += struct.pack(">hih", 0 if body[2:] == ours else 33, 1, len(ours)) + ours
                    self.renewals += login is not None
                    login = self.login()
                    next(login)
                elif api == AUTHENTICATE and login:
                    try:
                        answer, admitted = login.send(body[4:].decode())
                        reply += struct.pack(">hh", 0, -1) + sized(answer.encode())
                    except StopIteration:
                        reply += struct.pack(">hhi", 58, -1, 0)
                    if version >= 1:
                        reply += struct.pack(">q", self.session_ms)
                    if self.session_ms:
                        expires = time.monotonic() + self.session_ms / 1000
                elif admitted and time.monotonic() < expires:
                    send(broker, frame)
                    reply = receive(broker)
                else:
                    return
                send(client, reply)

    def login(self):
        """Takes each of the client's messages, and yields the answer and whether it is in. Returning refuses it."""
        first = yield
        if self.mechanism == "PLAIN":
            if first == f"\0{USER}\0{PASSWORD}":
                yield "", True
            return
        digest, salt = f"sha{self.mechanism[-3:]}", os.urandom(16)
        user, nonce = first.removeprefix("n,,").split(",")
        challenge = f"{nonce}{os.urandom(8).hex()},s={base64.b64encode(salt).decode()},i=4096"
        last, proof = (yield challenge, False).split(",p=")
        transcript = f"{user},{nonce},{challenge},{last}".encode()
        salted = hashlib.pbkdf2_hmac(digest, PASSWORD.encode(), salt, 4096)
        key = hmac.digest(salted, b"Client Key", digest)
        signature = hmac.digest(hashlib.new(digest, key).digest(), transcript, digest)
        named = user.replace("=2C", ",").replace("=3D", "=") == f"n={USER}"
        if named and base64.b64decode(proof) == bytes(a ^ b for a, b in zip(key, signature, strict=True)):
            verifier = hmac.digest(hmac.digest(salted, b"Server Key", digest), transcript, digest)
            yield f"v={base64.b64encode(verifier).decode()}", True


class Cluster:
    """One topic over three brokers, or over one behind a gate, whose certificates are written to `folder`."""

    def __init__(self, partitions=4, mechanism=None, folder=None):
        self.library = library = ctypes.CDLL(
            str(next(Path(confluent_kafka.__file__).parents[1].glob("confluent_kafka.libs/librdkafka*")))
        )
        library.rd_kafka_new.restype = library.rd_kafka_mock_cluster_new.restype = ctypes.c_void_p
        library.rd_kafka_mock_cluster_bootstraps.restype = ctypes.c_char_p
        library.rd_kafka_conf_new.restype = ctypes.c_void_p
        quiet = ctypes.c_void_p(library.rd_kafka_conf_new())
        library.rd_kafka_conf_set(quiet, b"log_level", b"0", None, 0)
        host = ctypes.c_void_p(library.rd_kafka_new(0, quiet, ctypes.create_string_buffer(256), 256))
        self.handle = ctypes.c_void_p(library.rd_kafka_mock_cluster_new(host, 1 if mechanism else 3))
        self.address = library.rd_kafka_mock_cluster_bootstraps(self.handle).decode()
        self.mock("topic_create", TOPIC, int(partitions), 1)
        self.producers, self.settings = {}, {"log_level": 0, "enable.idempotence": True}
        if mechanism:
            self.gate = gate = Gate(("127.0.0.1", int(self.address.split(":")[1])), mechanism, folder)
            self.mock("broker_set_host_port", 1, "127.0.0.1", gate.port)
            self.address = f"127.0.0.1:{gate.port}"
            self.settings |= {"security.protocol": "SASL_SSL", "ssl.ca.location": f"{folder}/ca.pem"}
            self.settings |= {"sasl.mechanism": mechanism, "sasl.username": USER, "sasl.password": PASSWORD}

    def mock(self, function, *arguments):
        """Calls `rd_kafka_mock_<function>`."""
        converted = [it.encode() if isinstance(it, str) else ctypes.c_int64(it) for it in arguments]
        getattr(self.library, f"rd_kafka_mock_{function}")(self.handle, *converted)

    def limit_sessions(self, milliseconds):
        self.gate.session_ms = milliseconds

    def renewals(self):
        return self.gate.renewals

    def produce(self, messages, codec="none"):
        """Each message is a key, a value, and maybe a partition. A value that is not text or null is sent as JSON."""
        if codec not in self.producers:
            settings = {"bootstrap.servers": self.address, "compression.type": codec, **self.settings}
            self.producers[codec] = confluent_kafka.Producer(settings)
        producer, errors = self.producers[codec], []
        for key, value, *partition in messages:
            text = value if value is None or isinstance(value, str) else json.dumps(value)
            producer.produce(TOPIC, text, key, *partition, on_delivery=lambda error, _: errors.append(error))
        assert producer.flush(60) == 0 and not any(errors), errors


if __name__ == "__main__":
    cluster = Cluster(*sys.argv[1:])
    print(cluster.address, flush=True)
    for line in sys.stdin:
        method, *arguments = json.loads(line)
        print(json.dumps(getattr(cluster, method)(*arguments)), flush=True)
    os._exit(0)
