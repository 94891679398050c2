"""The kinds of value that identify a person, each with the nearest values that identify someone else."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import date, datetime, timedelta
from decimal import Decimal
from functools import partial
from random import Random
from uuid import UUID

from differential.values import SECOND, SYMBOLS, TICKS, Instant, Type, Value


@dataclass(frozen=True)
class People:
    person: Value
    neighbours: Sequence[Value]


@dataclass(frozen=True)
class Kind:
    name: str
    type: Type
    draw: Callable[[Random], People]
    columns: Sequence[str]
    """The data types that a Table may give it."""
    typed_columns: Sequence[str] = ()
    """More of them, for formats that hold the value as its type and not as text."""
    scale: int = 0


def _around(person: Value, *near: Value) -> People:
    return People(person, [value for value in dict.fromkeys(near) if value != person])


def _small(rng: Random) -> People:
    n = rng.choice([0, 1, rng.randrange(2, 100), rng.randrange(1000, 10**6), rng.randrange(1, 1000) * 1000])
    return _around(n, n - 1, n + 1, -n, n * 10)


def _negative(rng: Random) -> People:
    n = -rng.randrange(1, 10 ** rng.randint(1, 9))
    return _around(n, n - 1, n + 1, -n)


def _large(low: int, high: int, rng: Random) -> People:
    # Odd, so that neither a double above 2^53 nor six digits can hold it.
    n = rng.choice([low, rng.randrange(low, high), rng.randrange(low, high)]) | 1
    what_rounding_leaves = (int(float(n)), int(Decimal(f"{n:.5E}")))
    return _around(n, n - 1, n + 1, n % 2**32, *what_rounding_leaves)


def _decimal(digits: int, scale: int, rng: Random) -> People:
    n = rng.randrange(10 ** (digits - 4), 10 ** (digits - 2)) * rng.choice([1, 1, 10, 100, -1])
    return _around(*(Decimal(unscaled).scaleb(-scale) for unscaled in (n, n - 1, n + 1, -n, n * 10**scale)))


def _float(rng: Random) -> People:
    # Five digits, which 32 bits keep.
    n = rng.randrange(100, 10**5)
    return _around(*(hundredths / 100 for hundredths in (n, n - 1, n + 1, -n)))


def _double(rng: Random) -> People:
    x = rng.randrange(100, 10 ** rng.randint(3, 11)) / 100
    return _around(x, math.nextafter(x, 0), math.nextafter(x, math.inf), -x)


def _email(rng: Random) -> People:
    name = f"{rng.choice(['ann', 'bob.lee', 'o_hara', 'kim+shop'])}{rng.randrange(1000)}"
    address = f"{name}@example.org"
    return _around(address, address.capitalize(), f"j{address}", f"{address}.uk", f"{name}@example.com")


def _name(rng: Random) -> People:
    alike = [
        ["José Núñez", "Jose Nunez", "José Nuñez", "JoséNúñez"],
        ["Jürgen Weiß", "Jürgen Weiss", "Juergen Weiß", "Jurgen Weiß"],
        ["李明", "李朋", "李明明", "李"],
        ["Søren Ærø", "Soren Aero", "Søren Ærøe"],
        ["Łukasz Żak", "Lukasz Zak", "Łukasz Źak"],
        ["O'Brien, Zoë", "OBrien, Zoë", "O'Brien", "Zoë"],
        ['Renée "Ren" Roy', "Renée Ren Roy", "Renée Roy"],
    ]
    names = rng.choice(alike)
    return _around(rng.choice(names), *names)


def _digits(rng: Random) -> People:
    n = rng.randrange(1, 10**5)
    codes = [f"{'0' * zeros}{n}" for zeros in range(4)]
    return _around(rng.choice(codes), *codes, f"0{n + 1}")


def _uuid(rng: Random) -> People:
    person = UUID(int=rng.getrandbits(128), version=4)
    return _around(person, UUID(int=person.int ^ 1), UUID(int=person.int ^ 1 << 127), UUID(bytes=person.bytes_le))


def _bytes(rng: Random) -> People:
    # The first byte keeps the hex from reading as a number.
    data = bytes([rng.randrange(0xA0, 0xE0)]) + rng.randbytes(rng.choice([1, 3, 7, 11, 19]))
    return _around(data, data[:-1] + bytes([data[-1] ^ 1]), data + b"\0", b"\0" + data, data[:-1])


def _date(rng: Random) -> People:
    day = date(1940, 1, 1) + timedelta(rng.randrange(85 * 365))
    swapped = date(day.year, day.day, day.month) if day.day <= 12 else day
    return _around(day, day - timedelta(1), day + timedelta(1), day + timedelta(365), swapped)


def _time(tick_micros: int, rng: Random) -> People:
    tick = timedelta(microseconds=tick_micros)
    moment = datetime(2000, 1, 1) + timedelta(minutes=rng.randrange(24 * 60))
    moment += rng.choice([timedelta(0), timedelta(seconds=1.5), rng.randrange(60 * 10**6 // tick_micros) * tick])
    near = (moment - tick, moment + tick, moment + timedelta(hours=12), moment.replace(microsecond=0))
    return _around(moment.time(), *(other.time() for other in near))


def _instant(tick: int, rng: Random) -> People:
    whole = rng.randrange(-(10**8), 2 * 10**9) * SECOND
    n = whole + rng.choice([0, SECOND // 2, rng.randrange(0, SECOND, tick), rng.randrange(0, SECOND, tick)])
    day = Instant(n).clock().date()
    swapped = date(day.year, day.day, day.month) if day.day <= 12 else day
    other_days = (n + (swapped - day).days * 86400 * SECOND, n - n % (86400 * SECOND))
    # Two hours on is where an ignored zone leads.
    return _around(*map(Instant, (n, n - tick, n + tick, n + 10**6, whole, n + 7200 * SECOND, *other_days)))


def _enum(rng: Random) -> People:
    return _around(rng.choice(SYMBOLS), *SYMBOLS)


def _boolean(rng: Random) -> People:
    return _around(rng.random() < 0.5, True, False)


def _instants(name: str, of: Type, *typed_columns: str) -> Kind:
    return Kind(name, of, partial(_instant, TICKS[of]), ["TIMESTAMP", "STRING"], typed_columns)


_WHOLE = ["LONG", "BIG_DECIMAL", "STRING"]

KINDS = [
    Kind("small integer", Type.INT32, _small, ["INT", "DOUBLE", *_WHOLE]),
    Kind("negative integer", Type.INT32, _negative, ["INT", *_WHOLE]),
    Kind("64-bit integer", Type.INT64, partial(_large, 2**32, 2**53 - 2), _WHOLE),
    Kind("integer above 2^53", Type.INT64, partial(_large, 2**53, 9 * 10**18), _WHOLE),
    Kind("integer above 2^63", Type.UINT64, partial(_large, 2**63, 18 * 10**18), ["BIG_DECIMAL", "STRING"]),
    Kind("decimal", Type.DECIMAL, partial(_decimal, 7, 2), ["BIG_DECIMAL", "DOUBLE", "STRING"], scale=2),
    Kind("long decimal", Type.DECIMAL, partial(_decimal, 23, 4), ["BIG_DECIMAL", "STRING"], scale=4),
    Kind("float", Type.FLOAT, _float, ["FLOAT", "DOUBLE", "STRING"]),
    Kind("double", Type.DOUBLE, _double, ["DOUBLE", "STRING"]),
    Kind("e-mail", Type.TEXT, _email, ["STRING"]),
    Kind("non-ASCII text", Type.TEXT, _name, ["STRING"]),
    Kind("leading zeros", Type.TEXT, _digits, ["STRING"]),
    Kind("UUID as text", Type.UUID_TEXT, _uuid, ["STRING"]),
    Kind("UUID as bytes", Type.UUID_BYTES, _uuid, ["STRING"], ["BYTES"]),
    Kind("bytes", Type.BYTES, _bytes, ["BYTES", "STRING"]),
    Kind("date", Type.DATE, _date, ["TIMESTAMP", "STRING"], ["INT"]),
    Kind("time in ms", Type.TIME_MS, partial(_time, 1000), ["STRING"]),
    Kind("time in us", Type.TIME_US, partial(_time, 1), ["STRING"]),
    _instants("instant in ms", Type.INSTANT_MS, "LONG"),
    _instants("instant in us", Type.INSTANT_US),
    _instants("instant in ns", Type.INSTANT_NS),
    Kind("enum", Type.ENUM, _enum, ["STRING"]),
    Kind("boolean", Type.BOOLEAN, _boolean, ["BOOLEAN", "STRING"]),
]
