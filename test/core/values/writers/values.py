"""Prints one JSON line for each value: its name, its layers, its bytes, and what it must decode to."""
import base64, collections, dataclasses, datetime as dt, decimal, gzip, json, pickle, uuid, zlib, zoneinfo
import brotli, cramjam, lz4.block, lz4.frame, msgpack, zstandard
from google.protobuf import descriptor_pb2, timestamp_pb2, wrappers_pb2

def emit(name, layers, data, expected):
    print(json.dumps({"name": name, "layers": layers, "hex": bytes(data).hex(), "expected": expected}))

@dataclasses.dataclass
class User:
    name: str
    tags: list

class Point:
    __slots__ = ("x", "y")

class Command:
    def __reduce__(self):
        return (print, ("never run",))

shared = {"n": 1}
loop = {"name": "loop"}
loop["self"] = [loop]
point = Point()
point.x, point.y = 1, -2
cases = {
    "integers": ([0, 255, 256, -1, 65536, -2**31, -2**40, 2**53 - 1, 2**53 + 1, 2**70, -2**70, 10**700],
                 [0, 255, 256, -1, 65536, -2**31, -2**40, 2**53 - 1] + [str(n) for n in (2**53 + 1, 2**70, -2**70, 10**700)]),
    "scalars": ([None, True, False, 0.1, -1e300, float("inf"), "é\n\\😀", "x" * 300, b"text", b"\xff\x00", b"", bytearray(b"ab")],
                [None, True, False, 0.1, -1e300, "Infinity", "é\n\\😀", "x" * 300, "text", {"base64": "/wA="}, "", "ab"]),
    "collections": ([(), (1,), (1, 2, 3, 4), {3}, frozenset([4]), collections.OrderedDict(a=1), collections.defaultdict(list, b=[2]),
                     collections.Counter("aa"), collections.deque([1, 2], 5), {1: "a", (1, 2): "b", "__proto__": 3}, list(range(2500))],
                    [[], [1], [1, 2, 3, 4], [3], [4], {"a": 1}, {"b": [2]}, {"a": 2}, [1, 2], {"1": "a", "[1,2]": "b", "__proto__": 3}, list(range(2500))]),
    "classes": ([decimal.Decimal("-12.50"), uuid.UUID(int=2**127 + 5), dt.date(2024, 2, 29), dt.time(3, 4, 5, 60), dt.timedelta(-1, 30, 5),
                 dt.datetime(2024, 1, 2, 3, 4, 5), dt.datetime(2024, 1, 2, 3, 4, 5, 123000, dt.timezone.utc),
                 dt.datetime(2024, 1, 2, tzinfo=dt.timezone(dt.timedelta(hours=-5, minutes=-30))),
                 dt.datetime(2024, 1, 2, tzinfo=zoneinfo.ZoneInfo("Europe/Berlin"))],
                ["-12.50", str(uuid.UUID(int=2**127 + 5)), "2024-02-29", "03:04:05.000060", "PT-86369.999995S", "2024-01-02T03:04:05",
                 "2024-01-02T03:04:05.123Z", "2024-01-02T00:00:00-05:30", "2024-01-02T00:00:00[Europe/Berlin]"]),
    "objects": ([User("Ann", ["a"]), Command()],
                [{"$class": "__main__.User", "name": "Ann", "tags": ["a"]}, {"$class": "builtins.print", "$args": ["never run"]}]),
    "references": ([shared, shared, loop], [shared, shared, {"name": "loop", "self": [{"$cycle": 2}]}]),
}
for protocol in range(6):
    for name, (value, expected) in cases.items():
        emit(f"pickle {protocol}: {name}", ["pickle"], pickle.dumps(value, protocol), expected)
emit("slots", ["pickle"], pickle.dumps(point), {"$class": "__main__.Point", "x": 1, "y": -2})
emit("a pickled number", ["pickle"], pickle.dumps(7), 7)
emit("a pickle in a pickle", ["pickle", "zlib"], pickle.dumps({"body": zlib.compress(b"inner text")}), {"body": "inner text"})

session = {"user": 42, "cart": [{"sku": f"item-{n}", "price": n / 4} for n in range(3000)]}
small = {"user": 42, "name": "Ann Ann Ann Ann Ann Ann Ann"}
wrappings = [
    ("gzip", gzip.compress), ("zlib", zlib.compress), ("zlib", lambda b: zlib.compress(b, 3)), ("zstd", zstandard.compress),
    ("brotli", brotli.compress), ("lz4", lz4.frame.compress), ("lz4", lz4.block.compress),
    ("lz4", lambda b: lz4.frame.compress(b, block_checksum=True, content_checksum=True, store_size=False)),
    ("snappy", cramjam.snappy.compress), ("snappy", cramjam.snappy.compress_raw),
    ("base64", base64.b64encode), ("base64", base64.encodebytes), ("base64", lambda b: base64.urlsafe_b64encode(b).rstrip(b"=")),
]
for at, (name, wrap) in enumerate(wrappings):
    for size, value in (("large", session), ("small", small)):
        emit(f"{name} {at} of {size} JSON", [name], wrap(json.dumps(value).encode()), value)
    emit(f"{name} {at} of a pickle", [name, "pickle"], wrap(pickle.dumps(small)), small)
    emit(f"{name} {at} of MessagePack", [name, "msgpack"], wrap(msgpack.packb(small)), small)
emit("three layers", ["base64", "zlib", "pickle"], base64.b64encode(zlib.compress(pickle.dumps(small))), small)

emit("msgpack", ["msgpack"],
     msgpack.packb({"n": [2**64 - 1, -2**63, -33, 300, 70000, 2**40, 0.5, None, True], 7: b"\xff", "long": "é" * 40000,
                    "at": [msgpack.Timestamp(1700000000), msgpack.Timestamp(1700000000, 5), msgpack.Timestamp(-1)], "ext": msgpack.ExtType(3, b"\x01\xff")}),
     {"n": [str(2**64 - 1), str(-2**63), -33, 300, 70000, 2**40, 0.5, None, True], "7": {"base64": "/w=="}, "long": "é" * 40000,
      "at": ["2023-11-14T22:13:20Z", "2023-11-14T22:13:20.000000005Z", "1969-12-31T23:59:59Z"], "ext": {"$extension": 3, "data": {"base64": "Af8="}}})
for value in ([1, 2, 3], {"a": 1}, "hello world", 3.25, list(range(40, 120))):
    emit(f"msgpack {value}"[:30], ["msgpack"], msgpack.packb(value), value)

file = descriptor_pb2.FileDescriptorProto(name="shop.proto", dependency=["a.proto", "b.proto"])
file.message_type.add(name="Order").field.add(name="id", number=-5)
emit("protobuf", ["protobuf"], file.SerializeToString(), {"1": "shop.proto", "3": ["a.proto", "b.proto"], "4": {"1": "Order", "2": {"1": "id", "3": -5}}})
emit("protobuf numbers", ["protobuf"], timestamp_pb2.Timestamp(seconds=1700000000, nanos=7).SerializeToString(), {"1": 1700000000, "2": 7})
emit("protobuf text", ["protobuf"], wrappers_pb2.StringValue(value="hello").SerializeToString(), {"1": "hello"})
option = descriptor_pb2.UninterpretedOption(identifier_value="price", positive_int_value=2**60, double_value=12.5)
emit("protobuf double", ["protobuf"], option.SerializeToString(), {"3": "price", "4": str(2**60), "6": 12.5})
