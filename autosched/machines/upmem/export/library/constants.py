"""The numbers and polynomials that the math routines of each float type are filled in with."""

import math
from collections.abc import Sequence
from decimal import Decimal
from fractions import Fraction

import numpy as np
from numpy.polynomial import chebyshev


def float_constants(bits: int) -> dict[str, str]:
    """Return the C text for each placeholder of the float templates."""
    is_single = bits == 32
    suffix = "f" if is_single else ""

    def number(value: float | Fraction) -> str:
        return f"{np.float32(float(value))!s}f" if is_single else repr(float(value))

    def horner(variable: str, coefficients: Sequence[float]) -> str:
        *lower, highest = coefficients
        lines = [f"{'float' if is_single else 'double'} sum = {number(highest)};"]
        for value in reversed(lower):
            lines.append(
                f"sum = sum * {variable} {'-' if value < 0 else '+'} {number(abs(value))};"
            )
        return "\n".join(lines)

    def terms(single: int, double: int) -> range:
        return range(single if is_single else double)

    factorial = math.factorial
    ln2, log10_e = Fraction(Decimal(2).ln()), 1 / Fraction(Decimal(10).ln())
    unit = 1 << (15 if is_single else 32)
    ln2_high = Fraction(round(ln2 * unit), unit)
    erf_limit = 4 if is_single else 6
    scale, shift = 2 * erf_limit / (erf_limit - 1), (erf_limit + 1) / (erf_limit - 1)
    erf = [(-1) ** n * 2 / math.sqrt(math.pi) / factorial(n) / (2 * n + 1) for n in terms(11, 19)]
    return {
        "f": suffix,
        "FRACTION": "23" if is_single else "52",
        "BIAS": "127" if is_single else "1023",
        "INFINITY": f"__builtin_inf{suffix}()",
        "NAN": f'__builtin_nan{suffix}("")',
        "PI": number(math.pi),
        "LN2": number(ln2),
        "LN2_HIGH": number(ln2_high),
        "LN2_LOW": number(ln2 - ln2_high),
        "LOG2_E": number(1 / ln2),
        "LOG10_E": number(log10_e),
        "LOG10_E_LOW": number(log10_e - Fraction(float(log10_e))),
        "EXP_LIMIT": "110" if is_single else "760",
        "EXP_SERIES": horner("r", [1 / factorial(n + 2) for n in terms(6, 12)]),
        "LOG_SERIES": horner("z", [2 / (2 * n + 3) for n in terms(4, 11)]),
        "ATAN_SERIES": horner("z", [-((-1) ** n) / (2 * n + 3) for n in terms(8, 20)]),
        "SIN_SERIES": horner("z", [-((-1) ** n) / factorial(2 * n + 3) for n in terms(4, 8)]),
        "COS_SERIES": horner("z", [-((-1) ** n) / factorial(2 * n + 2) for n in terms(5, 8)]),
        "ERF_LIMIT": str(erf_limit),
        "ERF_SERIES": horner("z", erf),
        "ERFC_SCALE": number(scale),
        "ERFC_SHIFT": number(shift),
        "ERFC_SERIES": horner("u", _scaled_erfc(scale, shift, 8 if is_single else 22)),
        "TWO_OVER_PI": _two_over_pi(10 if is_single else 40),
    }


def fixed_point_constants() -> dict[str, str]:
    """Return the C text for each placeholder of the routines that work on integers."""
    logs = [Fraction((1 + Decimal(2) ** -k).ln()) for k in range(1, 31)]
    return {
        "LONG_LOGS": _rows([f"{round(x * 2**62):#018x}" for x in logs], 4),
        "SHORT_LOGS": _rows([f"{math.ceil(x * 2**32):#010x}" for x in logs], 6),
        "LONG_LN2": f"{round(Fraction(Decimal(2).ln()) * 2**62):#x}u",
        "SHORT_LOG10_E": f"{round(2**32 / math.log(10)):#x}u",
    }


def _scaled_erfc(scale: float, shift: float, degree: int) -> list[float]:
    """Interpolate erfc(x) e^(x^2) in u = scale / x - shift, at Chebyshev's points."""
    points = chebyshev.chebpts1(degree + 1)
    values = [math.erfc(x) * math.exp(x * x) for x in scale / (points + shift)]
    return list(map(float, chebyshev.cheb2poly(chebyshev.chebfit(points, values, degree))))


def _two_over_pi(words: int) -> str:
    """Return the first words of 2 / pi / 2^64, with pi from Machin's formula."""
    one = 1 << 32 * words

    def arctan_of_inverse(x: int) -> int:
        return sum((-1) ** n * (one // x ** (2 * n + 1) // (2 * n + 1)) for n in range(8 * words))

    pi = 16 * arctan_of_inverse(5) - 4 * arctan_of_inverse(239)
    digits = f"{(2 * one * one // pi) >> 64:0{8 * words}x}"
    return _rows([f"0x{digits[start : start + 8]}" for start in range(0, len(digits), 8)], 5)


def _rows(entries: Sequence[str], width: int) -> str:
    starts = range(0, len(entries), width)
    return "\n".join(", ".join(entries[start : start + width]) + "," for start in starts)
