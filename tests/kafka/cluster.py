"""librdkafka's mock cluster on loopback, with librdkafka's producer and consumer beside it.

Run with a number of brokers, it prints their addresses. Each line of input is then a JSON list of a
method's name and its arguments, and is answered with a line of JSON. It ends with its input.
"""

import ctypes
import json
import sys
import time
from pathlib import Path
from typing import Any

from confluent_kafka import Consumer, KafkaError, Message, Producer, TopicPartition

PATIENCE = 60
HOST = b"127.0.0.1"


def librdkafka() -> ctypes.CDLL:
    """The copy that confluent_kafka has loaded. The package has no binding for the mock."""
    lines = Path("/proc/self/maps").read_text().splitlines()
    library = ctypes.CDLL(next(line[line.index("/") :] for line in lines if "/librdkafka" in line))
    for maker in (library.rd_kafka_conf_new, library.rd_kafka_new):
        maker.restype = ctypes.c_void_p
    library.rd_kafka_mock_cluster_new.restype = ctypes.c_void_p
    library.rd_kafka_mock_cluster_bootstraps.restype = ctypes.c_char_p
    return library


def raw(text: str | None) -> bytes | None:
    """Each character stands for one byte."""
    return None if text is None else text.encode("latin-1")


class Cluster:
    """Brokers are numbered from 1. A partition keeps only its last 5 MB."""

    def __init__(self, brokers: int) -> None:
        library = self._library = librdkafka()
        settings, error = ctypes.c_void_p(library.rd_kafka_conf_new()), ctypes.c_buffer(512)
        library.rd_kafka_conf_set(settings, b"log_level", b"3", error, ctypes.c_size_t(512))
        owner = ctypes.c_void_p(library.rd_kafka_new(0, settings, error, ctypes.c_size_t(512)))
        self._mock = ctypes.c_void_p(library.rd_kafka_mock_cluster_new(owner, brokers))
        self._brokers = brokers
        self.addresses: str = library.rd_kafka_mock_cluster_bootstraps(self._mock).decode()

    def _call(self, name: str, *arguments: Any) -> None:
        error = getattr(self._library, f"rd_kafka_mock_{name}")(self._mock, *arguments)
        assert not error, f"{name}: {KafkaError(error)}"

    def create(self, topic: str, partitions: int) -> None:
        self._call("topic_create", topic.encode(), partitions, 1)
        for partition in range(partitions):
            self.lead(topic, partition, 1 + partition % self._brokers)

    def delete(self, topic: str) -> None:
        self._call("topic_delete", topic.encode())

    def lead(self, topic: str, partition: int, broker: int) -> None:
        self._call("partition_set_leader", topic.encode(), partition, broker)

    def down(self, broker: int) -> None:
        self._call("broker_set_down", broker)

    def up(self, broker: int) -> None:
        self._call("broker_set_up", broker)

    def delete_before(self, topic: str, partition: int, offset: int) -> None:
        self._call("partition_delete_records", topic.encode(), partition, ctypes.c_int64(offset))

    def limit_version(self, request: int, highest: int) -> None:
        self._call("set_apiversion", request, 0, highest)

    def refuse(self, topic: str, error: int) -> None:
        self._library.rd_kafka_mock_topic_set_error(self._mock, topic.encode(), error)

    def advertise(self, port: int) -> None:
        """Has the first broker send clients to this port."""
        self._library.rd_kafka_mock_broker_set_host_port(self._mock, 1, HOST, port)

    def _send(self, topic: str, records: Any, settings: dict[str, Any], commit: bool) -> None:
        errors = []

        def note(error: KafkaError | None, _: Message) -> None:
            errors.append(error)

        usual = {"enable.idempotence": True, "delivery.report.only.error": True, "linger.ms": 50}
        usual |= {"message.max.bytes": 20_000_000, "queue.buffering.max.messages": 0}
        producer = Producer(usual | settings | {"bootstrap.servers": self.addresses})
        # Records that wait for the metadata would be sent in batches of any size.
        producer.list_topics(topic, PATIENCE)
        if is_transaction := "transactional.id" in settings:
            producer.init_transactions(PATIENCE)
            producer.begin_transaction()
        for record in records:
            producer.produce(topic, on_delivery=note, **record)
        assert producer.flush(PATIENCE) == 0 and not any(errors), errors
        if is_transaction:
            (producer.commit_transaction if commit else producer.abort_transaction)(PATIENCE)

    def produce(self, topic: str, records: Any, settings: Any, commit: bool = True) -> None:
        """Each record can have a `partition`, `key`, `value` and `headers`."""
        for record in records:
            record.setdefault("partition", 0)
            record["key"], record["value"] = raw(record.get("key")), raw(record.get("value"))
            record["headers"] = [(name, raw(value)) for name, value in record.get("headers", [])]
        self._send(topic, records, settings, commit)

    def fill(self, topic: str, partitions: int, numbers: Any, size: int, settings: Any) -> None:
        """Record n goes to partition n % partitions, with one of 1,000 keys and `size` bytes."""
        records = (
            {
                "partition": n % partitions,
                "key": b"k%d" % (n % 1000),
                "value": (b'{"n":%d,"pad":"' % n).ljust(size - 2, b"x") + b'"}',
            }
            for n in range(*numbers)
        )
        self._send(topic, records, settings, True)

    def consume(self, topic: str, partitions: int, count: int) -> float:
        """The seconds in which a consumer that stores nothing reads the first `count` records."""
        settings = {"group.id": "plain", "enable.auto.commit": False, "check.crcs": True}
        # Otherwise it sleeps for a second whenever it has fetched 100,000 records ahead.
        settings |= {"fetch.queue.backoff.ms": 1, "queued.min.messages": 1_000_000}
        consumer = Consumer(settings | {"bootstrap.servers": self.addresses})
        consumer.list_topics(topic, PATIENCE)
        start = time.perf_counter()
        consumer.assign([TopicPartition(topic, partition, 0) for partition in range(partitions)])
        while count > 0:
            records = consumer.consume(min(count, 2048), PATIENCE)
            assert records and not records[-1].error(), f"{count} records are missing"
            count -= len(records)
        seconds = time.perf_counter() - start
        consumer.close()
        return seconds


if __name__ == "__main__":
    cluster = Cluster(int(sys.argv[1]))
    print(json.dumps(cluster.addresses), flush=True)
    for line in sys.stdin:
        name, *arguments = json.loads(line)
        print(json.dumps(getattr(cluster, name)(*arguments)), flush=True)
