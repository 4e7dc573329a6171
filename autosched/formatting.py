"""Sizes, counts, times and names as users read them."""

from collections.abc import Sequence
from decimal import Context, Decimal


def format_bytes(count: float) -> str:
    for unit in ("B", "KiB", "MiB", "GiB"):
        if count < 1024:
            return f"{count:.4g} {unit}"
        count /= 1024
    return f"{count:.4g} TiB"


def format_count(count: int, is_exact: bool = True) -> str:
    """The size of a space may be too large even for a float.

    >>> format_count(12345), format_count(12345, is_exact=False)
    ('12,345', 'about 12,000')
    """
    if is_exact:
        return f"{count:,}" if count < 10**15 else f"{Decimal(count):.2e}"
    rounded = Context(prec=2).create_decimal(count)
    return f"about {int(rounded):,}" if count < 10**12 else f"about {rounded:.1e}"


def format_time(seconds: float) -> str:
    if seconds >= 99.95:
        return f"{seconds:,.0f} s"
    if 0 < seconds < 99.95e-6:
        return f"{seconds * 1e6:.3g} µs"
    return f"{seconds:.3g} s" if seconds >= 0.9995 else f"{seconds * 1e3:.3g} ms"


def format_energy(joules: float) -> str:
    """
    >>> format_energy(0.0123), format_energy(4.5e-5), format_energy(1234.5)
    ('12.3 mJ', '45 µJ', '1,234 J')
    """
    return format_time(joules).removesuffix("s") + "J"


def format_rate(rate: float) -> str:
    return f"{rate:,.0f}" if rate >= 100 else f"{rate:.3g}"


def format_ratio(ratio: float) -> str:
    return f"{ratio:.2f}x" if ratio < 10 else f"{ratio:,.0f}x"


def plural(count: int, noun: str) -> str:
    """
    >>> plural(1, "trial"), plural(2048, "trial")
    ('1 trial', '2,048 trials')
    """
    return f"1 {noun}" if count == 1 else f"{count:,} {noun}s"


def first_few(names: Sequence[str], most: int = 3) -> str:
    """
    >>> first_few(["a", "b", "c", "d", "e"])
    'a, b, c and 2 more'
    """
    more = f" and {len(names) - most:,} more" if len(names) > most else ""
    return printable(", ".join(names[:most])) + more


def printable(text: str) -> str:
    """Return a user's name with no character that would control a terminal."""
    return "".join(letter if letter.isprintable() else "?" for letter in text)
